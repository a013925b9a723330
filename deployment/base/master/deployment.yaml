apiVersion: apps/v1
kind: Deployment
metadata:
  name: nfd-master
  labels: {app: nfd}
spec:
  replicas: 1
  selector:
    matchLabels: {app: nfd-master}
  template:
    metadata:
      labels: {app: nfd-master}
    spec:
      serviceAccountName: nfd-master
      enableServiceLinks: false
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Equal, value: "", effect: NoSchedule}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 1
              preference:
                matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: In, values: [""]}
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nfd-master
          image: localhost/pynfd:v0.2.0
          imagePullPolicy: IfNotPresent
          command: [nfd-master]
          args: []
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            failureThreshold: 10
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
          volumeMounts:
            - {name: nfd-master-conf, mountPath: /etc/kubernetes/node-feature-discovery, readOnly: true}
      volumes:
        - {name: nfd-master-conf, configMap: {name: nfd-master-conf}}
