# The chart values that the cookbook's recipes need. "make playground" installs with them.
featureGates: {NodeFeatureGroupAPI: true}
master:
  enableTaints: true
  config:
    # The chart makes the worker and the master tolerate these.
    startupTaints: [example.com/undiscovered]
worker:
  # Without these, the worker's next pod would stay off a node that it helped to taint.
  tolerations:
    - {key: example.com/dedicated, operator: Exists}
    - {key: example.com/off-baseline, operator: Exists}
