{{/* Names are fixed, not taken from the release, so that Helm refuses a second release in one namespace. */}}

{{/* The labels of a component, given its name. */}}
{{- define "skerry.labels" -}}
app.kubernetes.io/name: skerry
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* What all the chart's pods have in common. */}}
{{- define "skerry.pod" -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ int64 .Values.user }}
  runAsGroup: {{ int64 .Values.group }}
  fsGroup: {{ int64 .Values.group }}
  # Else each start would visit every file on the claim, and make it writable.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* What all the chart's containers have in common. */}}
{{- define "skerry.container" -}}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A container of Skerry's own image. */}}
{{- define "skerry.ownContainer" -}}
image: {{ quote .Values.image }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
{{ include "skerry.container" . }}
{{- end }}

{{/* An affinity that keeps a component's pods on different nodes where it can, given its name. */}}
{{- define "skerry.spread" -}}
podAntiAffinity:
  preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 100
      podAffinityTerm:
        topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels: {{- include "skerry.labels" . | nindent 12 }}
{{- end }}

{{/* Lets a drain take one of a component's pods at a time, given its name. */}}
{{- define "skerry.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: skerry-{{ . }}
  labels: {{- include "skerry.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "skerry.labels" . | nindent 6 }}
{{- end }}

{{/* The spec of a claim, given values with size and storageClass. */}}
{{- define "skerry.claim" -}}
accessModes: [{{ .accessMode | default "ReadWriteOnce" }}]
resources:
  requests: {storage: {{ quote .size }}}
{{- with .storageClass }}
storageClassName: {{ quote . }}
{{- end }}
{{- end }}

{{/* Given (list $ SECRET KEY), the password that is there already, or else a new one. */}}
{{- define "skerry.password" -}}
{{- $secret := lookup "v1" "Secret" (first .).Release.Namespace (index . 1) }}
{{- dig "data" (last .) "" $secret | b64dec | default (randAlphaNum 40) }}
{{- end }}

{{- define "skerry.bufferClaim" -}}
{{ .Values.buffer.existingClaim | default "skerry-buffer" }}
{{- end }}

{{/* The chart's own Kafka keeps its Secret even while another is used, as its claim was formatted with it. */}}
{{- define "skerry.kafkaSecret" -}}
{{ .Values.kafka.existingSecret | default (empty .Values.kafka.existing.servers | ternary "skerry-kafka" "skerry-kafka-existing") }}
{{- end }}

{{/* The Secrets that no block may mount, besides those whose names start with skerry-. */}}
{{- define "skerry.reservedSecrets" -}}
{{- $etcd := .Values.etcd.existing }}
{{- $named := list $etcd.caSecret $etcd.certificateSecret $etcd.passwordSecret .Values.kafka.existingSecret }}
{{- concat $named .Values.imagePullSecrets | compact | uniq | join "," }}
{{- end }}
