apiVersion: v1
kind: Secret
metadata:
  name: skerry-encryption
  labels: {{- include "skerry.labels" "operator" | nindent 4 }}
  # Passwords in etcd and the buffer are encrypted with it, so it must last as long as they do.
  annotations: {helm.sh/resource-policy: keep}
data:
  key: {{ include "skerry.password" (list . "skerry-encryption" "key") | b64enc }}
