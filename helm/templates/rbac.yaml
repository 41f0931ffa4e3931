# Engines run users' code, so their account has no rights and no token.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: skerry-engine
  labels: {{- include "skerry.labels" "engine" | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: skerry-operator
  labels: {{- include "skerry.labels" "operator" | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: skerry-operator
  labels: {{- include "skerry.labels" "operator" | nindent 4 }}
rules:
  - {apiGroups: [skerry.dev], resources: [processingblocks], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [skerry.dev], resources: [processingblocks/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create, list]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, services], verbs: [get, create, delete]}
  # For each block's Kafka login. Whoever may make pods can mount any Secret as it is.
  - {apiGroups: [""], resources: [secrets], verbs: [get, create, update]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create, delete]}
  - {apiGroups: [""], resources: [resourcequotas], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: skerry-operator
  labels: {{- include "skerry.labels" "operator" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: skerry-operator}
subjects:
  - {kind: ServiceAccount, name: skerry-operator, namespace: {{ quote .Release.Namespace }}}
---
# To admit an engine, the operator has to know what room the nodes have left.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skerry-capacity-{{ .Release.Namespace }}
  labels: {{- include "skerry.labels" "operator" | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: skerry-capacity-{{ .Release.Namespace }}
  labels: {{- include "skerry.labels" "operator" | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: skerry-capacity-{{ .Release.Namespace }}}
subjects:
  - {kind: ServiceAccount, name: skerry-operator, namespace: {{ quote .Release.Namespace }}}
