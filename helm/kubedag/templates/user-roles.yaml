{{- if .Values.rbac.userRoles }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kubedag.name" . }}-viewer
  labels:
    {{- include "kubedag.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [kubedag.dev]
    resources: [dags, dagruns, backfills, pools, dagsources]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kubedag.name" . }}-editor
  labels:
    {{- include "kubedag.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [kubedag.dev]
    resources: [dags, dagruns, backfills, pools, dagsources]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
