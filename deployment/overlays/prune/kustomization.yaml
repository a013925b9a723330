# Takes the labels, annotations, resources and taints off the Nodes, after the master is deleted.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: node-feature-discovery
resources:
  - ../../base/namespace
  - ../../base/master
  - ../../base/worker-account
patches:
  - path: job.yaml
    target: {kind: Deployment, name: nfd-master}
    options: {allowKindChange: true}
