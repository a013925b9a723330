# Nodes with a real-time kernel of version 5.15 or later.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: realtime
spec:
  rules:
    - name: real-time kernel
      labels:
        example.com/realtime: "true"
      matchFeatures:
        - feature: kernel.config
          matchExpressions:
            PREEMPT_RT: {op: In, value: ["y"]}
        - feature: kernel.version
          matchExpressions:
            full: {op: Ge, value: ["5.15"], type: version}
