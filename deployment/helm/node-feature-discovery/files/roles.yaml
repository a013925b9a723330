# The rights of Node Feature Discovery v0.19.0, so that its image can take the place of ours, and some more.
master:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [get, list, patch, update]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures, nodefeaturerules, nodefeaturegroups], verbs: [get, list, watch]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturegroups/status], verbs: [patch, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nfd-master.nfd.kubernetes.io], verbs: [get, update]}
  # Beyond NFD's: to correct drift on a Node at once, to record Events, to write the status of rules, and for baselines.
  - {apiGroups: [""], resources: [nodes], verbs: [watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturerules/status], verbs: [patch]}
  - {apiGroups: [pynfd.dev], resources: [nodebaselines], verbs: [get, list, watch]}
  - {apiGroups: [pynfd.dev], resources: [nodebaselines/status], verbs: [patch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch]}
  # To see which labels, resources and taints a workload depends on.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
worker:
  # Changing an object's owners takes `delete` under OwnerReferencesPermissionEnforcement.
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [create, get, update, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
worker-node-owner:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
topology-updater:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  - {apiGroups: [""], resources: [namespaces, nodes/configz], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch]}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [create, get, update]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
gc:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [list, delete]}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [list, delete]}
prune:
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [get, list, patch, update]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
