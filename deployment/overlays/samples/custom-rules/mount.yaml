apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nfd-worker
spec:
  template:
    spec:
      containers:
        - name: nfd-worker
          volumeMounts:
            - name: custom-source-extra-rules-1
              mountPath: /etc/kubernetes/node-feature-discovery/custom.d/extra-rules-1
              readOnly: true
      volumes:
        - name: custom-source-extra-rules-1
          configMap: {name: custom-source-extra-rules-1}
