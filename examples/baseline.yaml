# Every node of the pool h100 must have four GPUs at full link width. The taint needs a master with enableTaints.
apiVersion: pynfd.dev/v1alpha1
kind: NodeBaseline
metadata:
  name: h100
spec:
  nodeSelector:
    matchLabels: {pool: h100}
  expect:
    - name: four GPUs at full width
      feature: hardware.pci
      matchExpressions:
        vendor: {op: In, value: ["10de"]}
        device: {op: In, value: ["2330"]}
        link_width: {op: In, value: ["16"]}
      count: 4
  taint: {key: example.com/off-baseline, effect: NoSchedule}
