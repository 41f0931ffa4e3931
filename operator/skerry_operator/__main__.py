from skerry_operator.kubernetes.main import main

main()
