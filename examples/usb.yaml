# A Coral USB accelerator. It has one pair of ids before its firmware is loaded, and another afterwards.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: usb
spec:
  rules:
    - name: coral
      labels:
        example.com/coral: "true"
      matchAny:
        - matchFeatures:
            - feature: usb.device
              matchExpressions:
                vendor: {op: In, value: ["1a6e"]}
                device: {op: In, value: ["089a"]}
        - matchFeatures:
            - feature: usb.device
              matchExpressions:
                vendor: {op: In, value: ["18d1"]}
                device: {op: In, value: ["9302"]}
