{{- if not .Values.buffer.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: skerry-buffer
  labels: {{- include "skerry.labels" "buffer" | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec: {{- include "skerry.claim" .Values.buffer | nindent 2 }}
{{- end }}
{{- with .Values.storage.products }}
{{- if and .cold.enabled .url }}
{{- fail "Products go to one place: give storage.products.url or storage.products.cold, not both." }}
{{- else if .cold.enabled }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: skerry-cold
  labels: {{- include "skerry.labels" "buffer" | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec: {{- include "skerry.claim" (merge (pick $.Values.buffer "accessMode") .cold) | nindent 2 }}
{{- end }}
{{- end }}
