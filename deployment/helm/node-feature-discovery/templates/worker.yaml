{{- $values := .Values.worker }}
{{- if $values.enable }}
{{- if $values.shareFeatures }}
{{- $config := deepCopy ($values.config | default dict) }}
{{- $_ := set $config "core" (set ($config.core | default dict) "shareFeatures" true) }}
{{- $values = set (deepCopy $values) "config" $config }}
{{- end }}
{{- $owners := kindIs "invalid" $values.ownerRefs | ternary (list "pod" "ds") $values.ownerRefs }}
{{- $args := append (include "pynfd.featureGates" . | fromJsonArray) (print "-owner-refs=" (join "," $owners)) }}
{{- $env := list (list "POD_NAME" "metadata.name") (list "POD_UID" "metadata.uid") }}

{{- $featureFiles := "/etc/kubernetes/node-feature-discovery/features.d/" }}
{{- $mounts := list
  (list "host-boot" "/boot" "/host-boot")
  (list "host-os-release" "/etc/os-release" "/host-etc/os-release")
  (list "host-sys" "/sys" "/host-sys")
  (list "host-usr-lib" "/usr/lib" "/host-usr/lib")
  (list "host-lib" "/lib" "/host-lib")
  (list "host-proc-swaps" "/proc/swaps" "/host-proc/swaps")
  (list "features-d" $featureFiles $featureFiles)
}}
{{- if $values.mountUsrSrc }}{{ $mounts = append $mounts (list "host-usr-src" "/usr/src" "/host-usr/src") }}{{ end }}

{{- $worker := dict "root" . "role" "worker" "values" $values "args" $args "env" $env "mounts" $mounts }}
{{- include "pynfd.account" $worker }}
{{- include "pynfd.role" (list $worker "Role" "worker") }}
{{- if has "node" $owners }}
{{- include "pynfd.role" (list $worker "ClusterRole" "worker-node-owner") }}
{{- end }}
{{- include "pynfd.configMap" $worker }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "pynfd.workloadMetadata" $worker | nindent 2 }}
spec:
  {{- with $values.updateStrategy }}
  updateStrategy: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- include "pynfd.workloadSpec" $worker | nindent 2 }}
{{- end }}
