# Keeps the nodes with H100 GPUs for the pods that tolerate this taint. It needs a master with enableTaints.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: dedicated
spec:
  rules:
    - name: h100
      taints:
        - {key: example.com/dedicated, value: h100, effect: NoSchedule}
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            vendor: {op: In, value: ["10de"]}
            device: {op: In, value: ["2330"]}
