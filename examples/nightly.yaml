# A workload that has no pod for most of the day, and that selects a label of gpu.yaml.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: "0 2 * * *"
  jobTemplate:
    spec:
      template:
        spec:
          nodeSelector:
            example.com/gpu.2330: "true"
          restartPolicy: Never
          containers:
            - name: app
              image: busybox:1.37
