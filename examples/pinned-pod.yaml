# A pod that the kubelet pins to one NUMA zone: it is Guaranteed (requests equal limits), and asks for whole CPUs.
#
#   nfd topology fit -f examples/pinned-pod.yaml
apiVersion: v1
kind: Pod
metadata:
  name: pinned
spec:
  # The scheduler that has the NodeResourceTopologyMatch plugin; "nfd deployer" installs it under this name.
  schedulerName: topology-aware-scheduler
  containers:
    - name: app
      image: busybox:1.37
      command: [sh, -c, "grep _allowed_list /proc/self/status; sleep infinity"]
      resources:
        limits:
          cpu: "2"
          memory: 256Mi
