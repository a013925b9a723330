# The spec of the ValidatingAdmissionPolicy that keeps a worker to its node, without the condition that names its account.
failurePolicy: Fail
matchConstraints:
  resourceRules:
    - {apiGroups: [nfd.k8s-sigs.io], apiVersions: ["*"], resources: [nodefeatures], operations: [CREATE, UPDATE, DELETE]}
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
