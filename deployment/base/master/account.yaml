apiVersion: v1
kind: ServiceAccount
metadata:
  name: nfd-master
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nfd-master
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [get, list, patch, update]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures, nodefeaturerules, nodefeaturegroups], verbs: [get, list, watch]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturegroups/status], verbs: [patch, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nfd-master.nfd.kubernetes.io], verbs: [get, update]}
  - {apiGroups: [""], resources: [nodes], verbs: [watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturerules/status], verbs: [patch]}
  - {apiGroups: [pynfd.dev], resources: [nodebaselines], verbs: [get, list, watch]}
  - {apiGroups: [pynfd.dev], resources: [nodebaselines/status], verbs: [patch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nfd-master
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nfd-master}
subjects:
  - {kind: ServiceAccount, name: nfd-master}
