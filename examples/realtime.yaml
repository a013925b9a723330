# Keeps nodes with a real-time kernel for the pods that ask for one. The taint needs a master with enableTaints.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: realtime
spec:
  rules:
    - name: real-time kernel
      labels:
        example.com/realtime: "true"
      taints:
        - {key: example.com/realtime, value: "true", effect: NoSchedule}
      matchFeatures:
        - feature: kernel.config
          matchExpressions:
            PREEMPT_RT: {op: In, value: ["y"]}
        - feature: kernel.version
          matchExpressions:
            full: {op: Ge, value: ["5.15"], type: version}
