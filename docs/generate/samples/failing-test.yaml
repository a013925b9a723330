rules: [../../../examples/gpu.yaml]
tests:
  - name: expects too many GPUs
    node: ../../../examples/features.yaml
    expect:
      labels: {example.com/gpu.count: "8"}
