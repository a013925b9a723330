# The rules of fleet.yaml after an edit that looks harmless: the class 0300, VGA controllers, is gone.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: gpus}
spec:
  rules:
    - name: nvidia card
      labels: {example.com/gpu: "true"}
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            vendor: {op: In, value: ["10de"]}
            class: {op: In, value: ["0302"]}
    - name: fast link
      vars: {fast-link: "true"}
      matchFeatures:
        - feature: network.device
          matchExpressions:
            speed: {op: Ge, value: ["100000"]}
    - name: ready to train
      labels: {example.com/training: "true"}
      matchFeatures:
        - feature: rule.matched
          matchExpressions:
            example.com/gpu: {op: IsTrue}
            fast-link: {op: IsTrue}
