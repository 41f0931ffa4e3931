{{/*
As JSON, the data of the API's Secrets, by name: its certificate, and a token each to write, to read and to scrape.
What the cluster has already is kept. The answer is remembered, so that every template gets the same one.
*/}}
{{- define "skerry.api.secrets" -}}
{{- if not .apiSecrets }}
  {{- $tls := dig "data" dict (lookup "v1" "Secret" .Release.Namespace "skerry-api-server") }}
  {{- if not $tls }}
    {{- $days := 3650 }}
    {{- $ca := genCA "skerry-api-authority" $days }}
    {{- $hosts := list (printf "skerry-api.%s.svc" .Release.Namespace) "localhost" }}
    {{- $server := genSignedCert "skerry-api" (list "127.0.0.1") $hosts $days $ca }}
    {{- $tls = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $server.Cert) "tls.key" (b64enc $server.Key) }}
  {{- end }}
  {{- $all := dict "skerry-api-server" $tls }}
  {{- range list "skerry-api" "skerry-api-viewer" "skerry-api-metrics" }}
    {{- $token := include "skerry.password" (list $ . "token") }}
    {{- $_ := set $all . (dict "token" (b64enc $token) "ca.crt" (get $tls "ca.crt")) }}
  {{- end }}
  {{- $_ := set . "apiSecrets" $all }}
{{- end }}
{{- toJson .apiSecrets }}
{{- end }}
