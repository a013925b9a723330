# As `default`, with a file of rules for the worker's `custom` source.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: node-feature-discovery
resources:
  - ../../default
configMapGenerator:
  - name: custom-source-extra-rules-1
    files: [custom.conf]
    options: {disableNameSuffixHash: true}
patches:
  - path: mount.yaml
