# Unit tests of ../gpu.yaml. Run them with: nfd test examples/tests
rules: [../gpu.yaml]
tests:
  - name: a GPU node is labelled
    node: ../features.yaml
    expect:
      labels:
        example.com/gpu: "true"
        example.com/gpu.count: "2"
        example.com/cpu-only: null
