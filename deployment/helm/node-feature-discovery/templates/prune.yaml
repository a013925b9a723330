{{- /* Without a master of its own, the labels are those of another release. */}}
{{- if and .Values.postDeleteCleanup .Values.master.enable }}
{{- $isForced := eq (toString .Values.postDeleteCleanup) "force" }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}

{{- /* It runs wherever and however the master may, but the master's account is gone by then. */}}
{{- $values := deepCopy .Values.master }}
{{- $_ := set $values "serviceAccount" (dict "create" true "annotations" $hook) }}
{{- $_ := set $values "rbac" (dict "create" true) }}

{{- $prune := dict "root" . "role" "prune" "values" $values "hook" $hook }}
{{- include "pynfd.account" $prune }}
{{- if $isForced }}
{{- include "pynfd.role" (list $prune "ClusterRole" "prune" "prune-force") }}
{{- else }}
{{- include "pynfd.role" (list $prune "ClusterRole" "prune") }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "pynfd.componentName" $prune }}
  namespace: {{ include "pynfd.namespace" . }}
  labels: {{- include "pynfd.labels" . | nindent 4 }}
  annotations: {{- toYaml $hook | nindent 4 }}
spec:
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {{- include "pynfd.labels" . | nindent 8 }}
        role: prune
    spec: {{- include "pynfd.podSettings" $prune | nindent 6 }}
      serviceAccountName: {{ include "pynfd.accountName" $prune }}
      restartPolicy: Never
      containers:
        - name: nfd-master
          {{- include "pynfd.containerSettings" $prune | nindent 10 }}
          command: [nfd-master]
          args:
            - -prune
            {{- if $isForced }}
            - -force
            {{- end }}
            {{- /* The master's ConfigMap is gone too, and these settings say which keys are to stay. */}}
            {{- with pick (($values.config).safety | default dict) "holdInUse" "allowRemoval" "operatorLabels" }}
            - {{ print "-options=" (dict "safety" . | toJson) | quote }}
            {{- end }}
            {{- with $values.instance }}
            - {{ print "-instance=" . | quote }}
            {{- end }}
          {{- with $values.extraEnvs }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
{{- end }}
