apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nfd-worker
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nfd-worker
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nfd-worker}
subjects:
  - {kind: ServiceAccount, name: nfd-worker}
