{{- $ownEtcd := not .Values.etcd.existing.endpoints }}
{{- $cold := .Values.storage.products.cold.enabled }}
{{- $products := pick .Values.storage.products "url" "secret" | merge (dict "coldClaim" (ternary "skerry-cold" "" $cold)) }}
{{- $storage := omit .Values.storage "products" | merge (dict "products" $products) }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: skerry-operator
  labels: {{- include "skerry.labels" "operator" | nindent 4 }}
spec:
  replicas: {{ int64 .Values.operator.replicas }}
  # An old pod goes before a new one comes, since engines may have taken all the room for another.
  {{- if gt (int64 .Values.operator.replicas) 1 }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- else }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "skerry.labels" "operator" | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skerry.labels" "operator" | nindent 8 }}
      annotations:
        {{- $api := include "skerry.api.secrets" . }}
        checksum/api: {{ sha256sum $api | quote }}
        # With the API's key as a salt, or whoever sees this pod could try guesses at Kafka's password.
        checksum/kafka: {{ toJson .Values.kafka.existing | print $api | sha256sum | quote }}
        {{- if not (or .Values.kafka.existing.servers .Values.kafka.existingSecret) }}
        checksum/kafka-certificate: {{ include "skerry.kafka.certificate" . | sha256sum | quote }}
        {{- end }}
        {{- if $ownEtcd }}
        checksum/etcd: {{ include "skerry.etcd.certificates" . | sha256sum | quote }}
        {{- end }}
    spec:
      {{- include "skerry.pod" . | nindent 6 }}
      serviceAccountName: skerry-operator
      affinity:
        {{- if eq .Values.buffer.accessMode "ReadWriteOnce" }}
        # Join whoever has the buffer mounted. If nobody has, a pod that matches its own rule may go anywhere.
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: skerry}
                matchExpressions:
                  - {key: app.kubernetes.io/component, operator: In, values: [operator, engine]}
        {{- else }}
        {{- include "skerry.spread" "operator" | nindent 8 }}
        {{- end }}
      {{- if $ownEtcd }}
      initContainers:
        - name: etcd-users
          {{- include "skerry.ownContainer" . | nindent 10 }}
          command: [python, -m, skerry_config_db.bootstrap]
          env: {{- include "skerry.etcd.environment" . | nindent 12 }}
          resources: {{- toYaml .Values.operator.resources | nindent 12 }}
          volumeMounts:
            - {name: etcd, mountPath: /etc/skerry/etcd, readOnly: true}
      {{- end }}
      containers:
        - name: operator
          {{- include "skerry.ownContainer" . | nindent 10 }}
          command: [python, -m, skerry_operator]
          env:
            - {name: SKERRY_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: SKERRY_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: SKERRY_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: SKERRY_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: SKERRY_BUFFER, value: /buffer}
            - {name: SKERRY_BUFFER_CLAIM, value: {{ include "skerry.bufferClaim" . | quote }}}
            - {name: SKERRY_IMAGE, value: {{ quote .Values.image }}}
            - {name: SKERRY_IMAGE_PULL_POLICY, value: {{ .Values.imagePullPolicy }}}
            - {name: SKERRY_IMAGE_PULL_SECRETS, value: {{ join "," .Values.imagePullSecrets | quote }}}
            - {name: SKERRY_USER, value: {{ int64 .Values.user | quote }}}
            - {name: SKERRY_GROUP, value: {{ int64 .Values.group | quote }}}
            - {name: SKERRY_ENGINE_SERVICE_ACCOUNT, value: skerry-engine}
            - {name: SKERRY_KAFKA_SHARED_LOGIN, value: {{ quote .Values.kafka.sharedLogin }}}
            - {name: SKERRY_KAFKA_PREFIX, value: {{ .Values.kafka.topicPrefix | default (print .Release.Namespace ".") | quote }}}
            - {name: SKERRY_RESERVED_SECRETS, value: {{ include "skerry.reservedSecrets" . | quote }}}
            - {name: SKERRY_API_URL, value: "https://skerry-api.{{ .Release.Namespace }}.svc:8444"}
            - {name: SKERRY_API_TOKEN, valueFrom: {secretKeyRef: {name: skerry-api, key: token}}}
            - {name: SKERRY_VIEWER_TOKEN, valueFrom: {secretKeyRef: {name: skerry-api-viewer, key: token}}}
            - {name: SKERRY_METRICS_TOKEN, valueFrom: {secretKeyRef: {name: skerry-api-metrics, key: token}}}
            - {name: SKERRY_AUTOSCALER, value: {{ quote .Values.scheduling.autoscaler }}}
            - {name: SKERRY_KUEUE_QUEUE, value: {{ quote .Values.scheduling.kueue.queue }}}
            - {name: SKERRY_START_DEADLINE, value: {{ int64 .Values.engines.startDeadline | quote }}}
            - {name: SKERRY_CANNOT_START_DEADLINE, value: {{ int64 .Values.engines.cannotStartDeadline | quote }}}
            - {name: SKERRY_STORAGE, value: {{ toJson $storage | quote }}}
            - {name: SKERRY_ENCRYPTION_KEY, valueFrom: {secretKeyRef: {name: skerry-encryption, key: key}}}
            {{- if $ownEtcd }}
            - {name: SKERRY_OWN_ETCD, value: "true"}
            {{- end }}
            - {name: SKERRY_EXPIRY, value: {{ toJson .Values.expiry | quote }}}
            {{- include "skerry.etcd.environment" . | nindent 12 }}
          envFrom:
            - secretRef: {name: {{ include "skerry.kafkaSecret" . | quote }}}
          ports:
            - {name: https, containerPort: 8443}
            - {name: reports, containerPort: 8444}
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- toYaml .Values.operator.resources | nindent 12 }}
          volumeMounts:
            - {name: buffer, mountPath: /buffer}
            {{- if $cold }}
            - {name: cold, mountPath: /buffer/products}
            {{- end }}
            - {name: etcd, mountPath: /etc/skerry/etcd, readOnly: true}
            - {name: api, mountPath: /etc/skerry/api, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: buffer, persistentVolumeClaim: {claimName: {{ include "skerry.bufferClaim" . | quote }}}}
        {{- if $cold }}
        - {name: cold, persistentVolumeClaim: {claimName: skerry-cold}}
        {{- end }}
        - {name: tmp, emptyDir: {}}
        - {name: api, secret: {secretName: skerry-api-server, defaultMode: 288}} # 0440
        - name: etcd
          {{- include "skerry.etcd.volume" . | nindent 10 }}
{{- if gt (int64 .Values.operator.replicas) 1 }}
---
{{ include "skerry.disruptionBudget" "operator" }}
{{- end }}
