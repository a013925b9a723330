# The Node that a kubelet registers if its configuration has this taint under registerWithTaints.
apiVersion: v1
kind: Node
metadata:
  name: new-1
spec:
  taints:
    - {key: startup-taint.cluster-autoscaler.kubernetes.io/nfd, effect: NoSchedule}
