apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: nfd-worker
  labels: {app: nfd}
spec:
  selector:
    matchLabels: {app: nfd-worker}
  template:
    metadata:
      labels: {app: nfd-worker}
    spec:
      serviceAccountName: nfd-worker
      dnsPolicy: ClusterFirstWithHostNet
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nfd-worker
          image: localhost/pynfd:v0.2.0
          imagePullPolicy: IfNotPresent
          command: [nfd-worker]
          args: []
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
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
            requests: {cpu: 5m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
          volumeMounts:
            - {name: host-boot, mountPath: /host-boot, readOnly: true}
            - {name: host-os-release, mountPath: /host-etc/os-release, readOnly: true}
            - {name: host-sys, mountPath: /host-sys, readOnly: true}
            - {name: host-usr-lib, mountPath: /host-usr/lib, readOnly: true}
            - {name: host-lib, mountPath: /host-lib, readOnly: true}
            - {name: host-proc-swaps, mountPath: /host-proc/swaps, readOnly: true}
            - {name: features-d, mountPath: /etc/kubernetes/node-feature-discovery/features.d/, readOnly: true}
            - {name: nfd-worker-conf, mountPath: /etc/kubernetes/node-feature-discovery, readOnly: true}
      volumes:
        - {name: host-boot, hostPath: {path: /boot}}
        - {name: host-os-release, hostPath: {path: /etc/os-release}}
        - {name: host-sys, hostPath: {path: /sys}}
        - {name: host-usr-lib, hostPath: {path: /usr/lib}}
        - {name: host-lib, hostPath: {path: /lib}}
        - {name: host-proc-swaps, hostPath: {path: /proc/swaps}}
        - {name: features-d, hostPath: {path: /etc/kubernetes/node-feature-discovery/features.d/}}
        - {name: nfd-worker-conf, configMap: {name: nfd-worker-conf}}
