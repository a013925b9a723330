# Read after examples/fleet.yaml, these objects give every command something to report.
apiVersion: v1
kind: Node
metadata:
  name: gpu-1
  labels: {pool: gpu, rack: "1", example.com/gpu: "true", example.com/training: "true", example.com/retired: "true"}
  annotations: {nfd.node.kubernetes.io/feature-labels: "example.com/gpu,example.com/retired,example.com/training"}
---
apiVersion: v1
kind: Node
metadata:
  name: gpu-2
  labels: {pool: gpu, example.com/gpu: "true"}
  annotations: {nfd.node.kubernetes.io/feature-labels: example.com/gpu}
---
apiVersion: v1
kind: Node
metadata: {name: gpu-3}
---
apiVersion: v1
kind: Node
metadata:
  name: without-a-worker
  labels: {pool: new}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeature
metadata:
  name: gpu-3
  namespace: nfd
  labels: {nfd.node.kubernetes.io/node-name: gpu-3}
  annotations:
    nfd.node.kubernetes.io/history: >-
      [{"time": "2030-01-02T03:04:05Z", "feature": "kernel.version", "id": null, "element": "full", "from": "5", "to": "6"}]
spec:
  features:
    attributes:
      kernel.version: {elements: {full: 6.8.0-51-generic}}
      system.dmiid: {elements: {product_name: Trainer 8}}
      system.osrelease: {elements: {ID: ubuntu, VERSION_ID: "24.04"}}
    flags:
      cpu.cpuid: {elements: {AVX2: {}}}
---
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata: {name: others}
spec:
  rules:
    - name: overrides, taints and is refused
      labels: {example.com/gpu: "true", kubernetes.io/reserved: "true"}
      taints: [{key: example.com/dedicated, value: ml, effect: NoSchedule}]
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            device: {op: In, value: ["2330"]}
---
apiVersion: pynfd.dev/v1alpha1
kind: NodeBaseline
metadata: {name: fast}
spec:
  expect:
    - name: a GPU
      feature: pci.device
      matchExpressions:
        device: {op: In, value: ["2330"]}
---
apiVersion: v1
kind: Pod
metadata: {name: old, namespace: ml}
spec: {nodeName: gpu-1, nodeSelector: {example.com/retired: "true"}}
---
apiVersion: v1
kind: Pod
metadata: {name: waiting, namespace: ml}
spec: {nodeSelector: {example.com/none: "true"}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: ml}
spec:
  jobTemplate:
    spec:
      template:
        spec: {nodeSelector: {example.com/training: "true"}}
---
apiVersion: topology.node.k8s.io/v1alpha2
kind: NodeResourceTopology
metadata: {name: gpu-1}
attributes:
  - {name: topologyManagerPolicy, value: single-numa-node}
zones:
  - name: node-0
    type: Node
    resources:
      - {name: cpu, capacity: "8", allocatable: "8", available: "0"}
