# Each token has a Secret of its own, since a role can grant a Secret but not one of its keys.
{{- range $name, $data := include "skerry.api.secrets" . | fromJson }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- include "skerry.labels" "api" | nindent 4 }}
type: {{ hasKey $data "tls.key" | ternary "kubernetes.io/tls" "Opaque" }}
data: {{- toYaml $data | nindent 2 }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: skerry-api
  labels: {{- include "skerry.labels" "api" | nindent 4 }}
spec:
  selector: {{- include "skerry.labels" "operator" | nindent 4 }}
  ports:
    - {name: https, port: 8443, targetPort: https}
    # Apart from the API, so that the right to reach that is no way to speak for an engine.
    - {name: reports, port: 8444, targetPort: reports}
    # Nothing listens here, unless engines from before the API had TLS are still running.
    - {name: plain-reports, port: 8080, targetPort: 8080}
