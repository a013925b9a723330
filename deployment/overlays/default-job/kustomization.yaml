# The worker runs once on each node. Replace NUM_NODES in the output (docs/start/install.md).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: node-feature-discovery
resources:
  - ../../base/namespace
  - ../../base/nfd-crds
  - ../../base/master
  - ../../base/worker
  - ../../base/reader
patches:
  - path: job.yaml
    target: {kind: DaemonSet, name: nfd-worker}
    options: {allowKindChange: true}
