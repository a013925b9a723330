apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nfd-topology-updater
  labels: {app: nfd}
spec:
  selector:
    matchLabels: {app: nfd-topology-updater}
  template:
    metadata:
      labels: {app: nfd-topology-updater}
    spec:
      serviceAccountName: nfd-topology-updater
      dnsPolicy: ClusterFirstWithHostNet
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nfd-topology-updater
          image: localhost/pynfd:v0.2.0
          imagePullPolicy: IfNotPresent
          command: [nfd-topology-updater]
          args:
            - -podresources-socket=/host-var/lib/kubelet/pod-resources/kubelet.sock
            - -sleep-interval=3s
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            - {name: NODE_ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            initialDelaySeconds: 5
            failureThreshold: 10
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsUser: 0
          volumeMounts:
            - {name: host-sys, mountPath: /host-sys, readOnly: true}
            - {name: kubelet-state-files, mountPath: /host-var/lib/kubelet, readOnly: true}
            - {name: nfd-topology-updater-conf, mountPath: /etc/kubernetes/node-feature-discovery, readOnly: true}
      volumes:
        - {name: host-sys, hostPath: {path: /sys}}
        - {name: kubelet-state-files, hostPath: {path: /var/lib/kubelet}}
        - {name: nfd-topology-updater-conf, configMap: {name: nfd-topology-updater-conf}}
