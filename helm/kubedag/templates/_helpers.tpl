{{- define "kubedag.name" -}}
{{- ternary .Release.Name (printf "%s-kubedag" .Release.Name) (contains "kubedag" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, where two installs of one name would collide. */}}
{{- define "kubedag.uniqueName" -}}
{{ include "kubedag.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{- define "kubedag.selector" -}}
app.kubernetes.io/name: kubedag
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kubedag.labels" -}}
{{ include "kubedag.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "kubedag.tag" -}}
{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "kubedag.image" -}}
{{ .Values.image.repository }}:{{ include "kubedag.tag" . }}
{{- end }}

{{/* The Secret that holds PostgreSQL's URL. Empty means SQLite. */}}
{{- define "kubedag.databaseSecret" -}}
{{- if and .Values.database.url .Values.database.existingSecret -}}
{{- fail "set database.url or database.existingSecret, not both" -}}
{{- else if .Values.database.url -}}
{{ include "kubedag.name" . }}-database
{{- else -}}
{{ .Values.database.existingSecret }}
{{- end -}}
{{- end }}

{{- define "kubedag.baseUrl" -}}
{{- if .Values.baseUrl -}}
{{ .Values.baseUrl }}
{{- else if .Values.ingress.enabled -}}
http{{ if .Values.ingress.tlsSecret }}s{{ end }}://{{ .Values.ingress.host }}
{{- end -}}
{{- end }}

{{/* The settings of sign-in, as JSON. Empty means that it is off. */}}
{{- define "kubedag.oidc" -}}
{{- $oidc := .Values.oidc | default dict -}}
{{- if or $oidc.issuer $oidc.clientId $oidc.existingSecret $oidc.ca -}}
{{- range list "issuer" "clientId" "existingSecret" -}}
{{- if not (get $oidc .) }}{{ fail (printf "sign-in with OIDC needs oidc.%s" .) }}{{ end -}}
{{- end -}}
{{- if contains "/.well-known/" $oidc.issuer }}{{ fail "write oidc.issuer without /.well-known/…" }}{{ end -}}
{{- range list "usernamePrefix" "groupsPrefix" -}}
{{- if hasPrefix "system:" (get $oidc .) }}{{ fail (printf "oidc.%s may not begin with system:" .) }}{{ end -}}
{{- end -}}
{{- if not (regexMatch "^https?://[^/?#@* ]+/?$" (include "kubedag.baseUrl" .)) -}}
{{- fail "sign-in with OIDC needs baseUrl or an Ingress, with no path: such as https://kubedag.example.com" -}}
{{- end -}}
{{ omit $oidc "existingSecret" "existingSecretKey" | toJson }}
{{- end -}}
{{- end }}

{{/* A map as KEY=VALUE,KEY=VALUE. */}}
{{- define "kubedag.pairs" -}}
{{- range $key, $value := . }}{{ $key }}={{ $value }},{{ end -}}
{{- end }}

{{/* What the controller's pod and the uninstall hook's have in common. */}}
{{- define "kubedag.pod" -}}
enableServiceLinks: false
securityContext: {{ include "kubedag.securityContext" . }}
{{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{- define "kubedag.container" -}}
image: {{ include "kubedag.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "kubedag.scopeEnv" -}}
- name: KUBEDAG_NAMESPACE
  valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
- name: KUBEDAG_POD_NAME
  valueFrom: {fieldRef: {fieldPath: metadata.name}}
- name: KUBEDAG_SERVICE
  value: {{ include "kubedag.name" . | quote }}
- name: KUBEDAG_WATCH_NAMESPACES
  value: {{ join "," .Values.watchNamespaces | quote }}
- name: KUBEDAG_EXCLUDE_NAMESPACES
  value: {{ join "," .Values.excludeNamespaces | quote }}
{{- end }}

{{/* Gives `account` the `rules` in each of `namespaces`, or in the whole cluster if there are none. */}}
{{- define "kubedag.grant" -}}
{{- range $namespace := .namespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" (printf "%s:%s" (include "kubedag.uniqueName" $.root) $.name) "labels" (include "kubedag.labels" $.root | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with $.annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- $.rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $metadata.name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ $.account | quote }}, namespace: {{ $.root.Release.Namespace | quote }}}
{{- end }}
{{- end }}
