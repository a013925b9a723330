{{/*
Names and labels. They equal those of Node Feature Discovery's chart, since selectors cannot change in an upgrade.

A template takes either the root context or a component: (dict "root" $ "role" ROLE "values" ITS_VALUES).
*/}}

{{- define "pynfd.name" -}}
{{ .Values.nameOverride | default .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "pynfd.fullname" -}}
{{- $name := .Values.nameOverride | default .Chart.Name -}}
{{- $joined := contains $name .Release.Name | ternary .Release.Name (printf "%s-%s" .Release.Name $name) -}}
{{ .Values.fullnameOverride | default $joined | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "pynfd.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace | quote }}
{{- end }}

{{- define "pynfd.selectorLabels" -}}
app.kubernetes.io/name: {{ include "pynfd.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "pynfd.labels" -}}
{{ include "pynfd.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "pynfd.componentName" -}}
{{ include "pynfd.fullname" .root }}-{{ .role }}
{{- end }}

{{- define "pynfd.componentSelector" -}}
{{ include "pynfd.selectorLabels" .root }}
role: {{ .role }}
{{- end }}

{{/* The master's account and role have no suffix. */}}
{{- define "pynfd.roleName" -}}
{{ eq .role "master" | ternary (include "pynfd.fullname" .root) (include "pynfd.componentName" .) }}
{{- end }}

{{- define "pynfd.accountName" -}}
{{- $account := .values.serviceAccount -}}
{{ $account.name | default (ternary "default" (include "pynfd.roleName" .) (not $account.create)) | quote }}
{{- end }}
