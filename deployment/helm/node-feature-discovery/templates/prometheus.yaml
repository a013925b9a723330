{{- if .Values.prometheus.enable }}
{{- $selector := include "pynfd.selectorLabels" . | fromYaml }}
{{- $labels := merge (dict) (.Values.prometheus.labels | default dict) $selector }}
{{- $metadata := dict "name" (include "pynfd.fullname" .) "namespace" .Release.Namespace "labels" $labels }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  podMetricsEndpoints:
    - port: http
      path: /metrics
      scheme: http
      honorLabels: true
      interval: {{ .Values.prometheus.scrapeInterval | quote }}
  namespaceSelector:
    matchNames: [{{ include "pynfd.namespace" . }}]
  selector:
    matchExpressions:
      {{- range $key, $value := $selector }}
      - {key: {{ $key }}, operator: In, values: [{{ quote $value }}]}
      {{- end }}

{{- /* Some collectors bring the PodMonitor CRD alone, and a PrometheusRule would fail the release there. */}}
{{- $apis := .Capabilities.APIVersions }}
{{- $monitorsOnly := and ($apis.Has "monitoring.coreos.com/v1/PodMonitor") (not ($apis.Has "monitoring.coreos.com/v1/PrometheusRule")) }}
{{- if and .Values.prometheus.alerts (not $monitorsOnly) }}
{{- $alerts := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- range $group := $alerts.groups }}
{{- range $group.rules }}
{{- if and (eq .alert "NodeFeatureMasterDown") (not $.Values.master.enable) }}{{ $_ := set $group "rules" (without $group.rules .) }}{{ end }}
{{- end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- toYaml $metadata | nindent 2 }}
spec: {{- toYaml $alerts | nindent 2 }}
{{- end }}
{{- end }}
