# GPU nodes get the stable driver, except those that you label as canaries. The later rule's value wins.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: driver
spec:
  rules:
    - name: stable
      labels:
        example.com/driver: stable
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            vendor: {op: In, value: ["10de"]}

    - name: canary
      labels:
        example.com/driver: next
      matchFeatures:
        - feature: rule.matched
          matchExpressions:
            example.com/driver: {op: Exists}
        - feature: node.label
          matchExpressions:
            example.com/canary: {op: IsTrue}
