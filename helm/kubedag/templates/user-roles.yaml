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
    resources: [dags, dagruns, backfills, taskgroups, pools, dagsources]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubedag-variables]
    verbs: [get]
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
    resources: [dags, dagruns, backfills, taskgroups, pools, dagsources]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  # Whoever may create a Dag can already read these through its tasks.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    resourceNames: [kubedag-variables, kubedag-connections]
    verbs: [get, create, patch]
  - apiGroups: [kubedag.dev]
    resources: [dags/signal, dags/events, assets/events]
    verbs: [create]
---
# To be bound beside the viewer, for a person. Another system needs it alone.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kubedag.name" . }}-approver
  labels: {{- include "kubedag.labels" . | nindent 4 }}
rules:
  - apiGroups: [kubedag.dev]
    resources: [dags/signal]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kubedag.name" . }}-webhook
  labels: {{- include "kubedag.labels" . | nindent 4 }}
rules:
  - apiGroups: [kubedag.dev]
    resources: [dags/events, assets/events]
    verbs: [create]
{{- end }}
{{- with include "kubedag.proxyGroups" . | fromJsonArray }}
{{- $name := include "kubedag.name" $ }}
---
# The way from the command line to the API, which checks each request itself. It opens no other port.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-api
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "kubedag.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:{{ $name }}:https", "{{ $name }}:http"]
    verbs: [get, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-api
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "kubedag.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-api}
subjects:
  {{- range . }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
