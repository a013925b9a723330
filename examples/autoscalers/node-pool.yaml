# The parts of a Karpenter NodePool that matter here. A real one also has a nodeClassRef.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: h100
spec:
  template:
    metadata:
      labels: {pool: h100}
    spec:
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [p5.48xlarge]}
