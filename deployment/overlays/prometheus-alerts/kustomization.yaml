# As `prometheus`, for all four daemons and with alert rules.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: node-feature-discovery
resources:
  - ../prometheus
  - alerts.yaml
patches:
  - target: {kind: PodMonitor}
    patch: |-
      - {op: add, path: /spec/selector/matchExpressions/0/values/-, value: nfd-gc}
      - {op: add, path: /spec/selector/matchExpressions/0/values/-, value: nfd-topology-updater}
