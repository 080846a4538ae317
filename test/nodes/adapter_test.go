package nodes

import (
	"os/exec"
	"testing"
)

// Prometheus scrapes itself, so that up is 1. It is a pod because the API server's proxy reaches nothing else.
const prometheusPod = `
apiVersion: v1
kind: ConfigMap
metadata: {name: prometheus}
data:
  prometheus.yml: |
    scrape_configs: [{job_name: self, scrape_interval: 1s, static_configs: [{targets: ["127.0.0.1:9090"]}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: prometheus, labels: {app: prometheus}}
spec:
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
  - name: prometheus
    image: local.test/prometheus:1
    args: [--config.file=/config/prometheus.yml, --storage.tsdb.path=/data]
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
    readinessProbe: {httpGet: {path: /-/ready, port: 9090}, periodSeconds: 1}
    volumeMounts: [{name: config, mountPath: /config}, {name: data, mountPath: /data}]
  volumes: [{name: config, configMap: {name: prometheus}}, {name: data, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata: {name: prometheus}
spec: {selector: {app: prometheus}, ports: [{port: 9090}]}
`

const onUp = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 3
  metrics: [{type: External, external: {metric: {name: up}, target: {type: AverageValue, averageValue: 500m}}}]
`

func (e env) deployPrometheus() {
	prometheus, err := exec.LookPath("prometheus")
	e.check(err)
	_, err = run(e.Context(), "", "cluster/image", "local.test/prometheus:1", prometheus)
	e.check(err)
	e.apply(prometheusPod)
}

func TestTheChartsAdapterServesTheStockController(t *testing.T) {
	e := newEnv(t, "adapter")
	e.deployPrometheus()
	// The node has no DNS, so the Service's name is a host alias.
	e.helm(current.chart, "autoscalers.enabled=false", "adapter.enabled=true", "adapter.metricsRelistInterval=5s",
		"adapter.resources.requests.cpu=20m", "adapter.prometheus.url=http://prometheus."+e.namespace+".svc",
		"adapter.hostAliases[0].hostnames[0]=prometheus."+e.namespace+".svc",
		"adapter.hostAliases[0].ip="+e.kubectl("get service prometheus -o jsonpath={.spec.clusterIP}"),
		"adapter.rules.default=false", "adapter.rules.external[0].seriesQuery=up",
		"adapter.rules.external[0].resources.namespaced=false",
		"adapter.rules.external[0].metricsQuery=sum(<<.Series>>{<<.LabelMatchers>>})")
	e.deploy("web", app{})
	e.apply(onUp)
	e.waitFor("the stock controller to scale", func() error {
		return containsAll(e.kubectl("get deployment web -o jsonpath={.spec.replicas}"), "2")
	})
	e.check(containsAll(e.bellows("explain", "web"), "externalRules[0]", "sum(up{})", "Prometheus answers: 1"))
}
