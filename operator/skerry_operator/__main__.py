from skerry_operator.cluster.main import main

main()
