{{- if .Values.database.url }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "kubedag.databaseSecret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubedag.labels" . | nindent 4 }}
data:
  {{ .Values.database.existingSecretKey }}: {{ b64enc .Values.database.url }}
{{- else if not (or .Values.database.existingSecret .Values.persistence.existingClaim) }}
{{- $isNamed := kindIs "string" .Values.persistence.storageClass }}
{{- $found := "" }}
{{- if not $isNamed }}{{ $found = include "kubedag.foundDatabaseClass" . }}{{ end }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "kubedag.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubedag.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    {{- with $found }}
    kubedag.dev/found-class: {{ quote . }}
    {{- end }}
spec:
  accessModes: [ReadWriteOnce]
  {{- if or $isNamed $found }}
  storageClassName: {{ $found | default .Values.persistence.storageClass | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size }}
{{- end }}
