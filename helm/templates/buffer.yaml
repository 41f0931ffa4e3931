{{- if not .Values.buffer.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: skerry-buffer
  labels: {{- include "skerry.labels" "buffer" | nindent 4 }}
  annotations: {helm.sh/resource-policy: keep}
spec: {{- include "skerry.claim" .Values.buffer | nindent 2 }}
{{- end }}
