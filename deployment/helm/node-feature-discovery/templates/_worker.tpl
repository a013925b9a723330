{{/*
The worker's values that follow from others. Each template takes (dict "worker" VALUES "master" VALUES
"placement" TEXT), and changes the worker's in place.
The daemons read their config's keys in any case, so those are looked up in a copy in lower case.
*/}}

{{/* Sets ownerRefs to the owners in effect, and hasOwnersInConfig if worker.config names them. */}}
{{- define "pynfd.workerOwners" }}
{{- $core := (.worker.config | default dict | toJson | lower | fromJson).core | default dict }}
{{- $configured := $core.noownerrefs | empty | ternary $core.ownerrefs list }}
{{- $given := .worker.ownerRefs }}
{{- if not (kindIs "invalid" $configured) }}
{{- if and (not (kindIs "invalid" $given)) (ne (sortAlpha $given | join ",") (sortAlpha $configured | join ",")) }}
{{- fail (printf "worker.ownerRefs is %v, but worker.config.core says %v; set only one of them" $given $configured) }}
{{- end }}
{{- $_ := set .worker "ownerRefs" $configured }}
{{- $_ := set .worker "hasOwnersInConfig" true }}
{{- else if kindIs "invalid" $given }}
{{- /* A role that is not ours may lack the right to read the Node, and the worker would then publish nothing. */}}
{{- $_ := set .worker "ownerRefs" (.worker.rbac.create | ternary (list "pod" "ds" "node") (list "pod" "ds")) }}
{{- end }}
{{- end }}

{{/* Writes the chart's switches into the config. */}}
{{- define "pynfd.workerConfig" }}
{{- $written := .worker.config | default dict | toJson | lower | fromJson }}
{{- if .worker.shareFeatures }}
{{- if eq (toString ($written.core).sharefeatures) "false" }}
{{- fail "worker.shareFeatures is true, but worker.config.core.shareFeatures is false; set only one of them" }}
{{- end }}
{{- $_ := set .worker "config" (mergeOverwrite (.worker.config | default dict) (fromYaml "core: {shareFeatures: true}")) }}
{{- end }}
{{- $listens := ((($written.sources).hardware).lldp).enable }}
{{- if (.worker.lldp).enable }}
{{- if eq (toString $listens) "false" }}
{{- fail "worker.lldp.enable is true, but worker.config.sources.hardware.lldp.enable is false; set only one of them" }}
{{- end }}
{{- $_ := set .worker "config" (mergeOverwrite (.worker.config | default dict) (fromYaml "sources: {hardware: {lldp: {enable: true}}}")) }}
{{- else if $listens }}
{{- fail "worker.config.sources.hardware.lldp.enable needs the host's network; set worker.lldp.enable instead" }}
{{- end }}
{{- end }}

{{/* LLDP frames reach only a raw socket in the host's network, and Kubernetes gives added capabilities only to root. */}}
{{- define "pynfd.workerLldp" }}
{{- if (.worker.lldp).enable }}
{{- $security := .worker.securityContext | default dict }}
{{- $_ := set $security "capabilities" (dict "drop" (list "ALL") "add" (list "NET_RAW")) }}
{{- $_ := set $security "runAsUser" 0 }}
{{- $_ := set $security "runAsNonRoot" false }}
{{- $_ := set .worker "securityContext" $security }}
{{- $_ := set .worker "hostNetwork" true }}
{{- if eq (.worker.dnsPolicy | default "ClusterFirst") "ClusterFirst" }}
{{- $_ := set .worker "dnsPolicy" "ClusterFirstWithHostNet" }}
{{- end }}
{{- /* Many programs on a host have taken 8080. */}}
{{- if eq (.worker.port | default 8080 | int) 8080 }}{{ $_ := set .worker "port" 18473 }}{{ end }}
{{- end }}
{{- end }}

{{/* Only the worker can report the repair that lifts a taint, so no taint of the master's may keep it off a node. */}}
{{- define "pynfd.workerPlacement" }}
{{- $inConfig := (.master.config | default dict | toJson | lower | fromJson).enabletaints }}
{{- $inArguments := regexMatch " --?enable-taints(=true)? " (printf " %s " (.master.extraArgs | default list | join " ")) }}
{{- if and (or .master.enableTaints $inConfig $inArguments) (not .worker.tolerations) }}
{{- $placement := .placement | fromYaml }}
{{- $_ := set .worker "tolerations" $placement.tolerations }}

{{- /* A node must match all expressions of any one term, so ours join each of the user's. */}}
{{- $key := "requiredDuringSchedulingIgnoredDuringExecution" }}
{{- $ours := (first (get $placement.affinity.nodeAffinity $key).nodeSelectorTerms).matchExpressions }}
{{- $affinity := .worker.affinity | default dict }}
{{- $nodeAffinity := $affinity.nodeAffinity | default dict }}
{{- $terms := (get $nodeAffinity $key | default dict).nodeSelectorTerms | default (list dict) }}
{{- range $terms }}{{ $_ := set . "matchExpressions" (concat (.matchExpressions | default list) $ours) }}{{ end }}
{{- $_ := set $nodeAffinity $key (dict "nodeSelectorTerms" $terms) }}
{{- $_ := set .worker "affinity" (set $affinity "nodeAffinity" $nodeAffinity) }}
{{- end }}
{{- end }}
