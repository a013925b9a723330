apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - account.yaml
  - daemonset.yaml
configMapGenerator:
  - name: nfd-topology-updater-conf
    files: [nfd-topology-updater.conf]
