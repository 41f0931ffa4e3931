# The command line finds these two by their labels.
apiVersion: v1
kind: Secret
metadata:
  name: skerry-api
  labels: {{- include "skerry.labels" "api" | nindent 4 }}
data:
  token: {{ include "skerry.password" (list . "skerry-api" "token") | b64enc }}
---
apiVersion: v1
kind: Service
metadata:
  name: skerry-api
  labels: {{- include "skerry.labels" "api" | nindent 4 }}
spec:
  selector: {{- include "skerry.labels" "operator" | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
