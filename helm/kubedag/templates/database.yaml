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
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "kubedag.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubedag.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  accessModes: [ReadWriteOnce]
  {{- if kindIs "string" .Values.persistence.storageClass }}
  storageClassName: {{ .Values.persistence.storageClass | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.persistence.size }}
{{- end }}
