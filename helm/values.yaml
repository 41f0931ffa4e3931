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

scheduling:
  # Launch an engine that is too large for every node there is, so that an autoscaler sees its pods.
  autoscaler: false
  kueue:
    # The name of a LocalQueue. If one is given, Kueue admits engines, and Skerry counts neither nodes nor quotas.
    queue: ""

buffer:
  # Empty means the cluster's default class.
  storageClass: ""
  # ReadWriteOnce keeps the operator and all engines on one node. ReadWriteMany lets them spread.
  accessMode: ReadWriteOnce
  size: 20Gi
  # A claim of your own, in place of a new one. Set accessMode to match it.
  existingClaim: ""

storage:
  # What an output can name in `storage`, to get a claim of its own. For example:
  #   fast: {storageClass: local-nvme, nodeLocal: true}
  #   bulk: {storageClass: ceph-hdd, accessMode: ReadWriteMany, tier: cold}
  classes: {}
  # `local` gives each pod a scratch/ on its own node. A stage can choose for itself, with pod.scratch.
  scratch: shared
  # Products stay in the buffer, unless one of these is given.
  products:
    # Long-term storage, as an fsspec URL, and the Secret whose keys are the environment that it needs.
    url: ""
    secret: ""
    # A cold tier: a claim of this class, with the buffer's access mode.
    cold:
      enabled: false
      storageClass: ""
      size: 100Gi

# How long after its end a block is deleted, with its logs and intermediate data, or `never`. Products never expire.
expiry:
  succeeded: 7d
  # Cancelled blocks too.
  failed: 30d

etcd:
  image: gcr.io/etcd-development/etcd:v3.6.17
  # 1, 3 or 5. Three outlast the loss of one. It is fixed at the first install.
  members: 1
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
  # Brokers. With 3 or 5, each message has three copies and one broker may be lost. It is fixed at the first install.
  replicas: 1
  # Hands every block the operator's own login, for a Kafka of your own on which it cannot make users and ACLs.
  sharedLogin: false
  # What the names of this release's topics start with. By default, the namespace and a dot.
  topicPrefix: ""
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
