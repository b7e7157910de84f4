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
          expr: absent(up{ {{- $ours -}} } == 1)
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: No kubedag controller is leading, so no run starts or advances.
        - alert: KubedagKeepsRestarting
          expr: changes(max(process_start_time_seconds{ {{- $ours -}} })[30m:1m]) > 3
          labels: {severity: warning}
          annotations:
            summary: The kubedag controller restarted or changed leader more than three times in half an hour.
{{- end }}
{{- end }}
