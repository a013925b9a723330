# Every key of Node Feature Discovery v0.19.0's chart has the same meaning here. Keys that several components share
# are explained under `master`.

image:
  # No image is published: build one and name it here (docs/start/install.md).
  repository: localhost/pynfd
  # null means the chart's appVersion.
  tag: null
  pullPolicy: IfNotPresent
# Lists of {name: SECRET}. The global one counts only if the other is empty.
imagePullSecrets: []
global:
  imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""
namespaceOverride: ""

# For master and worker, such as {NodeFeatureGroupAPI: true}.
featureGates: {}
priorityClassName: ""
# Pods restart when their ConfigMap changes. If true, only when their `config` value does.
checksumValuesOnly: false
# After `helm uninstall`, a Job takes the labels, annotations, resources and taints off the Nodes, except those that
# a workload uses. "force" takes those too, and deletes the workers' NodeFeatures with their history. It needs a master.
postDeleteCleanup: true

prometheus:
  # A PodMonitor for the Prometheus operator.
  enable: false
  # With it, a PrometheusRule that holds files/alerts.yaml.
  alerts: true
  scrapeInterval: 10s
  labels: {}

master:
  enable: true
  # The content of nfd-master.conf. The master and the worker tolerate the keys that it lists as startupTaints.
  config: null
  # More than one elect a leader.
  replicaCount: 1
  # Set it to run beside another installation.
  instance: null
  extraLabelNs: []
  denyLabelNs: []
  # Unless worker.tolerations is set, the worker then tolerates every taint: see files/worker-placement.yaml.
  enableTaints: false
  resyncPeriod: null
  nfdApiParallelism: null
  deploymentAnnotations: {}
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 4Gi}
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Equal, value: "", effect: NoSchedule}
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 1
          preference:
            matchExpressions:
              - {key: node-role.kubernetes.io/control-plane, operator: In, values: [""]}
  # Probes take initialDelaySeconds, timeoutSeconds, periodSeconds and failureThreshold; readiness also successThreshold.
  startupProbe: {failureThreshold: 30}
  livenessProbe: {}
  readinessProbe: {failureThreshold: 10}
  # The port of /healthz, /readyz and /metrics.
  port: 8080
  extraArgs: []
  extraEnvs: []
  initContainers: []
  revisionHistoryLimit: null
  hostNetwork: false
  hostUsers: null
  dnsPolicy: ClusterFirstWithHostNet
  nodeSelector: {}
  # Of the pod.
  labels: {}
  annotations: {}
  podSecurityContext:
    seccompProfile: {type: RuntimeDefault}
  serviceAccount: {create: true, name: null, annotations: {}}
  rbac: {create: true}
  securityContext:
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    readOnlyRootFilesystem: true
    runAsNonRoot: true
  # Takes any field of a PodDisruptionBudget's spec; maxUnavailable replaces minAvailable.
  podDisruptionBudget: {enable: false, minAvailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow}
  networkPolicy:
    enabled: false
    egress: &egress
      - &apiServerAndDns
        ports:
          - {protocol: TCP, port: 80}
          - {protocol: TCP, port: 443}
          - {protocol: TCP, port: 53}
          - {protocol: UDP, port: 53}
          - {protocol: TCP, port: 6443}
    ingress: &ingress
      - ports:
          - {protocol: TCP, port: http}

