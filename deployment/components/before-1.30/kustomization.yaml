# For Kubernetes before 1.30, which has no ValidatingAdmissionPolicy.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {group: admissionregistration.k8s.io, name: nfd-worker-own-node}
    patch: |-
      $patch: delete
      kind: Any
      metadata: {name: any}
