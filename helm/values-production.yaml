# Values under which the loss of any one pod or node stops nothing for long. Give your own after them:
#   helm install skerry helm/ -f helm/values-production.yaml --set image=… --set buffer.storageClass=…
# They are meant for three nodes or more, and need a storage class that offers ReadWriteMany.

operator:
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 1Gi}

buffer:
  accessMode: ReadWriteMany
  size: 1Ti

etcd:
  members: 3
  resources:
    requests: {cpu: 250m, memory: 512Mi}

kafka:
  replicas: 3
  size: 200Gi
  heap: 1g
  resources:
    requests: {cpu: "1", memory: 4Gi}
