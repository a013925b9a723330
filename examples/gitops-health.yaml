# Health checks for NodeFeatureRules. Neither has been run against its program.
# For Argo CD, add this to the data of the ConfigMap argocd-cm.
resource.customizations.health.nfd.k8s-sigs.io_NodeFeatureRule: |
  if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
    return {status = "Progressing"}
  end
  local ready = obj.status.conditions[1]
  return {status = ready.status == "True" and "Healthy" or "Degraded", message = ready.message}
---
# For Flux, add this to the spec of the Kustomization.
healthCheckExprs:
  - apiVersion: nfd.k8s-sigs.io/v1alpha1
    kind: NodeFeatureRule
    current: status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    failed: status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
