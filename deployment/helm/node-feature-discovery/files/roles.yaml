# What Node Feature Discovery v0.19.0 grants its master, and what ours may do beyond that.
master:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [get, list, patch, update]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures, nodefeaturerules, nodefeaturegroups], verbs: [get, list, watch]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturegroups/status], verbs: [patch, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nfd-master.nfd.kubernetes.io], verbs: [get, update]}
master-additions:
  # To correct drift on a Node at once, to record Events, to write the status of rules, and for baselines.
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
  # Its token lies on every node, so it has nothing that the updater does not use.
  - {apiGroups: [""], resources: [namespaces, nodes/configz], verbs: [get]}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [create, get, update]}
gc:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [list, delete]}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [list, delete]}
prune:
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [get, list, patch, update]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
prune-force:
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [list, delete]}
# For people and pipelines that run the nfd command. The daemons' own ConfigMaps are added by name.
reader:
  - {apiGroups: [""], resources: [nodes, namespaces, pods, events], verbs: [get, list]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get, list]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures, nodefeaturerules, nodefeaturegroups], verbs: [get, list, watch]}
  - {apiGroups: [pynfd.dev], resources: [nodebaselines], verbs: [get, list, watch]}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [get, list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [get, list]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [scheduler-config], verbs: [get]}
  # For nfd doctor: the CRDs, the master's rights, and the templates of autoscalers.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [karpenter.sh], resources: [nodepools, nodeoverlays], verbs: [get, list]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments], verbs: [get, list]}
