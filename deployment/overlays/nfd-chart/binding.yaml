apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: pynfd-additions
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: pynfd-additions}
# The accounts of the master and of the uninstall hook, as NVIDIA's gpu-operator names them.
subjects:
  - {kind: ServiceAccount, namespace: gpu-operator, name: node-feature-discovery}
  - {kind: ServiceAccount, namespace: gpu-operator, name: gpu-operator-node-feature-discovery-prune}
