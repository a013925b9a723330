{{/* The objects around a component's workload. */}}

{{- define "pynfd.account" }}
{{- if .values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "pynfd.accountName" . }}
  namespace: {{ include "pynfd.namespace" .root }}
  labels: {{- include "pynfd.labels" .root | nindent 4 }}
  {{- with .values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes a list: the component, "Role" or "ClusterRole", and the names of its rules in files/roles.yaml. */}}
{{- define "pynfd.role" }}
{{- $component := index . 0 }}
{{- $kind := index . 1 }}
{{- $roles := $component.root.Files.Get "files/roles.yaml" | fromYaml }}
{{- $rules := list }}
{{- range slice . 2 }}{{ $rules = concat $rules (get $roles .) }}{{ end }}
{{- if $component.values.rbac.create }}
{{- range list $kind (print $kind "Binding") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}
metadata:
  name: {{ include "pynfd.roleName" $component }}
  {{- if eq $kind "Role" }}
  namespace: {{ include "pynfd.namespace" $component.root }}
  {{- end }}
  labels: {{- include "pynfd.labels" $component.root | nindent 4 }}
  {{- with $component.hook }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if eq . $kind }}
rules: {{- toYaml $rules | nindent 2 }}
{{- else }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "pynfd.roleName" $component }}
subjects:
  - kind: ServiceAccount
    name: {{ include "pynfd.accountName" $component }}
    namespace: {{ include "pynfd.namespace" $component.root }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "pynfd.configMap" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pynfd.componentName" . }}-conf
  namespace: {{ include "pynfd.namespace" .root }}
  labels: {{- include "pynfd.labels" .root | nindent 4 }}
data:
  nfd-{{ .role }}.conf: |- {{- toYaml .values.config | nindent 4 }}
{{- end }}

{{- define "pynfd.disruptionBudget" }}
{{- if (.values.podDisruptionBudget).enable }}
{{- $spec := omit .values.podDisruptionBudget "enable" }}
{{- if not (kindIs "invalid" $spec.maxUnavailable) }}
{{- $spec = omit $spec "minAvailable" }}
{{- end }}
{{- if semverCompare "<1.27-0" .root.Capabilities.KubeVersion.Version }}
{{- $spec = omit $spec "unhealthyPodEvictionPolicy" }}
{{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "pynfd.componentName" . }}
  namespace: {{ include "pynfd.namespace" .root }}
  labels: {{- include "pynfd.labels" .root | nindent 4 }}
spec: {{- set $spec "selector" (dict "matchLabels" (include "pynfd.componentSelector" . | fromYaml)) | toYaml | nindent 2 }}
{{- end }}
{{- end }}
