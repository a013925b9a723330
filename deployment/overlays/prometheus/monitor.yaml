apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: nfd-metrics
  labels: {app: nfd}
spec:
  podMetricsEndpoints:
    - {port: http, path: /metrics, scheme: http, honorLabels: true, interval: 10s}
  namespaceSelector:
    matchNames: [node-feature-discovery]
  selector:
    matchExpressions:
      - {key: app, operator: In, values: [nfd-master, nfd-worker]}
