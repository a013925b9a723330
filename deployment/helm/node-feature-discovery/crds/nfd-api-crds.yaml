# Written by `python -m deployment.generate`. Do not edit.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeatures.nfd.k8s-sigs.io
spec:
  group: nfd.k8s-sigs.io
  names:
    kind: NodeFeature
    listKind: NodeFeatureList
    plural: nodefeatures
    singular: nodefeature
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Node
      type: string
      jsonPath: .metadata.labels.nfd\.node\.kubernetes\.io/node-name
    - name: CPU
      type: string
      jsonPath: .spec.features.attributes.cpu\.model.elements.vendor_id
    - name: Kernel
      type: string
      jsonPath: .spec.features.attributes.kernel\.version.elements.full
    - name: OS
      type: string
      jsonPath: .spec.features.attributes.system\.osrelease.elements.ID
    - name: Worker
      type: string
      jsonPath: .metadata.annotations.nfd\.node\.kubernetes\.io/worker\.version
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Features of the node that the label nfd.node.kubernetes.io/node-name names.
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
              features:
                description: The input of rules.
                type: object
                properties:
                  flags:
                    description: Flag features, by <domain>.<feature>.
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        elements:
                          description: Names without values.
                          x-kubernetes-map-type: atomic
                          type: object
                          additionalProperties:
                            type: object
                      required:
                      - elements
                  attributes:
                    description: Attribute features, by <domain>.<feature>.
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        elements:
                          description: Names with values.
                          x-kubernetes-map-type: atomic
                          type: object
                          additionalProperties:
                            type: string
                      required:
                      - elements
                  instances:
                    description: Instance features, by <domain>.<feature>.
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        elements:
                          description: Things of one kind, such as devices.
                          type: array
                          items:
                            type: object
                            properties:
                              attributes:
                                type: object
                                additionalProperties:
                                  type: string
                            required:
                            - attributes
                      required:
                      - elements
              labels:
                description: Labels requested for the node.
                type: object
                additionalProperties:
                  type: string
        required:
        - spec
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeaturerules.nfd.k8s-sigs.io
spec:
  group: nfd.k8s-sigs.io
  names:
    kind: NodeFeatureRule
    listKind: NodeFeatureRuleList
    plural: nodefeaturerules
    singular: nodefeaturerule
    shortNames:
    - nfr
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Matched
      type: integer
      jsonPath: .status.matchedNodes
    - name: First rule
      type: string
      jsonPath: .spec.rules[0].name
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: Rules that turn features into labels, annotations, taints and extended resources.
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
              rules:
                description: Evaluated in order.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: Names the rule in logs and explanations.
                      type: string
                    vars:
                      description: Values that later rules find in the feature rule.matched.
                      type: object
                      additionalProperties:
                        type: string
                    varsTemplate:
                      description: A Go template that prints further vars, as key=value lines.
                      type: string
                    matchFeatures:
                      description: Terms that must all match.
                      type: array
                      items:
                        type: object
                        properties:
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
                          matchName:
                            description: A test that the name of some element must pass.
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
                        required:
                        - feature
                    matchAny:
                      description: Alternatives, of which one must match.
                      type: array
                      items:
                        type: object
                        properties:
                          matchFeatures:
                            description: Terms that must all match.
                            type: array
                            items:
                              type: object
                              properties:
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
                                matchName:
                                  description: A test that the name of some element must pass.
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
                              required:
                              - feature
                        required:
                        - matchFeatures
                    labels:
                      description: Labels for matching nodes; a value may be @<feature>.<element>.
                      type: object
                      additionalProperties:
                        type: string
                    labelsTemplate:
                      description: A Go template that prints further labels, as key=value lines.
                      type: string
                    annotations:
                      description: Annotations for matching nodes.
                      type: object
                      additionalProperties:
                        type: string
                    taints:
                      description: Taints for matching nodes, if the master has them enabled.
                      type: array
                      items:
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
                    extendedResources:
                      description: Quantities, or @<feature>.<element>, by resource.
                      type: object
                      additionalProperties:
                        type: string
                  required:
                  - name
            required:
            - rules
          status:
            type: object
            properties:
              observedGeneration:
                description: The generation of the spec that this status describes.
                type: integer
              matchedNodes:
                description: The Nodes on which at least one of the rules matches.
                type: integer
              conditions:
                description: 'Ready: is the spec in effect? Degraded: has it errors?'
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
              rules:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    matchedNodes:
                      description: The Nodes on which the rule matches.
                      type: integer
                    failedNodes:
                      description: The Nodes on which its evaluation fails.
                      type: integer
                    message:
                      description: What is wrong with the rule; empty if nothing is.
                      type: string
        required:
        - spec
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeaturegroups.nfd.k8s-sigs.io
spec:
  group: nfd.k8s-sigs.io
  names:
    kind: NodeFeatureGroup
    listKind: NodeFeatureGroupList
    plural: nodefeaturegroups
    singular: nodefeaturegroup
    shortNames:
    - nfg
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: First rule
      type: string
      jsonPath: .spec.featureGroupRules[0].name
    - name: First member
      type: string
      jsonPath: .status.nodes[0].name
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    subresources:
      status: {}
    schema:
      openAPIV3Schema:
        description: The nodes that have certain features.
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
              featureGroupRules:
                description: A node that matches any is a member.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: Names the rule in logs and explanations.
                      type: string
                    vars:
                      description: Values that later rules find in the feature rule.matched.
                      type: object
                      additionalProperties:
                        type: string
                    varsTemplate:
                      description: A Go template that prints further vars, as key=value lines.
                      type: string
                    matchFeatures:
                      description: Terms that must all match.
                      type: array
                      items:
                        type: object
                        properties:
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
                          matchName:
                            description: A test that the name of some element must pass.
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
                        required:
                        - feature
                    matchAny:
                      description: Alternatives, of which one must match.
                      type: array
                      items:
                        type: object
                        properties:
                          matchFeatures:
                            description: Terms that must all match.
                            type: array
                            items:
                              type: object
                              properties:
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
                                matchName:
                                  description: A test that the name of some element must pass.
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
                              required:
                              - feature
                        required:
                        - matchFeatures
                  required:
                  - name
            required:
            - featureGroupRules
          status:
            type: object
            properties:
              nodes:
                description: The members, by name.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - name
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                  required:
                  - name
        required:
        - spec
