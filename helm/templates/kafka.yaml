{{- if not (or .Values.kafka.existing.servers .Values.kafka.existingSecret) }}
{{- $address := printf "skerry-kafka.%s.svc:9092" .Release.Namespace }}
{{- $replicas := int .Values.kafka.replicas }}
{{- $alone := eq $replicas 1 }}
{{- $formatted := dig "data" "KAFKA_REPLICAS" "" (lookup "v1" "Secret" .Release.Namespace "skerry-kafka") | b64dec }}
{{- if and $formatted (ne $formatted (toString $replicas)) }}
  {{- fail (print "Kafka's claims were formatted for kafka.replicas=" $formatted ". To change that, uninstall, and delete them and the Secret skerry-kafka") }}
{{- end }}
{{- /* A broker's short name is its own address in its own pod, and its Service in the others. */}}
{{- $voters := list }}
{{- range until $replicas }}
  {{- $voters = append $voters (printf "%d@%s:9093" . ($alone | ternary "localhost" (print "skerry-kafka-" .))) }}
{{- end }}
{{- $copies := min $replicas 3 }}
{{- $certificate := include "skerry.kafka.certificate" . | fromJson }}
{{- $authority := get $certificate "ca.crt" }}
apiVersion: v1
kind: Secret
metadata:
  name: skerry-kafka-server
  labels: {{- include "skerry.labels" "kafka" | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
data: {{ toJson $certificate }}
---
apiVersion: v1
kind: Secret
metadata:
  name: skerry-kafka
  labels: {{- include "skerry.labels" "kafka" | nindent 4 }}
  # It says for how many brokers the claims were formatted, so it must last as long as they do.
  annotations: {helm.sh/resource-policy: keep}
data:
  SKERRY_QUEUES: {{ print "kafka://" $address | b64enc }}
  SKERRY_KAFKA_PROTOCOL: {{ b64enc "SASL_SSL" }}
  SKERRY_KAFKA_CA: {{ $authority }}
  SKERRY_KAFKA_MECHANISM: {{ b64enc "PLAIN" }}
  SKERRY_KAFKA_USERNAME: {{ b64enc "skerry" }}
  SKERRY_KAFKA_PASSWORD: {{ include "skerry.password" (list . "skerry-kafka" "SKERRY_KAFKA_PASSWORD") | b64enc }}
  KAFKA_PEER_PASSWORD: {{ include "skerry.password" (list . "skerry-kafka" "KAFKA_PEER_PASSWORD") | b64enc }}
  KAFKA_REPLICAS: {{ toString $replicas | b64enc }}
---
apiVersion: v1
kind: Service
metadata:
  name: skerry-kafka
  labels: {{- include "skerry.labels" "kafka" | nindent 4 }}
spec:
  selector: {{- include "skerry.labels" "kafka" | nindent 4 }}
  ports:
    - {name: client, port: 9092, targetPort: client}
{{- if not $alone }}
{{- range until $replicas }}
---
# Its address outlasts the pod, so nobody waits for a cached DNS answer to expire.
apiVersion: v1
kind: Service
metadata:
  name: skerry-kafka-{{ . }}
  labels: {{- include "skerry.labels" "kafka" | nindent 4 }}
spec:
  selector:
    {{- include "skerry.labels" "kafka" | nindent 4 }}
    statefulset.kubernetes.io/pod-name: skerry-kafka-{{ . }}
  # No broker is ready before the quorum has formed.
  publishNotReadyAddresses: true
  ports:
    - {name: client, port: 9092}
    - {name: controller, port: 9093}
    - {name: peer, port: 9094}
{{- end }}
---
{{ include "skerry.disruptionBudget" "kafka" }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: skerry-kafka
  labels: {{- include "skerry.labels" "kafka" | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "skerry.labels" "kafka" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    # Outside services may use global queues, given a login.
    - ports: [{port: 9092, protocol: TCP}]
    - from:
        - podSelector:
            matchLabels: {{- include "skerry.labels" "kafka" | nindent 14 }}
      ports: [{port: 9093, protocol: TCP}, {port: 9094, protocol: TCP}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: skerry-kafka
  labels: {{- include "skerry.labels" "kafka" | nindent 4 }}
spec:
  serviceName: skerry-kafka
  replicas: {{ $replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "skerry.labels" "kafka" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skerry.labels" "kafka" | nindent 8 }}
      annotations:
        checksum/certificate: {{ sha256sum $authority | quote }}
    spec:
      {{- include "skerry.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      affinity: {{- include "skerry.spread" "kafka" | nindent 8 }}
      containers:
        - name: kafka
          image: {{ quote .Values.kafka.image }}
          {{- include "skerry.container" . | nindent 10 }}
          command:
            - sh
            - -ec
            - |
              # SCRAM users are kept in Kafka's own log, so the brokers and the operator, which mends them, use PLAIN.
              plain="org.apache.kafka.common.security.plain.PlainLoginModule required"
              peer="$plain username=\"peer\" password=\"$KAFKA_PEER_PASSWORD\" user_peer=\"$KAFKA_PEER_PASSWORD\";"
              cat > /tmp/server.properties <<END
              process.roles=broker,controller
              node.id=${POD##*-}
              log.dirs=/data/log
              {{- if $alone }}
              listeners=CLIENT://:9092,CONTROLLER://localhost:9093,PEER://localhost:9094
              advertised.listeners=CLIENT://{{ $address }},PEER://localhost:9094
              {{- else }}
              listeners=CLIENT://:9092,CONTROLLER://:9093,PEER://:9094
              advertised.listeners=CLIENT://$POD.{{ .Release.Namespace }}.svc:9092,CONTROLLER://$POD:9093,PEER://$POD:9094
              {{- end }}
              listener.security.protocol.map=CLIENT:SASL_SSL,CONTROLLER:SASL_SSL,PEER:SASL_SSL
              ssl.keystore.type=PEM
              ssl.keystore.location=/etc/skerry/kafka/keystore.pem
              ssl.truststore.type=PEM
              ssl.truststore.location=/etc/skerry/kafka/ca.crt
              controller.quorum.voters={{ join "," $voters }}
              controller.listener.names=CONTROLLER
              inter.broker.listener.name=PEER
              sasl.enabled.mechanisms=PLAIN
              sasl.mechanism.controller.protocol=PLAIN
              sasl.mechanism.inter.broker.protocol=PLAIN
              listener.name.controller.plain.sasl.jaas.config=$peer
              listener.name.peer.plain.sasl.jaas.config=$peer
              listener.name.client.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256
              listener.name.client.plain.sasl.jaas.config=$plain user_$SKERRY_KAFKA_USERNAME="$SKERRY_KAFKA_PASSWORD";
              listener.name.client.scram-sha-256.connections.max.reauth.ms=600000
              listener.name.client.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
              authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
              super.users=User:peer;User:$SKERRY_KAFKA_USERNAME
              auto.create.topics.enable=false
              log.retention.check.interval.ms=10000
              message.max.bytes=8388608
              replica.fetch.max.bytes=8388608
              default.replication.factor={{ $copies }}
              min.insync.replicas={{ min $replicas 2 }}
              offsets.topic.replication.factor={{ $copies }}
              END
              {{- if not $alone }}
              [ -d /data/log ] || touch $JOINED
              {{- end }}
              # The cluster's ID is any 16 bytes, as long as they never change.
              java kafka.tools.StorageTool format --ignore-formatted --config /tmp/server.properties \
                --cluster-id {{ b64enc "skerry-queues-v1" | trimSuffix "==" }}
              exec java -Xmx{{ .Values.kafka.heap }} -XX:+ExitOnOutOfMemoryError -Dlog4j2.level=WARN \
                kafka.Kafka /tmp/server.properties
          env:
            - {name: CLASSPATH, value: /opt/kafka/libs/*}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- if not $alone }}
            - {name: JOINED, value: /data/joined-{{ sha256sum $authority | trunc 16 }}}
            {{- end }}
          envFrom:
            - secretRef: {name: skerry-kafka}
          ports:
            - {name: client, containerPort: 9092}
          readinessProbe:
            {{- if $alone }}
            tcpSocket: {port: client}
            {{- else }}
            # With a new authority, a broker finds no quorum until others have it too, so it must not hold up their turn.
            exec:
              command: [bash, -c, 'if : </dev/tcp/127.0.0.1/9092; then : >>$JOINED; else [ ! -e $JOINED ]; fi']
            timeoutSeconds: 5
            {{- end }}
            periodSeconds: 2
          resources: {{- toYaml .Values.kafka.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: certificate, mountPath: /etc/skerry/kafka, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: certificate, secret: {secretName: skerry-kafka-server, defaultMode: 288}} # 0440
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec: {{- include "skerry.claim" .Values.kafka | nindent 8 }}
{{- end }}
