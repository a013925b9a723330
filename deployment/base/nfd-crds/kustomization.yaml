apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - nfd-api-crds.yaml
  - baseline-crd.yaml
