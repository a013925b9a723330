{{- range $role, $key := dict "master" "master" "worker" "worker" "topology-updater" "topologyUpdater" "gc" "gc" }}
{{- $component := dict "root" $ "role" $role }}
{{- $policy := (get $.Values $key).networkPolicy }}
{{- if ($policy).enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "pynfd.componentName" $component }}-network-policy
  namespace: {{ include "pynfd.namespace" $ }}
  labels: {{- include "pynfd.labels" $ | nindent 4 }}
    role: {{ $role }}
spec:
  podSelector:
    matchLabels: {{- include "pynfd.componentSelector" $component | nindent 6 }}
  policyTypes: [Egress, Ingress]
  egress: {{- $policy.egress | default list | toYaml | nindent 4 }}
  ingress: {{- $policy.ingress | default list | toYaml | nindent 4 }}
{{- end }}
{{- end }}
