apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: node-feature-discovery
resources:
  - ../../base/namespace
  - ../../base/nfd-crds
  - ../../base/topology-crd
  - ../../base/master
  - ../../base/worker
  - ../../base/topology-updater
  - ../../base/gc
  - ../../base/reader
