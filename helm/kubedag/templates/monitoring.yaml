{{- if .Values.monitoring.enabled }}
{{- $name := include "kubedag.name" . }}
{{- $labels := merge (include "kubedag.labels" . | fromYaml) .Values.monitoring.labels }}
{{- $ours := printf "job=%q, namespace=%q" $name .Release.Namespace }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "kubedag.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      scheme: https
      authorization:
        credentials: {name: {{ $name }}-metrics, key: token}
      tlsConfig:
        {{- with .Values.tlsSecret }}
        ca:
          secret: {name: {{ quote . }}, key: ca.crt}
        serverName: {{ $name }}.{{ $.Release.Namespace }}.svc
        {{- else }}
        insecureSkipVerify: true # each replica signs its own certificate
        {{- end }}
      interval: {{ .Values.monitoring.interval }}
      honorLabels: true # a series' namespace is its Dag's
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  groups:
    - name: kubedag
      rules:
        - alert: KubedagHasNoLeader
          expr: absent(kubedag_leader{ {{- $ours -}} } == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No kubedag controller is leading, so no run starts or advances.
        - alert: KubedagKeepsRestarting
          expr: changes(max(process_start_time_seconds{ {{- $ours -}} })[30m:1m]) > 3
          labels: {severity: warning}
          annotations:
            summary: The kubedag controller restarted or changed leader more than three times in half an hour.
        - alert: KubedagCannotWriteToItsDatabase
          expr: kubedag_store_ok{ {{- $ours -}} } == 0
          for: 2m
          labels: {severity: critical}
          annotations:
            summary: The kubedag controller cannot write to its database, so no run starts or advances.
        - alert: KubedagVolumeIsFull
          expr: max_over_time(kubedag_store_full{ {{- $ours -}} }[5m]) == 1
          labels: {severity: critical}
          annotations:
            summary: The volume of kubedag's database is full. Remove other files from it, or enlarge it.
        - alert: KubedagVolumeIsNearlyFull
          expr: >-
            kubedag_store_free_bytes{ {{- $ours -}} } < 0.1 * kubedag_store_size_bytes{ {{- $ours -}} }
            or kubedag_volume_free_bytes{ {{- $ours -}} } < 0.02 * kubedag_store_size_bytes{ {{- $ours -}} }
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: The volume of kubedag's database is nearly full, and removing old logs does not mend that.
        - alert: KubedagRemovesRunsEarly
          expr: increase(kubedag_removed_runs_total{ {{- $ours -}} }[1h]) > 0
          labels: {severity: warning}
          annotations:
            summary: kubedag's database is too small for the Dags' history. The controller's log names those that lost runs.
        - alert: KubedagCannotWriteToItsLogUrl
          expr: kubedag_log_url_ok{ {{- $ours -}} } == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The kubedag controller cannot write to its logUrl, so logs stay in the database.
        - alert: KubedagBackupFails
          expr: kubedag_backup_ok{ {{- $ours -}} } == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The kubedag controller cannot back its database up. `kubedag doctor` says why.
        - alert: KubedagBackupIsOverdue
          expr: time() - kubedag_backup_timestamp_seconds{ {{- $ours -}} } > kubedag_backup_interval_seconds{ {{- $ours -}} }
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: A backup of kubedag's database has been due for over an hour.
        - alert: KubedagApiCallsFail
          expr: >-
            sum(rate(kubedag_api_requests_total{ {{- $ours -}} , code=~"0|401|429|5.."}[5m]))
            > 0.1 * sum(rate(kubedag_api_requests_total{ {{- $ours -}} }[5m]))
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: Over a tenth of the kubedag controller's calls to the Kubernetes API fail.
        - alert: KubedagFallsBehind
          expr: max by (queue) (kubedag_queue_depth{ {{- $ours -}} , queue!="progress"}) > 100
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The kubedag controller does not keep up with changes to its resources.
        - alert: KubedagDagIsStalled
          expr: kubedag_dags{ {{- $ours -}} , state="stalled"} > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A Dag starts no runs until someone acts. `kubectl get dags -A` shows which.
        - alert: KubedagRunFailed
          expr: sum by (namespace, dag) (increase(kubedag_runs_total{job={{ $name | quote }}, state="failed"}[15m])) > 0
          labels: {severity: info}
          annotations:
            summary: {{ `A run of {{ $labels.namespace }}/{{ $labels.dag }} has failed.` }}
{{- end }}
{{- end }}
