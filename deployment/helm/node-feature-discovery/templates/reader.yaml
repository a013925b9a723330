{{- if and .Values.master.enable .Values.master.rbac.create }}
{{- $name := include "pynfd.fullname" . }}
{{- $configs := list (print $name "-master-conf") (print $name "-worker-conf") (print $name "-topology-updater-conf") }}
{{- $ownConfigs := dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" $configs "verbs" (list "get") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-reader
  labels: {{- include "pynfd.labels" . | nindent 4 }}
rules: {{- append (.Files.Get "files/roles.yaml" | fromYaml).reader $ownConfigs | toYaml | nindent 2 }}
{{- end }}
