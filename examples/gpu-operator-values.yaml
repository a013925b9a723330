# What NVIDIA's gpu-operator sets for its own NFD. See docs/guides/gpu-operator.md.
priorityClassName: system-node-critical
master:
  config:
    extraLabelNs: [nvidia.com]
worker:
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Equal, value: "", effect: NoSchedule}
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  config:
    sources:
      pci:
        deviceClassWhitelist: ["02", "0200", "0207", "0300", "0302"]
        deviceLabelFields: [vendor]
