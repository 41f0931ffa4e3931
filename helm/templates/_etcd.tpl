{{/* Where each member has a name of its own. */}}
{{- define "skerry.etcd.domain" -}}
skerry-etcd-members.{{ .Release.Namespace }}.svc
{{- end }}

{{/* As JSON, how the operator reaches etcd, in the form of the value etcd.existing. */}}
{{- define "skerry.etcd.access" -}}
{{- $existing := .Values.etcd.existing }}
{{- if $existing.endpoints }}
  {{- toJson $existing }}
{{- else if or $existing.caSecret $existing.certificateSecret $existing.passwordSecret }}
  {{- fail "etcd.existing names a Secret, so it needs endpoints too" }}
{{- else }}
  {{- /* A lone member is reached by its Service, whose address outlasts its pod. A cached name would not. */}}
  {{- $urls := list (printf "https://skerry-etcd.%s.svc:2379" .Release.Namespace) }}
  {{- if gt (int .Values.etcd.members) 1 }}
    {{- $urls = list }}
    {{- range until (int .Values.etcd.members) }}
      {{- $urls = append $urls (printf "https://skerry-etcd-%d.%s:2379" . (include "skerry.etcd.domain" $)) }}
    {{- end }}
  {{- end }}
  {{- dict "endpoints" $urls "caSecret" "skerry-etcd-root" "certificateSecret" "skerry-etcd-root" | toJson }}
{{- end }}
{{- end }}

{{- define "skerry.etcd.environment" -}}
{{- $etcd := include "skerry.etcd.access" . | fromJson -}}
- {name: SKERRY_ETCD_ENDPOINTS, value: {{ join "," $etcd.endpoints | quote }}}
{{- if $etcd.caSecret }}
- {name: SKERRY_ETCD_CA, value: /etc/skerry/etcd/ca.crt}
{{- end }}
{{- if $etcd.certificateSecret }}
- {name: SKERRY_ETCD_CERT, value: /etc/skerry/etcd/tls.crt}
- {name: SKERRY_ETCD_KEY, value: /etc/skerry/etcd/tls.key}
{{- end }}
{{- with $etcd.passwordSecret }}
- {name: SKERRY_ETCD_USERNAME, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: username}}}
- {name: SKERRY_ETCD_PASSWORD, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: password}}}
{{- end }}
{{- end }}

{{/* The volume with the files that the environment names. */}}
{{- define "skerry.etcd.volume" -}}
{{- $etcd := include "skerry.etcd.access" . | fromJson -}}
{{- if or $etcd.caSecret $etcd.certificateSecret -}}
projected:
  defaultMode: 288 # 0440
  sources:
    {{- with $etcd.caSecret }}
    - secret: {name: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
    {{- end }}
    {{- with $etcd.certificateSecret }}
    - secret: {name: {{ quote . }}, items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]}
    {{- end }}
{{- else -}}
emptyDir: {}
{{- end }}
{{- end }}

{{/*
As JSON, the data of the Secrets of etcd's server and of its two users. A certificate's common name is its user.
The authority's key is thrown away, so if one Secret is missing, all three are made anew.
The answer is remembered, so that every template gets the same one.
*/}}
{{- define "skerry.etcd.certificates" -}}
{{- if not .etcdCertificates }}
  {{- $all := dict }}
  {{- range list "server" "root" "reader" }}
    {{- with lookup "v1" "Secret" $.Release.Namespace (print "skerry-etcd-" .) }}
      {{- $_ := set $all (trimPrefix "skerry-etcd-" .metadata.name) .data }}
      {{- /* New members would form a second cluster beside the first, and the operator would write to both. */}}
      {{- $before := dig "metadata" "annotations" "skerry.dev/members" "1" . }}
      {{- if ne (int $before) (int $.Values.etcd.members) }}
        {{- fail (printf "etcd here was made with etcd.members=%s, which cannot change: restore a backup into a new install" $before) }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- if lt (len $all) 3 }}
    {{- $days := 3650 }}
    {{- $ca := genCA "skerry-etcd-authority" $days }}
    {{- $hosts := list (printf "skerry-etcd.%s.svc" .Release.Namespace) (print "*." (include "skerry.etcd.domain" .)) "localhost" }}
    {{- range $name, $certificate := dict
      "server" (genSignedCert "server" (list "127.0.0.1") $hosts $days $ca)
      "root" (genSignedCert "root" nil nil $days $ca)
      "reader" (genSignedCert "reader" nil nil $days $ca)
    }}
      {{- $_ := set $all $name (dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc .Cert) "tls.key" (b64enc .Key)) }}
    {{- end }}
  {{- end }}
  {{- $_ := set . "etcdCertificates" $all }}
{{- end }}
{{- toJson .etcdCertificates }}
{{- end }}
