{{- $values := .Values.master }}
{{- if $values.enable }}
{{- $replicas := kindIs "invalid" $values.replicaCount | ternary 1 $values.replicaCount | int }}

{{- $args := list }}
{{- with $values.instance }}{{ $args = append $args (print "-instance=" .) }}{{ end }}
{{- if gt $replicas 1 }}{{ $args = append $args "-enable-leader-election" }}{{ end }}
{{- with $values.extraLabelNs }}{{ $args = append $args (print "-extra-label-ns=" (join "," .)) }}{{ end }}
{{- with $values.denyLabelNs }}{{ $args = append $args (print "-deny-label-ns=" (join "," .)) }}{{ end }}
{{- if $values.enableTaints }}{{ $args = append $args "-enable-taints" }}{{ end }}
{{- with $values.resyncPeriod }}{{ $args = append $args (print "-resync-period=" .) }}{{ end }}
{{- with $values.nfdApiParallelism }}{{ $args = append $args (print "-nfd-api-parallelism=" .) }}{{ end }}
{{- $args = concat $args (include "pynfd.featureGates" . | fromJsonArray) }}

{{- $master := dict "root" . "role" "master" "values" $values "args" $args }}
{{- include "pynfd.account" $master }}
{{- include "pynfd.role" (list $master "ClusterRole" "master" "master-additions") }}
{{- include "pynfd.configMap" $master }}
{{- include "pynfd.disruptionBudget" $master }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "pynfd.workloadMetadata" $master | nindent 2 }}
spec:
  replicas: {{ $replicas }}
  {{- include "pynfd.workloadSpec" $master | nindent 2 }}
{{- end }}
