# The quick start's pod. It waits until a Node has the label.
apiVersion: v1
kind: Pod
metadata:
  name: inference
spec:
  nodeSelector:
    example.com/l4: "true"
  containers:
    - name: app
      image: busybox:1.37
      command: [sleep, infinity]
