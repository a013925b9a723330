apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../worker-account
  - daemonset.yaml
  - policy.yaml
configMapGenerator:
  - name: nfd-worker-conf
    files: [nfd-worker.conf]
