# The image name stands for test/sandbox/webapp, which the sandbox's node runs.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: webapp
        args: [--cpu-per-request=0]
        env:
        - name: POD_IP
          valueFrom: {fieldRef: {fieldPath: status.podIPs}}
        ports:
        - {name: http, containerPort: 8080}
        - {name: echo, containerPort: 7000}
        readinessProbe:
          httpGet: {path: /healthz, port: http}
        # Keeps the last pod serving while its endpoint is withdrawn.
        lifecycle:
          preStop: {sleep: {seconds: 5}}
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ipFamilyPolicy: PreferDualStack
  ports:
  - {name: http, port: 80, targetPort: http}
  - {name: echo, port: 7000, targetPort: echo}
---
apiVersion: autoscaling.bellows.dev/v1alpha1
kind: Autoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 0
  maxReplicas: 10
  syncPeriod: 5s
  metrics:
  - type: Pods
    pods:
      metric: {name: requests_total}
      target: {type: AverageValue, averageValue: "500"}
    from:
      scrape: {port: http}
  activation:
    service: web
    metric: requests_total
    idleAfter: 10m
    http:
    - port: http
      healthCheckPaths: [/healthz]
