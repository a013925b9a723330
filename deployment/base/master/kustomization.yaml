apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - account.yaml
  - deployment.yaml
configMapGenerator:
  - name: nfd-master-conf
    files: [nfd-master.conf]
