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
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  - {apiGroups: [""], resources: [namespaces, nodes/configz], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [create, get, update]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nfd-topology-updater
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nfd-topology-updater}
subjects:
  - {kind: ServiceAccount, name: nfd-topology-updater}
