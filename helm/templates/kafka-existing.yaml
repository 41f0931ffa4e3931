{{- $kafka := .Values.kafka.existing }}
{{- if $kafka.servers }}
{{- if .Values.kafka.existingSecret }}
  {{- fail "give kafka.existing.servers or kafka.existingSecret, not both" }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  name: skerry-kafka-existing
  labels: {{- include "skerry.labels" "kafka" | nindent 4 }}
data:
  SKERRY_QUEUES: {{ join "," $kafka.servers | print "kafka://" | b64enc }}
  SKERRY_KAFKA_PROTOCOL: {{ b64enc $kafka.protocol }}
  {{- if hasPrefix "SASL" $kafka.protocol }}
  SKERRY_KAFKA_MECHANISM: {{ b64enc $kafka.mechanism }}
  SKERRY_KAFKA_USERNAME: {{ required "SASL needs kafka.existing.username" $kafka.username | b64enc }}
  SKERRY_KAFKA_PASSWORD: {{ required "SASL needs kafka.existing.password" $kafka.password | b64enc }}
  {{- else if or $kafka.username $kafka.password }}
    {{- fail "a username and password need kafka.existing.protocol SASL_SSL or SASL_PLAINTEXT" }}
  {{- end }}
  {{- if not (or .Values.kafka.sharedLogin (and (hasPrefix "SASL" $kafka.protocol) (hasPrefix "SCRAM" $kafka.mechanism))) }}
    {{- fail "each block gets a Kafka user of its own, which needs a login by SCRAM: give one, or set kafka.sharedLogin to let every block reach all that the operator can" }}
  {{- end }}
  {{- with $kafka.ca }}
  SKERRY_KAFKA_CA: {{ b64enc . }}
  {{- end }}
{{- else if or $kafka.username $kafka.password $kafka.ca }}
  {{- fail "kafka.existing holds a credential, so it needs servers too" }}
{{- end }}
