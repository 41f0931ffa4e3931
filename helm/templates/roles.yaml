# Roles for people. None of them lists Secrets, runs a command in a pod, or makes a pod.
{{- $blocks := "apiGroups: [skerry.dev], resources: [processingblocks]" }}
{{- $api := `apiGroups: [""], resources: [services/proxy], resourceNames: ["https:skerry-api:https"]` }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: skerry-viewer
  labels: {{- include "skerry.labels" "access" | nindent 4 }}
# It sees no pods, since an engine's holds the token for its reports.
rules:
  - { {{- $blocks }}, verbs: [get, list, watch]}
  # Some reads are POSTs. The operator refuses this token any change.
  - { {{- $api }}, verbs: [get, create]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [skerry-api-viewer], verbs: [get]}
  - {apiGroups: [""], resources: [events, persistentvolumeclaims], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: skerry-user
  labels: {{- include "skerry.labels" "access" | nindent 4 }}
rules:
  - { {{- $blocks }}, verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
  - { {{- $api }}, verbs: [get, create, update]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [skerry-api, skerry-api-viewer], verbs: [get]}
  - {apiGroups: [""], resources: [events, persistentvolumeclaims, pods], verbs: [get, list, watch]}
  # For Dask's dashboard. etcd and Kafka ask for their credentials on loopback too.
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
---
# These two add to the built-in roles. Each release has its own, so that uninstalling one takes nothing from another.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skerry-view-{{ .Release.Namespace }}
  labels:
    {{- include "skerry.labels" "access" | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - { {{- $blocks }}, verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: skerry-edit-{{ .Release.Namespace }}
  labels:
    {{- include "skerry.labels" "access" | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - { {{- $blocks }}, verbs: [create, update, patch, delete, deletecollection]}
