{{/*
As JSON, the data of the Secret with the brokers' certificate. The authority's key is thrown away, so if the Secret is
missing, both are made anew. The answer is remembered, so that every template gets the same one.
*/}}
{{- define "skerry.kafka.certificate" -}}
{{- if not .kafkaCertificate }}
  {{- $data := (lookup "v1" "Secret" .Release.Namespace "skerry-kafka-server").data }}
  {{- if not $data }}
    {{- $days := 3650 }}
    {{- $ca := genCA "skerry-kafka-authority" $days }}
    {{- $hosts := list "localhost" (printf "skerry-kafka.%s.svc" .Release.Namespace) }}
    {{- range until (int .Values.kafka.replicas) }}
      {{- $hosts = concat $hosts (list (print "skerry-kafka-" .) (printf "skerry-kafka-%d.%s.svc" . $.Release.Namespace)) }}
    {{- end }}
    {{- $server := genSignedCert "skerry-kafka" nil $hosts $days $ca }}
    {{- $keystore := print (include "skerry.kafka.pkcs8" $server.Key) "\n" $server.Cert }}
    {{- $data = dict "ca.crt" (b64enc $ca.Cert) "keystore.pem" (b64enc $keystore) }}
  {{- end }}
  {{- $_ := set . "kafkaCertificate" $data }}
{{- end }}
{{- toJson .kafkaCertificate }}
{{- end }}

{{/*
Helm writes an RSA key as PKCS #1, and Kafka reads only PKCS #8, which is the same behind a header with two lengths.
Undoing a URL's escapes is a template's only way from numbers to bytes.
*/}}
{{- define "skerry.kafka.pkcs8" -}}
{{- $key := regexReplaceAll "-----[A-Z ]+-----|\\s" . "" | b64dec }}
{{- $header := printf "3082%04x020100300d06092a864886f70d01010105000482%04x" (add (len $key) 22) (len $key) }}
{{- $bytes := (regexReplaceAll ".." $header "%${0}" | print "/" | urlParse).path | trimPrefix "/" -}}
-----BEGIN PRIVATE KEY-----
{{ print $bytes $key | b64enc | wrapWith 64 "\n" }}
-----END PRIVATE KEY-----
{{- end }}
