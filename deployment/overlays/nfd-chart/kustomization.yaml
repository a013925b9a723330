# What pynfd's image lacks under NFD's chart: the CRDs, and the master's further rights (docs/start/switching.md).
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base/nfd-crds
  - role.yaml
  - binding.yaml
