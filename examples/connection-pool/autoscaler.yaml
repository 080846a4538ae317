apiVersion: autoscaling.bellows.dev/v1alpha1
kind: Autoscaler
metadata:
  name: orders
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: orders}
  minReplicas: 2
  maxReplicas: 20
  syncPeriod: 1s
  metrics:
  - type: Pods
    pods:
      metric: {name: go_sql_in_use_connections}
      target: {type: AverageValue, averageValue: "100"}
    from:
      scrape: {port: metrics}
  scaleDownOrder: LeastBusyFirst
  # Short, for the example's sake. Keep the default of 300 in production.
  behavior:
    scaleDown: {stabilizationWindowSeconds: 10}
