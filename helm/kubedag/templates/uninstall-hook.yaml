{{/*
Our finalizer would hold task pods, and so their namespaces, for ever. The hook runs once the controller is gone,
so that no new pod follows it, and therefore brings its own account.
*/}}
{{- define "kubedag.rules.release" }}
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, patch]
{{- end }}

{{- $name := printf "%s-release" (include "kubedag.name" .) }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations: {{- toYaml $hook | nindent 4 }}
{{- include "kubedag.grant" (dict "root" . "account" $name "name" "release" "rules" (include "kubedag.rules.release" .) "namespaces" .Values.watchNamespaces "annotations" $hook) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    {{- toYaml $hook | nindent 4 }}
    helm.sh/hook-weight: "1"
spec:
  backoffLimit: 3
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels:
        app.kubernetes.io/name: kubedag-release
        sidecar.istio.io/inject: "false" # a proxy that never exits would hold the uninstall
      annotations:
        linkerd.io/inject: disabled
    spec:
      restartPolicy: Never
      serviceAccountName: {{ $name }}
      {{- include "kubedag.pod" . | nindent 6 }}
      containers:
        - name: release
          command: [kubedag, controller, --release-pods]
          {{- include "kubedag.container" . | nindent 10 }}
          env: {{- include "kubedag.scopeEnv" . | nindent 12 }}
