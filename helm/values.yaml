# Built from the project's Dockerfile. It runs the operator, and every stage that names no image of its own.
image: localhost/skerry:dev
imagePullPolicy: IfNotPresent
# Names of Secrets.
imagePullSecrets: []

# Every pod runs as this user and group, so that all can work in the buffer.
user: 10001
group: 10001

# For the chart's own pods, not for engines.
nodeSelector: {}
tolerations: []

operator:
  # One leads, and the others stand by.
  replicas: 1
  resources:
    requests: {cpu: 200m, memory: 256Mi}

engines:
  # Seconds that an engine may take to start.
  startDeadline: 300
  # Seconds for which a failing image pull or a missing Secret is tried again.
  cannotStartDeadline: 30

buffer:
  # Empty means the cluster's default class.
  storageClass: ""
  # ReadWriteOnce keeps the operator and all engines on one node. ReadWriteMany lets them spread.
  accessMode: ReadWriteOnce
  size: 20Gi
  # A claim of your own, in place of a new one. Set accessMode to match it.
  existingClaim: ""

etcd:
  image: gcr.io/etcd-development/etcd:v3.6.17
  storageClass: ""
  size: 8Gi
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  # Give endpoints to use an etcd of your own. Each of the Secrets is optional.
  existing:
    # URLs such as https://etcd-0.etcd:2379
    endpoints: []
    # With the key ca.crt.
    caSecret: ""
    # With the keys tls.crt and tls.key.
    certificateSecret: ""
    # With the keys username and password.
    passwordSecret: ""

kafka:
  image: apache/kafka:4.1.2
  storageClass: ""
  size: 20Gi
  heap: 512m
  resources:
    requests: {cpu: 100m, memory: 768Mi}
  # Give servers to use a Kafka of your own.
  existing:
    # Each as host:port.
    servers: []
    protocol: SASL_SSL
    mechanism: SCRAM-SHA-256
    username: ""
    password: ""
    # PEM text, if the brokers' authority is a private one.
    ca: ""
  # Or name a Secret that holds SKERRY_QUEUES and the SKERRY_KAFKA_* variables.
  existingSecret: ""
