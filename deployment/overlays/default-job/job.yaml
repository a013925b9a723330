# Turns the worker's DaemonSet into a Job. The Node owns the NodeFeature, which has to outlive the pod.
- {op: replace, path: /apiVersion, value: batch/v1}
- {op: replace, path: /kind, value: Job}
- {op: remove, path: /spec/selector}
- {op: add, path: /spec/completions, value: NUM_NODES}
- {op: add, path: /spec/parallelism, value: NUM_NODES}
- {op: add, path: /spec/ttlSecondsAfterFinished, value: 3600}
- {op: add, path: /spec/template/spec/restartPolicy, value: Never}
- {op: remove, path: /spec/template/spec/containers/0/livenessProbe}
- {op: remove, path: /spec/template/spec/containers/0/readinessProbe}
- {op: remove, path: /spec/template/spec/containers/0/ports}
- {op: remove, path: /spec/template/spec/containers/0/resources}
- {op: add, path: /spec/template/spec/containers/0/args, value: [-oneshot, -owner-refs=node]}
- op: add
  path: /spec/template/spec/affinity
  value:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - topologyKey: kubernetes.io/hostname
          labelSelector:
            matchExpressions:
              - {key: app, operator: In, values: [nfd-worker]}
