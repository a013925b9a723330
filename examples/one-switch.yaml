# A job whose pods all run on nodes that are cabled to the same switch.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  parallelism: 4
  completions: 4
  template:
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: feature.node.kubernetes.io/network-switch
              labelSelector:
                matchLabels: {job-name: train}
      restartPolicy: Never
      terminationGracePeriodSeconds: 0
      containers:
        - name: app
          image: busybox:1.37
          command: [sleep, "600"]
          resources:
            requests: {cpu: "6"}
