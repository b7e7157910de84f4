{{- $name := include "kubedag.name" . }}
{{- $postgres := include "kubedag.databaseSecret" . }}
{{- if and (gt (int .Values.replicas) 1) (not $postgres) }}
{{- fail "more than one replica needs PostgreSQL: set database.url or database.existingSecret" }}
{{- end }}
{{- if and $postgres (.Values.backups).restoreFrom }}
{{- fail "backups.restoreFrom is for SQLite: restore PostgreSQL with `kubedag db copy`" }}
{{- end }}
{{- $settings := dict
  "KUBEDAG_IMAGE" (include "kubedag.image" .)
  "KUBEDAG_TASK_IMAGE" (.Values.tasks.image | default (include "kubedag.image" .))
  "KUBEDAG_AIRFLOW_IMAGE" (.Values.tasks.airflowImage | default (printf "%s-airflow:%s" .Values.image.repository (include "kubedag.tag" .)))
  "KUBEDAG_IMAGE_PULL_POLICY" .Values.image.pullPolicy
  "KUBEDAG_MAX_PODS" (int .Values.tasks.maxPods)
  "KUBEDAG_START_TIMEOUT" (int .Values.tasks.startTimeout)
  "KUBEDAG_IMAGE_PULL_TIMEOUT" (int .Values.tasks.imagePullTimeout)
  "KUBEDAG_POD_DEFAULTS" (toJson .Values.tasks.podDefaults)
  "KUBEDAG_STORAGE_CLASS" (include "kubedag.workspaceClass" .)
  "KUBEDAG_LOG_URL" .Values.logUrl
  "KUBEDAG_LOG_LIMIT" .Values.logLimit
  "KUBEDAG_DATABASE_SIZE" (.Values.database.size | default (ternary .Values.persistence.size "" (not (or $postgres .Values.persistence.existingClaim))))
  "KUBEDAG_STORAGE_URL" (.Values.storage).url
  "KUBEDAG_STORAGE_SIZE" (.Values.storage).size
  "KUBEDAG_STORAGE_LIMIT" (.Values.storage).namespaceLimit
  "KUBEDAG_BACKUP_INTERVAL" (.Values.backups).every
  "KUBEDAG_BACKUPS_KEPT" (ternary "" (toString (int (.Values.backups).keep)) (kindIs "invalid" (.Values.backups).keep))
  "KUBEDAG_RESTORE_FROM" (.Values.backups).restoreFrom
  "KUBEDAG_INHERIT_HISTORY" (include "kubedag.pairs" (.Values.namespaceHistory).inherit)
  "KUBEDAG_DECLINE_HISTORY" (include "kubedag.pairs" (.Values.namespaceHistory).decline)
  "KUBEDAG_TLS_FOLDER" (ternary "" "/etc/kubedag/tls" (empty .Values.tlsSecret))
  "KUBEDAG_BASE_URL" (include "kubedag.baseUrl" .)
  "KUBEDAG_OIDC" (include "kubedag.oidc" .)
}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubedag.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    type: {{ ternary "Recreate" "RollingUpdate" (empty $postgres) }}
  selector:
    matchLabels: {{- include "kubedag.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "kubedag.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "checksum/database" (toJson .Values.database | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "kubedag.pod" . | nindent 6 }}
      {{- if $postgres }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "kubedag.selector" . | nindent 14 }}
      {{- end }}
      {{- with .Values.initContainers }}
      initContainers: {{ toJson . }}
      {{- end }}
      containers:
        - name: controller
          command: [kubedag, controller]
          {{- include "kubedag.container" . | nindent 10 }}
          env:
            {{- include "kubedag.scopeEnv" . | nindent 12 }}
            - name: KUBEDAG_DATABASE_URL
              {{- if $postgres }}
              valueFrom:
                secretKeyRef: {name: {{ $postgres | quote }}, key: {{ .Values.database.existingSecretKey | quote }}}
              {{- else }}
              value: sqlite:////var/lib/kubedag/kubedag.db
              {{- end }}
            {{- if $settings.KUBEDAG_OIDC }}
            - name: KUBEDAG_OIDC_CLIENT_SECRET
              valueFrom:
                secretKeyRef: {name: {{ quote .Values.oidc.existingSecret }}, key: {{ .Values.oidc.existingSecretKey | default "clientSecret" | quote }}}
            {{- end }}
            - name: KUBEDAG_MEMORY_LIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
            {{- /* The kubelet expands $(NAME) and $$ in values. */}}
            {{- range $variable, $value := $settings }}
            {{- if $value }}
            - name: {{ $variable }}
              value: {{ toString $value | replace "$" "$$" | quote }}
            {{- end }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: https, containerPort: 10250}
            - {name: tasks, containerPort: 8081}
            - {name: metrics, containerPort: 8443}
            - {name: probes, containerPort: 9090}
          startupProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 5
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if not $postgres }}
            - {name: database, mountPath: /var/lib/kubedag}
            {{- end }}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /etc/kubedag/tls, readOnly: true}
            {{- end }}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if not $postgres }}
        - name: database
          persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default $name | quote }}}
        {{- end }}
        {{- with .Values.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "kubedag.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "kubedag.selector" . | nindent 6 }}
{{- end }}
