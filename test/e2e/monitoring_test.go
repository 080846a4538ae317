package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

// monitor starts a Prometheus that scrapes a replica and evaluates the chart's alerts. The function lists those alerts,
// each with the name of its autoscaler.
func (e *env) monitor(b *harness.Bellows) (*sandbox.Prometheus, func() string) {
	prometheus, err := harness.StartPrometheus(e.Context(), e.cluster,
		harness.Path("charts/bellows/files/alerts.yaml"), b)
	e.check(err)
	e.Cleanup(prometheus.Stop)
	return prometheus, func() string {
		// ALERTS also lists pending alerts, so a test need not wait for their `for` clauses.
		series, err := harness.Query(e.Context(), prometheus, "ALERTS")
		e.check(err)
		var names []string
		for _, labels := range series {
			names = append(names, flat(labels["alertname"]+" "+labels["name"]+" "+labels["source"]))
		}
		slices.Sort(names)
		return strings.Join(names, ", ")
	}
}

func TestTheAlertsFireAndTheDashboardFills(t *testing.T) {
	sandbox.Require(t, "prometheus")
	e := parallelEnv(t)
	full := queueHPA("full")
	full.Spec.MaxReplicas = 3
	e.createQueueWorkload(full, 2)
	e.createQueueWorkload(queueHPA("blind"), 2)
	b := e.start("--metrics-timeout=8s")
	prometheus, alerts := e.monitor(b)

	e.setQueue("full", 4)
	eventually(e, "at the maximum, the alerts", "BellowsHeldAtMaximum full", alerts)
	e.setQueue("full", 2)
	eventually(e, "in health, the alerts", "", alerts)
	e.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	})
	e.eventuallyHas(alerts, "BellowsMetricIsFailing blind", "BellowsEvaluationsAreLate")
	e.check(harness.WaitForDashboard(t.Context(), prometheus, harness.ReplicasRow, harness.EvaluationsRow))
	b.Stop()
	e.eventuallyHas(alerts, "BellowsHasNoLeader")
}

func TestAQueueIsOnTheDashboardAndItsFailureAlertsThroughAFallback(t *testing.T) {
	sandbox.Require(t, "prometheus")
	e := parallelEnv(t)
	server := e.startRedis()
	e.check(server.Client.XGroupCreateMkStream(e.Context(), "orders", "workers", "0").Err())
	for range 3 {
		e.check(server.Client.XAdd(e.Context(), &redis.XAddArgs{Stream: "orders", Values: []string{"a", "b"}}).Err())
	}
	e.check(server.Client.XReadGroup(e.Context(),
		&redis.XReadGroupArgs{Group: "workers", Consumer: "one", Streams: []string{"orders", ">"}, Count: 1}).Err())
	e.createDeployment("worker", 1)
	e.apply(`
{apiVersion: autoscaling.bellows.dev/v1alpha1, kind: Autoscaler, metadata: {name: worker}, spec: {
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}, maxReplicas: 9,
  fallback: {replicas: 7, after: 1s},
  metrics: [{type: External, external: {metric: {name: jobs}, target: {type: AverageValue, averageValue: 1}},
    from: {redisStream: {connection: cache, stream: orders, group: workers}}}]}}`)
	b := e.start("--connections=" + e.tempFile(fmt.Sprintf(
		"connections: [{name: cache, namespaces: [%s], redis: {address: %q, passwordFile: %q}}]",
		e.namespace, server.Address, e.tempFile(redisPassword))))
	prometheus, alerts := e.monitor(b)

	e.check(harness.WaitForDashboard(t.Context(), prometheus, harness.QueuesRow))
	series := `bellows_queue_messages{kind="Autoscaler",metric="jobs",name="worker",namespace="` + e.namespace
	e.expectIn(e.metricsPage(b), series+`",state="waiting"} 2`, series+`",state="in_flight"} 1`)
	eventually(e, "in health, the alerts", "", alerts)

	server.Kill()
	e.waitForReplicas("worker", 7)
	e.waitForEvaluations(b, 12)
	eventually(e, "in the fallback, the alerts", "BellowsMetricIsFailing worker Redis", alerts)
	e.expectIn(e.metricsPage(b), `source="Redis",step="Connection"} 1`)
}

func TestTheChartShipsTheAlertsAndTheDashboardUnchanged(t *testing.T) {
	e := parallelEnv(t)
	render := func(template string, into any) {
		out, err := harness.Helm(t.Context(), e.cluster, "template", "--kube-version=1.34.0",
			harness.Path("charts/bellows"), "--show-only=templates/"+template,
			"--set=image.repository=bellows,prometheusRule.enabled=true,"+
				"prometheusRule.labels.release=main,dashboard.enabled=true")
		e.check(errors.Join(err, yaml.Unmarshal([]byte(out), into)))
	}
	var (
		rule      struct{ Spec any }
		rules     any
		configMap corev1.ConfigMap
	)
	render("alerts.yaml", &rule)
	render("dashboard.yaml", &configMap)
	alerts, _ := os.ReadFile(harness.Path("charts/bellows/files/alerts.yaml"))
	e.check(yaml.Unmarshal(alerts, &rules))
	if rules == nil || !reflect.DeepEqual(rule.Spec, rules) {
		t.Errorf("the PrometheusRule holds %v", rule.Spec)
	}
	dashboard, err := os.ReadFile(harness.Path("charts/bellows/files/dashboard.json"))
	e.check(err)
	if configMap.Data["bellows.json"] != string(dashboard) || configMap.Labels["grafana_dashboard"] != "1" {
		t.Errorf("the ConfigMap is %.300v", configMap)
	}
}
