apiVersion: apps/v1
kind: Deployment
metadata:
  name: nfd-gc
  labels: {app: nfd}
spec:
  replicas: 1
  selector:
    matchLabels: {app: nfd-gc}
  template:
    metadata:
      labels: {app: nfd-gc}
    spec:
      serviceAccountName: nfd-gc
      dnsPolicy: ClusterFirstWithHostNet
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nfd-gc
          image: localhost/pynfd:v0.2.0
          imagePullPolicy: IfNotPresent
          command: [nfd-gc]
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
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
