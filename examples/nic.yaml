# Network cards: SR-IOV, and RDMA that is ready for use.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: nic
spec:
  rules:
    - name: sr-iov
      labels:
        example.com/sriov: "true"
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            class: {op: In, value: ["0200"]}
            sriov_totalvfs: {op: Gt, value: ["0"]}

    - name: rdma
      labels:
        example.com/rdma: "true"
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            vendor: {op: In, value: ["15b3"]}
        - feature: kernel.loadedmodule
          matchExpressions:
            ib_uverbs: {op: Exists}
            mlx5_core: {op: Exists}
