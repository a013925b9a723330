{{- if .Values.worker.enable }}
{{- $values := deepCopy .Values.worker }}
{{- $context := dict "worker" $values "master" .Values.master "placement" (.Files.Get "files/worker-placement.yaml") }}
{{- include "pynfd.workerOwners" $context }}
{{- include "pynfd.workerConfig" $context }}
{{- include "pynfd.workerLldp" $context }}
{{- include "pynfd.workerPlacement" $context }}

{{- $args := include "pynfd.featureGates" . | fromJsonArray }}
{{- if not $values.hasOwnersInConfig }}{{ $args = append $args (print "-owner-refs=" (join "," $values.ownerRefs)) }}{{ end }}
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
{{- if has "node" $values.ownerRefs }}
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
