# As `prune`, but it also takes the keys that workloads use, and deletes the workers' NodeFeatures.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../prune
patches:
  - target: {kind: Job}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: -force}
  - target: {kind: ClusterRole, name: nfd-master}
    patch: |-
      - {op: add, path: /rules/-, value: {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [delete]}}
