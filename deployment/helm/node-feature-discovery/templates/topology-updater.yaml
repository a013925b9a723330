{{- $values := .Values.topologyUpdater }}
{{- if $values.enable }}

{{- /* The socket's folder is mounted: a restarted kubelet makes a new socket, which a mount of the file would hide. */}}
{{- $socket := $values.kubeletPodResourcesSockPath | default "/var/lib/kubelet/pod-resources/kubelet.sock" }}
{{- $socketFolder := "/host-var/lib/kubelet-podresources" }}
{{- $mounts := list (list "host-sys" "/sys" "/host-sys") (list "kubelet-podresources-sock" (dir $socket) $socketFolder) }}
{{- $args := list
  (print "-podresources-socket=" $socketFolder "/" (base $socket))
  (print "-sleep-interval=" ($values.updateInterval | default "3s"))
  (print "-watch-namespace=" ($values.watchNamespace | default "*"))
}}
{{- if not $values.podSetFingerprint }}{{ $args = append $args "-pods-fingerprint=false" }}{{ end }}
{{- /* NFD's image lacks this flag, so the default is left out. */}}
{{- if ne ($values.podSetFingerprintMethod | default "all") "all" }}
{{- if not $values.podSetFingerprint }}{{ fail "topologyUpdater.podSetFingerprintMethod needs podSetFingerprint: true" }}{{ end }}
{{- $args = append $args (print "-pods-fingerprint-method=" $values.podSetFingerprintMethod) }}
{{- end }}
{{- with $values.kubeletConfigPath }}
{{- $args = append $args "-kubelet-config-uri=file:///host-var/kubelet-config" }}
{{- $mounts = append $mounts (list "kubelet-config" . "/host-var/kubelet-config") }}
{{- end }}
{{- with $values.kubeletStateDir }}
{{- $mounts = append $mounts (list "kubelet-state-files" . "/host-var/lib/kubelet") }}
{{- else }}
{{- $args = append $args "-kubelet-state-dir=" }}
{{- end }}
{{- $env := list (list "NODE_ADDRESS" "status.hostIP") }}

{{- $updater := dict "root" . "role" "topology-updater" "values" $values "args" $args "env" $env "mounts" $mounts }}
{{- include "pynfd.account" $updater }}
{{- include "pynfd.role" (list $updater "ClusterRole" "topology-updater") }}
{{- include "pynfd.configMap" $updater }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "pynfd.workloadMetadata" $updater | nindent 2 }}
spec: {{- include "pynfd.workloadSpec" $updater | nindent 2 }}
{{- if $values.createCRDs }}
{{ .Files.Get "files/topology-crd.yaml" }}
{{- end }}
{{- end }}
