# Lets rules and baselines set taints, and the worker onto the nodes that have them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: worker.yaml
  - target: {kind: Deployment, name: nfd-master}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: -enable-taints}
