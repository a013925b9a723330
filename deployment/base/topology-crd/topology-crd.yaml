# Written by `python -m deployment.generate`. Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: noderesourcetopologies.topology.node.k8s.io
  annotations:
    api-approved.kubernetes.io: https://github.com/kubernetes/enhancements/pull/1870
spec:
  group: topology.node.k8s.io
  names:
    kind: NodeResourceTopology
    listKind: NodeResourceTopologyList
    plural: noderesourcetopologies
    singular: noderesourcetopology
    shortNames:
    - node-res-topo
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: false
    schema:
      openAPIV3Schema:
        description: The NUMA zones of the node of the same name.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          topologyPolicies:
            type: array
            items:
              type: string
          zones:
            type: array
            items:
              type: object
              properties:
                name:
                  type: string
                type:
                  description: '"Node" for a NUMA node.'
                  type: string
                parent:
                  type: string
                attributes:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      value:
                        type: string
                    required:
                    - name
                    - value
                costs:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      value:
                        description: The distance to that zone.
                        format: int64
                        type: integer
                    required:
                    - name
                    - value
                resources:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      capacity:
                        description: All that the zone has.
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      allocatable:
                        description: What the kubelet may hand out.
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      available:
                        description: What no container holds.
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                    required:
                    - allocatable
                    - available
                    - capacity
                    - name
              required:
              - name
              - type
        required:
        - topologyPolicies
        - zones
  - name: v1alpha2
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        description: The NUMA zones of the node of the same name.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          topologyPolicies:
            description: 'Deprecated: the attributes say the same.'
            type: array
            items:
              type: string
          attributes:
            description: The kubelet's topology settings, and more.
            type: array
            items:
              type: object
              properties:
                name:
                  type: string
                value:
                  type: string
              required:
              - name
              - value
          zones:
            type: array
            items:
              type: object
              properties:
                name:
                  type: string
                type:
                  description: '"Node" for a NUMA node.'
                  type: string
                parent:
                  type: string
                attributes:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      value:
                        type: string
                    required:
                    - name
                    - value
                costs:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      value:
                        description: The distance to that zone.
                        format: int64
                        type: integer
                    required:
                    - name
                    - value
                resources:
                  type: array
                  items:
                    type: object
                    properties:
                      name:
                        type: string
                      capacity:
                        description: All that the zone has.
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      allocatable:
                        description: What the kubelet may hand out.
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      available:
                        description: What no container holds.
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                    required:
                    - allocatable
                    - available
                    - capacity
                    - name
              required:
              - name
              - type
        required:
        - zones
