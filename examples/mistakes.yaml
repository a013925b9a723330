# The API server accepts this rule, and it matches nothing. Try:
#   nfd lint examples/mistakes.yaml
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: mistakes}
spec:
  rules:
    - name: gpu host
      labels: {example.com/gpu-host: "true"}
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            vendor: {op: In, value: ["10DE"]}
        - feature: kernel.config
          matchExpressions:
            CONFIG_KVM: {op: Exists}
