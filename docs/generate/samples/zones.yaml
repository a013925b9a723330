# One Node with room for a pinned pod.
apiVersion: v1
kind: Node
metadata: {name: numa-1}
status:
  allocatable: {cpu: "8", memory: 8Gi}
---
apiVersion: topology.node.k8s.io/v1alpha2
kind: NodeResourceTopology
metadata: {name: numa-1}
attributes:
  - {name: topologyManagerPolicy, value: single-numa-node}
  - {name: topologyManagerScope, value: container}
zones:
  - name: node-0
    type: Node
    resources:
      - {name: cpu, capacity: "8", allocatable: "8", available: "8"}
      - {name: memory, capacity: 8Gi, allocatable: 8Gi, available: 8Gi}
