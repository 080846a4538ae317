# These values change each of the release's defaults, except those that would switch a part of the chart off.
image: {pullPolicy: Always}
imagePullSecrets: [{name: registry}]
watchNamespace: shop
hpa: {mode: manage, strategy: Guarded}
adoption: {enabled: true}
metricsAPIs: {custom: false}
kubelets: {enabled: true, ca: a certificate}
scrape: {hostNetwork: true}
prometheus:
  servers:
  - name: main
    url: http://prometheus.monitoring:9090
    namespaces: [shop]
    tenant: shop
    http: {authorization: {credentials_file: ../secrets/prometheus/token}}
  secrets: [prometheus]
rbac: {customKinds: false, rankPods: true}
extraArgs: [--horizontal-pod-autoscaler-sync-period=5s]
logLevel: debug
replicas: 3
resources: {limits: {memory: 1Gi}}
priorityClassName: high
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
podAnnotations: {team: platform}
podLabels: {tier: control}
watchdog: {staleAfter: 2m, replicas: 2, resources: {limits: {memory: 128Mi}}}
activation:
  namespaces: [shop]
  routingDelay: 30s
  replicas: 3
  extraArgs: [--linger=1m]
  resources: {limits: {memory: 2Gi}}
serviceMonitor: {enabled: true, interval: 10s, labels: {release: main}}
prometheusRule: {enabled: true, labels: {release: main}}
dashboard: {enabled: true, labels: {folder: platform}}
