apiVersion: v1
kind: ServiceAccount
metadata:
  name: nfd-gc
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nfd-gc
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [list, delete]}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [list, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nfd-gc
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nfd-gc}
subjects:
  - {kind: ServiceAccount, name: nfd-gc}
