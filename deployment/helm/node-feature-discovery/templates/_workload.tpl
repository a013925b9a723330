{{/*
What the workloads and their pods share. Beside root, role and values, a component may have:
  args    the program's own arguments
  env     variables from the downward API, as a list of [NAME, FIELD]
  mounts  read-only folders and files of the host, as a list of [VOLUME, HOST_PATH, MOUNT_PATH]
*/}}

{{- define "pynfd.workloadMetadata" -}}
name: {{ include "pynfd.componentName" . }}
namespace: {{ include "pynfd.namespace" .root }}
labels: {{- include "pynfd.labels" .root | nindent 2 }}
  role: {{ .role }}
{{- with has .role (list "master" "gc") | ternary .values.deploymentAnnotations .values.daemonsetAnnotations }}
annotations: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "pynfd.workloadSpec" -}}
{{- $configured := ne .role "gc" -}}
{{- $annotations := deepCopy (.values.annotations | default dict) -}}
{{- if $configured -}}
{{- $config := .root.Values.checksumValuesOnly | empty | ternary (include "pynfd.configMap" .) (toYaml .values.config) -}}
{{- $_ := set $annotations "checksum/config" (sha256sum $config) -}}
{{- end -}}
selector:
  matchLabels: {{- include "pynfd.componentSelector" . | nindent 4 }}
{{- if not (kindIs "invalid" .values.revisionHistoryLimit) }}
revisionHistoryLimit: {{ int .values.revisionHistoryLimit }}
{{- end }}
template:
  metadata:
    labels: {{- merge (include "pynfd.componentSelector" . | fromYaml) (.values.labels | default dict) | toYaml | nindent 6 }}
    {{- with $annotations }}
    annotations: {{- toYaml . | nindent 6 }}
    {{- end }}
  spec: {{- include "pynfd.podSettings" . | nindent 4 }}
    serviceAccountName: {{ include "pynfd.accountName" . }}
    {{- if eq .role "master" }}
    enableServiceLinks: false
    {{- end }}
    {{- with .values.initContainers }}
    initContainers: {{- toYaml . | nindent 6 }}
    {{- end }}
    containers:
      - name: {{ .role }}
        {{- include "pynfd.containerSettings" . | nindent 8 }}
        {{- $port := .values.port | default 8080 | int }}
        command: [nfd-{{ .role }}]
        args: {{- concat .args (list (print "-port=" $port)) (.values.extraArgs | default list) | toYaml | nindent 10 }}
        env:
          {{- range prepend (.env | default list) (list "NODE_NAME" "spec.nodeName") }}
          - name: {{ first . }}
            valueFrom: {fieldRef: {fieldPath: {{ last . }}}}
          {{- end }}
          {{- with .values.extraEnvs }}
          {{- toYaml . | nindent 10 }}
          {{- end }}
        ports:
          - {name: http, containerPort: {{ $port }}}
        {{- if eq .role "master" }}
        startupProbe:
          httpGet: {path: /healthz, port: http}
          {{- include "pynfd.probeTiming" (omit (.values.startupProbe | default dict) "successThreshold") | indent 10 }}
        {{- end }}
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          {{- include "pynfd.probeTiming" (omit (.values.livenessProbe | default dict) "successThreshold") | indent 10 }}
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          {{- include "pynfd.probeTiming" .values.readinessProbe | indent 10 }}
    {{- if $configured }}
        volumeMounts:
          {{- range .mounts }}
          - {name: {{ index . 0 }}, mountPath: {{ index . 2 }}, readOnly: true}
          {{- end }}
          - {name: nfd-{{ .role }}-conf, mountPath: /etc/kubernetes/node-feature-discovery, readOnly: true}
    volumes:
      {{- range .mounts }}
      - name: {{ index . 0 }}
        hostPath: {path: {{ index . 1 | quote }}}
      {{- end }}
      - name: nfd-{{ .role }}-conf
        configMap: {name: {{ include "pynfd.componentName" . }}-conf}
    {{- end }}
{{- end }}

{{- define "pynfd.podSettings" -}}
{{- $all := .root.Values -}}
{{- $settings := pick .values "dnsPolicy" "hostNetwork" "nodeSelector" "tolerations" "affinity" -}}
{{- /* A startup taint goes only when these two have done their work, so it must not keep them off a Node. */ -}}
{{- if has .role (list "master" "worker") -}}
{{- range ($all.master.config | default dict).startupTaints -}}
{{- $_ := set $settings "tolerations" (append ($settings.tolerations | default list) (dict "key" . "operator" "Exists")) -}}
{{- end -}}
{{- end -}}
{{- $_ := set $settings "securityContext" .values.podSecurityContext -}}
{{- $_ := set $settings "priorityClassName" (eq .role "worker" | ternary .values.priorityClassName "" | default $all.priorityClassName) -}}
{{- $_ := set $settings "imagePullSecrets" ($all.imagePullSecrets | default ($all.global).imagePullSecrets) -}}
{{- range $key, $value := $settings }}{{ if not $value }}{{ $_ := unset $settings $key }}{{ end }}{{ end -}}
{{- if kindIs "bool" .values.hostUsers }}{{ $_ := set $settings "hostUsers" .values.hostUsers }}{{ end -}}
{{- with $settings }}{{ toYaml . }}{{ end }}
{{- end }}

{{- define "pynfd.containerSettings" -}}
{{- $image := .root.Values.image -}}
image: {{ printf "%s:%s" $image.repository ($image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- with .values.securityContext }}
securityContext: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .values.resources }}
resources: {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "pynfd.probeTiming" -}}
{{- $timing := pick (. | default dict) "initialDelaySeconds" "timeoutSeconds" "periodSeconds" "failureThreshold" "successThreshold" }}
{{- range $key, $value := $timing }}
{{- if $value }}
{{ $key }}: {{ int $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* The arguments, as a JSON list. */}}
{{- define "pynfd.featureGates" -}}
{{- $args := list -}}
{{- range $name, $on := .Values.featureGates }}{{ $args = append $args (printf "-feature-gates=%s=%v" $name $on) }}{{ end -}}
{{ toJson $args }}
{{- end }}
