# What a program of yours publishes about one node, and a rule that reads it.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  name: gpu-1-burn-in  # The worker's object has the node's name, so take another.
  namespace: node-feature-discovery
  labels: {nfd.node.kubernetes.io/node-name: gpu-1}
spec:
  features:
    attributes:
      acme.burnin:
        elements: {hours: "72"}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: burn-in
spec:
  rules:
    - name: two days or more
      labels:
        example.com/burned-in: "true"
      matchFeatures:
        - feature: acme.burnin
          matchExpressions:
            hours: {op: Ge, value: ["48"]}
