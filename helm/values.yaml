# The image built from the project's Dockerfile. It runs the operator, and every stage that does not name an image.
image: localhost/skerry:dev
imagePullPolicy: IfNotPresent
# The names of Secrets for pulling images from a private registry.
imagePullSecrets: []

# Every pod runs as this user and group, so that all pods can share the files in the buffer.
user: 10001
group: 10001

# These apply to the chart's own pods. They do not apply to engines, the pods that run stages.
nodeSelector: {}
tolerations: []

operator:
  # One replica is the leader, and the others are standbys.
  replicas: 1
  resources:
    requests: {cpu: 200m, memory: 256Mi}

engines:
  # The number of seconds that an engine may take to start.
  startDeadline: 300
  # The number of seconds to keep retrying after a failed image pull or a missing Secret.
  cannotStartDeadline: 30

scheduling:
  # Create an engine's pods even if they fit on no existing node, so that a cluster autoscaler can add a node for them.
  autoscaler: false
  kueue:
    # The name of a LocalQueue. If it is set, Kueue admits engines, and Skerry does not check node capacity or quotas.
    queue: ""

# The shared volume that holds working folders, intermediate data and, by default, products.
buffer:
  # Leave this empty to use the cluster's default storage class.
  storageClass: ""
  # With ReadWriteOnce, the operator and all engines run on one node. With ReadWriteMany, they can run on any node.
  accessMode: ReadWriteOnce
  size: 20Gi
  # The name of an existing claim to use instead of creating one. Set accessMode to match it.
  existingClaim: ""

storage:
  # Classes that an output can name in its `storage` field, to be stored in its own claim. For example:
  #   fast: {storageClass: local-nvme, nodeLocal: true}
  #   bulk: {storageClass: ceph-hdd, accessMode: ReadWriteMany, tier: cold}
  classes: {}
  # `shared` puts scratch/ in the buffer, and `local` puts it on each pod's node. A stage can override this with pod.scratch.
  scratch: shared
  # Products are stored in the buffer, unless you set `url` or enable `cold`.
  products:
    # The fsspec URL of long-term storage, and a Secret whose keys are the environment variables needed to access it.
    url: ""
    secret: ""
    # Stores products in a separate claim of this storage class. The claim has the same access mode as the buffer.
    cold:
      enabled: false
      storageClass: ""
      size: 100Gi

# How long to keep an ended block, with its logs and intermediate data: a duration, or `never`. Products never expire.
expiry:
  succeeded: 7d
  # This also applies to cancelled blocks.
  failed: 30d

etcd:
  image: gcr.io/etcd-development/etcd:v3.6.17
  # 1, 3 or 5. With three members, etcd survives the loss of one. You cannot change this after installing.
  members: 1
  storageClass: ""
  size: 8Gi
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  # To use your own etcd, set `endpoints`. Each of the three Secrets is optional.
  existing:
    # URLs such as https://etcd-0.etcd:2379
    endpoints: []
    # A Secret with the key ca.crt.
    caSecret: ""
    # A Secret with the keys tls.crt and tls.key.
    certificateSecret: ""
    # A Secret with the keys username and password.
    passwordSecret: ""

kafka:
  image: apache/kafka:4.1.2
  # The number of brokers. With 3 or 5, each message has three copies, and Kafka survives the loss of one broker.
  # You cannot change this after installing.
  replicas: 1
  # Gives every block the operator's login. Set this if the operator cannot create users and ACLs on your own Kafka.
  sharedLogin: false
  # The prefix of this release's topic names. The default is the namespace followed by a dot.
  topicPrefix: ""
  storageClass: ""
  size: 20Gi
  heap: 512m
  resources:
    requests: {cpu: 100m, memory: 768Mi}
  # To use your own Kafka, set `servers`.
  existing:
    # Addresses in the form host:port.
    servers: []
    protocol: SASL_SSL
    mechanism: SCRAM-SHA-256
    username: ""
    password: ""
    # The CA certificate as PEM text, if the brokers use a private CA.
    ca: ""
  # Instead of `existing`, you can name a Secret that holds SKERRY_QUEUES and the SKERRY_KAFKA_* variables.
  existingSecret: ""