worker:
  enable: true
  # The content of nfd-worker.conf.
  config: null
  # The owners of a node's NodeFeature, which goes when they all have: any of pod, ds and node.
  # null means core.ownerRefs of the config, or else all three, so that the history lasts as long as the Node.
  # node needs `get` on Nodes, so with rbac.create: false it has to be asked for.
  ownerRefs: null
  # An admission policy that lets each worker write only its own node's NodeFeature.
  # null means on from Kubernetes 1.30, unless nfd-gc shares the worker's service account.
  restrictToOwnNode: null
  lldp:
    # Learn each node's switches. The worker then runs as root with NET_RAW in the host's network, where it listens
    # on port 18473 in place of 8080.
    enable: false
  # Sets core.shareFeatures. Read docs/guides/sharing.md first: the order of switching it on and off matters.
  shareFeatures: false
  # For kernels whose configuration is only in /usr/src. The pod cannot start on a read-only system that lacks it.
  mountUsrSrc: false
  # Overrides the one above.
  priorityClassName: null
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  daemonsetAnnotations: {}
  resources:
    requests: {cpu: 5m, memory: 64Mi}
    limits: {memory: 512Mi}
  tolerations: []
  affinity: {}
  livenessProbe: {initialDelaySeconds: 10}
  readinessProbe: {initialDelaySeconds: 5, failureThreshold: 10}
  port: 8080
  extraArgs: []
  extraEnvs: []
  initContainers: []
  revisionHistoryLimit: null
  hostNetwork: false
  hostUsers: null
  dnsPolicy: ClusterFirstWithHostNet
  nodeSelector: {}
  labels: {}
  annotations: {}
  podSecurityContext:
    seccompProfile: {type: RuntimeDefault}
  serviceAccount: {create: true, name: null, annotations: {}}
  rbac: {create: true}
  securityContext:
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    readOnlyRootFilesystem: true
    runAsNonRoot: true
  networkPolicy:
    enabled: false
    egress: *egress
    ingress: *ingress

topologyUpdater:
  enable: false
  # Install the NodeResourceTopology CRD. Helm deletes it, and all its objects, with the release.
  createCRDs: false
  # The content of nfd-topology-updater.conf.
  config: null
  updateInterval: 60s
  watchNamespace: "*"
  podSetFingerprint: true
  # Or with-exclusive-resources, with which a Pending pod does not stall the scheduler's cache (docs/guides/deployer.md).
  podSetFingerprintMethod: all
  # A file on the host to read the kubelet's settings from. null asks the kubelet, and failing that reads
  # config.yaml in kubeletStateDir.
  kubeletConfigPath: null
  # Has the kubelet's certificate, and is watched, so that a new pod shows at once. "" leaves only the timer.
  kubeletStateDir: /var/lib/kubelet
  # null means /var/lib/kubelet/pod-resources/kubelet.sock.
  kubeletPodResourcesSockPath: null
  daemonsetAnnotations: {}
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 256Mi}
  tolerations: []
  affinity: {}
  livenessProbe: {initialDelaySeconds: 10}
  readinessProbe: {initialDelaySeconds: 5, failureThreshold: 10}
  port: 8080
  extraArgs: []
  extraEnvs: []
  initContainers: []
  revisionHistoryLimit: null
  hostNetwork: false
  hostUsers: null
  dnsPolicy: ClusterFirstWithHostNet
  nodeSelector: {}
  labels: {}
  annotations: {}
  podSecurityContext:
    seccompProfile: {type: RuntimeDefault}
  serviceAccount: {create: true, name: null, annotations: {}}
  rbac: {create: true}
  securityContext:
    allowPrivilegeEscalation: false
    capabilities: {drop: [ALL]}
    readOnlyRootFilesystem: true
    runAsUser: 0
  networkPolicy:
    enabled: false
    egress:
      - *apiServerAndDns
      - ports:
          - {protocol: TCP, port: 10250}
    ingress: *ingress

gc:
  enable: true
  replicaCount: 1
  interval: 1h
  deploymentAnnotations: {}
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 1Gi}
  tolerations: []
  affinity: {}
  livenessProbe: {initialDelaySeconds: 10}
  readinessProbe: {initialDelaySeconds: 5}
  port: 8080
  extraArgs: []
  extraEnvs: []
  initContainers: []
  revisionHistoryLimit: null
  hostNetwork: false
  hostUsers: null
  dnsPolicy: ClusterFirstWithHostNet
  nodeSelector: {}
  labels: {}
  annotations: {}
  podSecurityContext:
    seccompProfile: {type: RuntimeDefault}
  serviceAccount: {create: true, name: null, annotations: {}}
  rbac: {create: true}
  podDisruptionBudget: {enable: false, minAvailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow}
  networkPolicy:
    enabled: false
    egress: *egress
    ingress: *ingress
