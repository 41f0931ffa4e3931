{{- if not .Values.etcd.existing.endpoints }}
{{- $domain := include "skerry.etcd.domain" . }}
{{- $members := list }}
{{- range until (int .Values.etcd.members) }}
  {{- $members = append $members (printf "skerry-etcd-%d=https://skerry-etcd-%d.%s:2380" . . $domain) }}
{{- end }}
{{- range $name, $data := include "skerry.etcd.certificates" . | fromJson }}
apiVersion: v1
kind: Secret
metadata:
  name: skerry-etcd-{{ $name }}
  labels: {{- include "skerry.labels" "etcd" | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    skerry.dev/members: {{ len $members | quote }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
---
{{- end }}
apiVersion: v1
kind: Service
metadata:
  name: skerry-etcd
  labels: {{- include "skerry.labels" "etcd" | nindent 4 }}
spec:
  selector: {{- include "skerry.labels" "etcd" | nindent 4 }}
  # After a restart, the leader has only seconds to renew its lease.
  publishNotReadyAddresses: true
  ports:
    - {name: client, port: 2379, targetPort: client}
---
apiVersion: v1
kind: Service
metadata:
  name: skerry-etcd-members
  labels: {{- include "skerry.labels" "etcd" | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "skerry.labels" "etcd" | nindent 4 }}
  # No member is ready until it has found the others.
  publishNotReadyAddresses: true
  ports:
    - {name: peer, port: 2380, targetPort: peer}
---
{{- if gt (len $members) 1 }}
{{ include "skerry.disruptionBudget" "etcd" }}
---
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: skerry-etcd
  labels: {{- include "skerry.labels" "etcd" | nindent 4 }}
spec:
  serviceName: skerry-etcd-members
  replicas: {{ len $members }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "skerry.labels" "etcd" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skerry.labels" "etcd" | nindent 8 }}
      annotations:
        checksum/etcd: {{ include "skerry.etcd.certificates" . | sha256sum | quote }}
    spec:
      {{- include "skerry.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      affinity: {{- include "skerry.spread" "etcd" | nindent 8 }}
      containers:
        - name: etcd
          image: {{ quote .Values.etcd.image }}
          {{- include "skerry.container" . | nindent 10 }}
          command:
            - /usr/local/bin/etcd
            - --name=$(MEMBER)
            - --data-dir=/data/etcd
            - --listen-client-urls=https://0.0.0.0:2379
            - --advertise-client-urls=https://$(MEMBER).{{ $domain }}:2379
            - --listen-peer-urls=https://0.0.0.0:2380
            - --initial-advertise-peer-urls=https://$(MEMBER).{{ $domain }}:2380
            - --initial-cluster={{ join "," $members }}
            # Health and metrics only: this port serves no key.
            - --listen-metrics-urls=http://0.0.0.0:2381
            - --cert-file=/tls/tls.crt
            - --key-file=/tls/tls.key
            # From its first moment, before any user exists, it admits only holders of a certificate.
            - --client-cert-auth
            - --trusted-ca-file=/tls/ca.crt
            - --peer-cert-file=/tls/tls.crt
            - --peer-key-file=/tls/tls.key
            - --peer-client-cert-auth
            - --peer-trusted-ca-file=/tls/ca.crt
            # A member is known by its certificate, which no user's can stand in for, and not by its changing address.
            - --peer-cert-allowed-cn=server
            - --peer-skip-client-san-verification
            # The gateway would make calls under the server's own certificate.
            - --enable-grpc-gateway=false
            - --auto-compaction-mode=periodic
            - --auto-compaction-retention=10m
            - --log-level=warn
          env:
            - {name: MEMBER, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          ports:
            - {name: client, containerPort: 2379}
            - {name: peer, containerPort: 2380}
            - {name: health, containerPort: 2381}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- toYaml .Values.etcd.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: skerry-etcd-server
            defaultMode: 288 # 0440
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec: {{- include "skerry.claim" .Values.etcd | nindent 8 }}
{{- end }}
