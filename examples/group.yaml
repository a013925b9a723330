# The master lists the members in status.nodes. It needs the feature gate NodeFeatureGroupAPI.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureGroup
metadata:
  name: rdma
  namespace: node-feature-discovery
spec:
  featureGroupRules:
    - name: has the RDMA modules loaded
      matchFeatures:
        - feature: kernel.loadedmodule
          matchExpressions:
            ib_uverbs: {op: Exists}
            rdma_ucm: {op: Exists}
