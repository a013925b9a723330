# Chart values for a fleet in production.
master:
  replicaCount: 2
  podDisruptionBudget: {enable: true}
  config:
    safety:
      # Within an hour, a label may leave at most 5 % of the Nodes that have it. More needs "nfd holds approve".
      removalBudget: 5%
      removalWindow: 1h
