version: v1alpha1
compatibilities:
  - description: What the image needs
    tag: base
    weight: 10
    rules:
      - name: kernel
        matchFeatures:
          - feature: kernel.version
            matchExpressions:
              major: {op: In, value: ["5", "6"]}
        matchAny:
          - matchFeatures:
              - feature: kernel.loadedmodule
                matchName: {op: InRegexp, value: ["^vfio"]}
          - matchFeatures:
              - feature: kernel.config
                matchExpressions:
                  UIO: {op: Exists}
  - description: What makes it faster
    tag: fast
    rules:
      - name: real time
        matchFeatures:
          - feature: kernel.config
            matchExpressions:
              PREEMPT_RT: {op: Exists}
