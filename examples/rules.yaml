# Rules that match on any Linux machine. Try them without a cluster:
#   nfd eval --features <(nfd discover -o json) --rules examples/rules.yaml
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: example
spec:
  rules:
    - name: modern kernel
      labels:
        example.com/modern-kernel: "true"
      extendedResources:
        example.com/kernel-major: "@kernel.version.major"
      matchFeatures:
        - feature: kernel.version
          matchExpressions:
            major: {op: Ge, value: ["3"]}
