{{- if .Values.gc.enable }}
{{- $args := list }}
{{- with .Values.gc.interval }}{{ $args = append $args (print "-gc-interval=" .) }}{{ end }}

{{- /* gc has no securityContext among its values. */}}
{{- $locked := dict "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL")) "readOnlyRootFilesystem" true "runAsNonRoot" true }}
{{- $values := set (deepCopy .Values.gc) "securityContext" $locked }}

{{- $gc := dict "root" . "role" "gc" "values" $values "args" $args }}
{{- include "pynfd.account" $gc }}
{{- include "pynfd.role" (list $gc "ClusterRole" "gc") }}
{{- include "pynfd.disruptionBudget" $gc }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "pynfd.workloadMetadata" $gc | nindent 2 }}
spec:
  replicas: {{ $values.replicaCount | default 1 | int }}
  {{- include "pynfd.workloadSpec" $gc | nindent 2 }}
{{- end }}
