{{/* The defaults that depend on what kind of cluster this is. */}}

{{/* OpenShift refuses IDs from outside the namespace's range, and fills in those that are left out. */}}
{{- define "kubedag.securityContext" -}}
{{- $context := deepCopy (.Values.podSecurityContext | default dict) -}}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" -}}
{{- range list "runAsUser" "runAsGroup" "fsGroup" -}}
{{- if eq (int (get $context .)) 65532 }}{{ $_ := unset $context . }}{{ end -}}
{{- end -}}
{{- end -}}
{{ toJson $context }}
{{- end }}

{{/* On GKE, system:authenticated is anybody with a Google account. */}}
{{- define "kubedag.proxyGroups" -}}
{{- $isGke := or (contains "-gke" .Capabilities.KubeVersion.Version) (.Capabilities.APIVersions.Has "networking.gke.io/v1") -}}
{{- if kindIs "slice" .Values.rbac.proxyGroups }}{{ toJson .Values.rbac.proxyGroups }}
{{- else if $isGke }}[]
{{- else }}["system:authenticated"]
{{- end -}}
{{- end }}

{{/*
For a cluster with no default StorageClass, as JSON: the `name` of the only class that can make a volume, or the
`problem` if there is not just one. Neither where Helm cannot ask the cluster, as under `helm template` and Argo CD.
*/}}
{{- define "kubedag.findClass" -}}
{{- $found := dict -}}
{{- $usable := list -}}
{{- $advice := "Install a storage driver and its StorageClass" -}}
{{- $isSettled := empty (lookup "v1" "Namespace" "" "kube-system") -}}
{{- range (lookup "storage.k8s.io/v1" "StorageClass" "" "").items -}}
  {{- $annotations := .metadata.annotations | default dict -}}
  {{- if has "true" (values (pick $annotations "storageclass.kubernetes.io/is-default-class" "storageclass.beta.kubernetes.io/is-default-class")) -}}
    {{- $isSettled = true -}}
  {{- else if eq .provisioner "kubernetes.io/aws-ebs" -}}
    {{- if lookup "storage.k8s.io/v1" "CSIDriver" "" "ebs.csi.aws.com" -}}
      {{- $usable = append $usable .metadata.name -}}
    {{- else -}}
      {{- $advice = printf "Its class %s needs the add-on aws-ebs-csi-driver. Install that" .metadata.name -}}
    {{- end -}}
  {{- else if ne .provisioner "kubernetes.io/no-provisioner" -}}
    {{- $usable = append $usable .metadata.name -}}
  {{- end -}}
{{- end -}}
{{- if not $isSettled -}}
  {{- /* A volume with no class is there for claims with none. */ -}}
  {{- range (lookup "v1" "PersistentVolume" "" "").items -}}
    {{- if and (not .spec.storageClassName) (not (.spec.claimRef).uid) }}{{ $isSettled = true }}{{ end -}}
  {{- end -}}
{{- end -}}
{{- if $isSettled -}}
{{- else if eq (len $usable) 1 }}{{ $_ := set $found "name" (first $usable) -}}
{{- else if $usable }}{{ $_ := set $found "problem" (printf "Set persistence.storageClass and tasks.storageClass to one of: %s" (join ", " $usable)) -}}
{{- else }}{{ $_ := set $found "problem" (printf "%s, or name a class in persistence.storageClass, or use PostgreSQL with database.url" $advice) -}}
{{- end -}}
{{ toJson $found }}
{{- end }}

{{/* `default` would look at the cluster even when a class is named, which takes rights. */}}
{{- define "kubedag.workspaceClass" -}}
{{- with .Values.tasks.storageClass }}{{ . }}
{{- else }}{{ with (include "kubedag.findClass" . | fromJson).name }}{{ . }}{{ end }}
{{- end -}}
{{- end }}

{{/*
The class that the chart finds for the database's claim. A claim can gain a class but never change or lose it, so the
chart repeats its own choice, and leaves out one that Kubernetes made, which `helm rollback` would try to remove.
*/}}
{{- define "kubedag.foundDatabaseClass" -}}
{{- $claim := lookup "v1" "PersistentVolumeClaim" .Release.Namespace (include "kubedag.name" .) -}}
{{- if pick ($claim.spec | default dict) "storageClassName" "volumeName" -}}
  {{- dig "metadata" "annotations" "kubedag.dev/found-class" "" $claim -}}
{{- else -}}
  {{- $found := include "kubedag.findClass" . | fromJson -}}
  {{- with $found.problem }}{{ fail (printf "the cluster has no default StorageClass for the database's volume. %s" .) }}{{ end -}}
  {{- with $found.name }}{{ . }}{{ end -}}
{{- end -}}
{{- end }}
