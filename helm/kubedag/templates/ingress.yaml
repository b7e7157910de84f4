{{- with .Values.ingress }}
{{- if .enabled }}
{{- $host := required "an Ingress needs ingress.host" .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "kubedag.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "kubedag.labels" $ | nindent 4 }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecret }}
  tls:
    - {hosts: [{{ quote $host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ include "kubedag.name" $ }}, port: {name: http}}
{{- end }}
{{- end }}
