# The master lists the members in status.nodes. It needs the feature gate NodeFeatureGroupAPI.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureGroup
metadata:
  name: confidential
  namespace: node-feature-discovery
spec:
  featureGroupRules:
    - name: can run confidential virtual machines
      matchAny:
        - matchFeatures:
            - feature: cpu.security
              matchExpressions:
                tdx.enabled: {op: IsTrue}
        - matchFeatures:
            - feature: cpu.security
              matchExpressions:
                sev.snp.enabled: {op: IsTrue}
