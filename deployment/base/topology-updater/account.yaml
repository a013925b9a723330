apiVersion: v1
kind: ServiceAccount
metadata:
  name: nfd-topology-updater
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nfd-topology-updater
rules:
  - {apiGroups: [""], resources: [namespaces, nodes/configz], verbs: [get]}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [create, get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nfd-topology-updater
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nfd-topology-updater}
subjects:
  - {kind: ServiceAccount, name: nfd-topology-updater}
