# NVIDIA GPUs: one label for any of them, one for each model, and one for a loaded driver.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: gpu
spec:
  rules:
    - name: nvidia gpu
      labels:
        example.com/gpu: "true"
      labelsTemplate: |
        example.com/gpu.count={{ len .pci.device }}
        {{- range .pci.device }}
        example.com/gpu.{{ .device }}=true
        {{- end }}
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            vendor: {op: In, value: ["10de"]}
            class: {op: In, value: ["0300", "0302"]}

    - name: nvidia driver
      labels:
        example.com/gpu.driver: loaded
      matchFeatures:
        - feature: rule.matched
          matchExpressions:
            example.com/gpu: {op: IsTrue}
        - feature: kernel.loadedmodule
          matchExpressions:
            nvidia: {op: Exists}
