# A made-up GPU server, cut down to a few features. "nfd discover -o yaml" prints a real one.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  name: gpu-1
  namespace: node-feature-discovery
  labels: {nfd.node.kubernetes.io/node-name: gpu-1}
spec:
  features:
    flags:
      cpu.cpuid:
        elements: {AVX2: {}, AVX512BW: {}, AVX512F: {}}
      kernel.loadedmodule:
        elements: {mlx5_core: {}, nvidia: {}}
    attributes:
      kernel.config:
        elements: {KVM: "m", PREEMPT_RT: "y"}
      kernel.version:
        elements: {full: 5.14.0-427.13.1.el9_4.x86_64, major: "5", minor: "14"}
      memory.numa:
        elements: {is_numa: "true", node_count: "2"}
    instances:
      pci.device:
        elements:
          - attributes: {class: "0200", vendor: "15b3", device: "101d", sriov_totalvfs: "16"}
          - attributes: {class: "0302", vendor: "10de", device: "2330"}
          - attributes: {class: "0302", vendor: "10de", device: "2330"}
