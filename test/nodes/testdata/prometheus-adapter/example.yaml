prometheus: {url: http://prometheus.shop.svc, port: 9090}
hostAliases: [{hostnames: [prometheus.shop.svc]}]
metricsRelistInterval: 5s
rules:
  default: false
  external:
  - seriesQuery: up
    resources: {namespaced: false}
    metricsQuery: sum(<<.Series>>{<<.LabelMatchers>>})
