{{- if not (or .Values.kafka.existing.servers .Values.kafka.existingSecret) }}
{{- $address := printf "skerry-kafka.%s.svc:9092" .Release.Namespace }}
apiVersion: v1
kind: Secret
metadata:
  name: skerry-kafka
  labels: {{- include "skerry.labels" "kafka" | nindent 4 }}
  # The claim is formatted with this password, so the two must last as long as each other.
  annotations: {helm.sh/resource-policy: keep}
data:
  SKERRY_QUEUES: {{ print "kafka://" $address | b64enc }}
  SKERRY_KAFKA_PROTOCOL: {{ b64enc "SASL_PLAINTEXT" }}
  SKERRY_KAFKA_MECHANISM: {{ b64enc "SCRAM-SHA-256" }}
  SKERRY_KAFKA_USERNAME: {{ b64enc "skerry" }}
  SKERRY_KAFKA_PASSWORD: {{ include "skerry.password" (list . "skerry-kafka" "SKERRY_KAFKA_PASSWORD") | b64enc }}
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
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: skerry-kafka
  labels: {{- include "skerry.labels" "kafka" | nindent 4 }}
spec:
  serviceName: skerry-kafka
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "skerry.labels" "kafka" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skerry.labels" "kafka" | nindent 8 }}
    spec:
      {{- include "skerry.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - name: kafka
          image: {{ quote .Values.kafka.image }}
          {{- include "skerry.container" . | nindent 10 }}
          command:
            - sh
            - -ec
            - |
              cat > /tmp/server.properties <<END
              process.roles=broker,controller
              node.id=1
              log.dirs=/data/log
              listeners=CLIENT://:9092,CONTROLLER://localhost:9093,INTERNAL://localhost:9094
              advertised.listeners=CLIENT://{{ $address }},INTERNAL://localhost:9094
              listener.security.protocol.map=CLIENT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT
              controller.quorum.voters=1@localhost:9093
              controller.listener.names=CONTROLLER
              inter.broker.listener.name=INTERNAL
              sasl.enabled.mechanisms=$SKERRY_KAFKA_MECHANISM
              listener.name.client.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
              auto.create.topics.enable=false
              log.retention.check.interval.ms=10000
              message.max.bytes=8388608
              offsets.topic.replication.factor=1
              transaction.state.log.replication.factor=1
              transaction.state.log.min.isr=1
              END
              # The cluster's ID is any 16 bytes, as long as they never change.
              java kafka.tools.StorageTool format --ignore-formatted --config /tmp/server.properties \
                --cluster-id {{ b64enc "skerry-queues-v1" | trimSuffix "==" }} \
                --add-scram "$SKERRY_KAFKA_MECHANISM=[name=$SKERRY_KAFKA_USERNAME,password=$SKERRY_KAFKA_PASSWORD]"
              exec java -Xmx{{ .Values.kafka.heap }} -XX:+ExitOnOutOfMemoryError -Dlog4j2.level=WARN \
                kafka.Kafka /tmp/server.properties
          env:
            - {name: CLASSPATH, value: /opt/kafka/libs/*}
          envFrom:
            - secretRef: {name: skerry-kafka}
          ports:
            - {name: client, containerPort: 9092}
          readinessProbe:
            tcpSocket: {port: client}
            periodSeconds: 2
          resources: {{- toYaml .Values.kafka.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec: {{- include "skerry.claim" .Values.kafka | nindent 8 }}
{{- end }}
