# Written by `python -m deployment.generate`. Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodebaselines.pynfd.dev
spec:
  group: pynfd.dev
  names:
    kind: NodeBaseline
    listKind: NodeBaselineList
    plural: nodebaselines
    singular: nodebaseline
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Selected
      type: string
      jsonPath: .status.selectedNodes
    - name: Deviating
      type: string
      jsonPath: .status.deviatingNodes
    - name: Names
      type: string
      jsonPath: .status.deviatingNodeNames
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: What the hardware of the selected Nodes must be.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            type: object
            properties:
              nodeSelector:
                description: The Nodes that it applies to. Without it, all.
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                        values:
                          type: array
                          items:
                            type: string
              expect:
                description: A Node must meet all of these.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: Names the expectation in messages.
                      type: string
                    feature:
                      description: The feature to test, as <domain>.<feature>.
                      type: string
                    matchExpressions:
                      description: Tests by element; all must hold.
                      type: object
                      additionalProperties:
                        type: object
                        properties:
                          op:
                            description: The test to apply.
                            enum:
                            - In
                            - NotIn
                            - InRegexp
                            - Exists
                            - DoesNotExist
                            - Gt
                            - Ge
                            - Lt
                            - Le
                            - GtLt
                            - GeLe
                            - IsTrue
                            - IsFalse
                            type: string
                          value:
                            description: The operands; their number depends on op.
                            type: array
                            items:
                              type: string
                          type:
                            description: '"version" makes a comparison read versions instead of integers.'
                            type: string
                        required:
                        - op
                    count:
                      description: How many instances must match, exactly. Without it, one or more.
                      type: integer
                  required:
                  - feature
                  - name
              taint:
                description: A taint for the Nodes that deviate, if taints are enabled.
                type: object
                properties:
                  key:
                    description: A qualified name with a namespace.
                    type: string
                  value:
                    type: string
                  effect:
                    description: NoSchedule, PreferNoSchedule or NoExecute.
                    type: string
                  timeAdded:
                    format: date-time
                    type: string
                required:
                - effect
                - key
              settleTime:
                description: How long after a boot drivers and plugins may be missing.
                pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                maxLength: 100
                type: string
              holdStartupTaints:
                description: Whether a new Node keeps its startup taints until it is met.
                type: boolean
              maxTainted:
                description: 'How many of the selected Nodes may have the taint: a number, or a percentage. It is at least 1.'
                anyOf:
                - type: integer
                - type: string
                pattern: ^(100%|[0-9]{1,2}%|[0-9]{1,9})$
                x-kubernetes-int-or-string: true
              for:
                description: How long a deviation must last before the taint comes.
                pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                maxLength: 100
                type: string
              keepFor:
                description: How long the taint outlasts the deviation.
                pattern: ^(0|(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+)$
                maxLength: 100
                type: string
            required:
            - expect
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
              conditions:
                description: Ready is false while the baseline is invalid.
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    lastTransitionTime:
                      format: date-time
                      type: string
                  required:
                  - status
                  - type
              selectedNodes:
                description: How many Nodes the selector matches.
                type: integer
              deviatingNodes:
                description: How many of them do not meet the baseline.
                type: integer
              unknownNodes:
                description: For how many of them the features are not known.
                type: integer
              deviatingNodeNames:
                description: The first 20 names of those that deviate.
                type: array
                items:
                  type: string
        required:
        - spec
