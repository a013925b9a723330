# Written by `python -m deployment.generate`. Do not edit.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nfd-worker-own-node
spec:
  matchConditions:
  - name: is-worker
    expression: request.userInfo.username == "system:serviceaccount:" + request.namespace + ":nfd-worker"
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - nfd.k8s-sigs.io
      apiVersions:
      - '*'
      resources:
      - nodefeatures
      operations:
      - CREATE
      - UPDATE
      - DELETE
  variables:
  - name: node
    expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([""])[0]
  - name: labelledNode
    expression: object.metadata.?labels[?"nfd.node.kubernetes.io/node-name"].orValue("")
  - name: isOwn
    expression: 'request.operation == "DELETE" ? oldObject.metadata.name == variables.node : object.metadata.name == variables.node && variables.labelledNode == variables.node'
  - name: createsShared
    expression: request.operation == "CREATE" && object.metadata.name.matches("^shared-[0-9a-f]{40}$") && object.metadata.?labels[?"nfd.node.kubernetes.io/shared"].orValue("") == "true" && variables.labelledNode == "" && !has(object.metadata.ownerReferences) && !has(object.metadata.finalizers)
  validations:
  - expression: variables.node != ""
    reason: Forbidden
    message: the worker's token names no node; it must be the token of a pod that runs on one
  - expression: variables.isOwn || variables.createsShared
    reason: Forbidden
    messageExpression: '"the worker of " + variables.node + " may only write that node''s NodeFeature, and create shared ones"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nfd-worker-own-node
spec:
  policyName: nfd-worker-own-node
  validationActions:
  - Deny
