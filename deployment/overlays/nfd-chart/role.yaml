# Written by `python -m deployment.generate`. Do not edit.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: pynfd-additions
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
- apiGroups:
  - nfd.k8s-sigs.io
  resources:
  - nodefeaturerules/status
  verbs:
  - patch
- apiGroups:
  - pynfd.dev
  resources:
  - nodebaselines
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - pynfd.dev
  resources:
  - nodebaselines/status
  verbs:
  - patch
- apiGroups:
  - resource.k8s.io
  resources:
  - resourceslices
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
- apiGroups:
  - apps
  resources:
  - daemonsets
  verbs:
  - list
