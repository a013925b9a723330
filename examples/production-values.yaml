# Chart values for a fleet in production.
master:
  replicaCount: 2
  podDisruptionBudget: {enable: true}
