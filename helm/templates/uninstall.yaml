{{- /* Runs once the operator has lost its rights, so that nothing starts another engine. */}}
{{- define "skerry.uninstall.metadata" -}}
name: skerry-uninstall
labels: {{- include "skerry.labels" "uninstall" | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "skerry.uninstall.metadata" 1 | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "skerry.uninstall.metadata" 1 | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [deletecollection]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "skerry.uninstall.metadata" 2 | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: skerry-uninstall}
subjects:
  - {kind: ServiceAccount, name: skerry-uninstall, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "skerry.uninstall.metadata" 3 | nindent 2 }}
spec:
  backoffLimit: 3
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels: {{- include "skerry.labels" "uninstall" | nindent 8 }}
    spec:
      {{- include "skerry.pod" . | nindent 6 }}
      serviceAccountName: skerry-uninstall
      restartPolicy: Never
      containers:
        - name: uninstall
          {{- include "skerry.ownContainer" . | nindent 10 }}
          command: [python, -m, skerry_operator.kubernetes.uninstall]
          env:
            - {name: SKERRY_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          resources: {{- toYaml .Values.operator.resources | nindent 12 }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
