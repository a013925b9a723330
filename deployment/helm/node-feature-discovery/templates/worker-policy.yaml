{{- if and .Values.worker.enable .Values.worker.restrictToOwnNode }}
{{- $worker := dict "root" . "role" "worker" "values" .Values.worker }}
{{- $account := include "pynfd.accountName" $worker }}
{{- if and .Values.gc.enable (eq $account (include "pynfd.accountName" (dict "root" . "role" "gc" "values" .Values.gc))) }}
{{- fail (printf "worker.restrictToOwnNode would restrict nfd-gc too, because both use the service account %s" $account) }}
{{- end }}
{{- $name := print (include "pynfd.componentName" $worker) "-own-node" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "pynfd.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [nfd.k8s-sigs.io], apiVersions: ["*"], resources: [nodefeatures], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - name: is-worker
      expression: >-
        request.userInfo.username == "system:serviceaccount:" + {{ include "pynfd.namespace" . }} + ":" + {{ $account }}
  variables:
    # The API server puts the node of a pod into that pod's token.
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([""])[0]
    - name: labelledNode
      expression: object.metadata.?labels[?"nfd.node.kubernetes.io/node-name"].orValue("")
    # The name counts too, or a worker could take the name that another node's worker needs.
    - name: isOwn
      expression: >-
        request.operation == "DELETE"
        ? oldObject.metadata.name == variables.node
        : object.metadata.name == variables.node && variables.labelledNode == variables.node
    # An owner could get a shared object deleted, and a finalizer would keep it from nfd-gc.
    - name: createsShared
      expression: >-
        request.operation == "CREATE"
        && object.metadata.name.matches("^shared-[0-9a-f]{40}$")
        && object.metadata.?labels[?"nfd.node.kubernetes.io/shared"].orValue("") == "true"
        && variables.labelledNode == ""
        && !has(object.metadata.ownerReferences)
        && !has(object.metadata.finalizers)
  validations:
    - expression: variables.node != ""
      reason: Forbidden
      message: the worker's token names no node; it must be the token of a pod that runs on one
    - expression: variables.isOwn || variables.createsShared
      reason: Forbidden
      messageExpression: >-
        "the worker of " + variables.node + " may only write that node's NodeFeature, and create shared ones"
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
