# The chart values that the cookbook's recipes need. "make playground" installs with them.
featureGates: {NodeFeatureGroupAPI: true}
master:
  enableTaints: true
  config:
    # The chart makes the worker and the master tolerate these.
    startupTaints: [startup-taint.cluster-autoscaler.kubernetes.io/nfd]
