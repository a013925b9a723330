# Stands for a GPU driver. It runs on each node that has the label of gpu.yaml, and is deleted where that label goes.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: driver
spec:
  selector:
    matchLabels: {app: driver}
  template:
    metadata:
      labels: {app: driver}
    spec:
      nodeSelector:
        example.com/gpu: "true"
      terminationGracePeriodSeconds: 0 # The playground has no kubelet to confirm that a pod has stopped.
      containers:
        - name: driver
          image: registry.k8s.io/pause:3.10
