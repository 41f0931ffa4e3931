# Engines start closed. The operator adds a policy for each gang, and for each stage's `ports`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: skerry-engines
  labels: {{- include "skerry.labels" "engine" | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "skerry.labels" "engine" | nindent 6 }}
  policyTypes: [Ingress]
{{- if not .Values.etcd.existing.endpoints }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: skerry-etcd
  labels: {{- include "skerry.labels" "etcd" | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "skerry.labels" "etcd" | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- range $component, $port := dict "operator" 2379 "etcd" 2380 }}
    - from:
        - podSelector:
            matchLabels: {{- include "skerry.labels" $component | nindent 14 }}
      ports: [{port: {{ $port }}, protocol: TCP}]
    {{- end }}
{{- end }}
