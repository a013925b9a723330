{{- $account := include "pynfd.accountName" (dict "root" . "role" "worker" "values" .Values.worker) }}
{{- $gcAccount := include "pynfd.accountName" (dict "root" . "role" "gc" "values" .Values.gc) }}
{{- $isShared := and .Values.gc.enable (eq $account $gcAccount) }}
{{- $isWanted := .Values.worker.restrictToOwnNode }}
{{- if kindIs "invalid" $isWanted }}
{{- $isWanted = and (not $isShared) (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- if and .Values.worker.enable $isWanted }}
{{- if $isShared }}
{{- fail (printf "worker.restrictToOwnNode would restrict nfd-gc too, because both use the service account %s" $account) }}
{{- end }}
{{- $name := print (include "pynfd.fullname" .) "-worker-own-node" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "pynfd.labels" . | nindent 4 }}
spec:
  matchConditions:
    - name: is-worker
      expression: >-
        request.userInfo.username == "system:serviceaccount:" + {{ include "pynfd.namespace" . }} + ":" + {{ $account }}
  {{- .Files.Get "files/worker-policy.yaml" | fromYaml | toYaml | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "pynfd.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
