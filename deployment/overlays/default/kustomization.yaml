apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: node-feature-discovery
resources:
  - ../../base/namespace
  - ../../base/nfd-crds
  - ../../base/master
  - ../../base/worker
  - ../../base/gc
  - ../../base/reader
