package e2e

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/test/harness"
)

// steadyService is a page of metrics whose counters follow the clock: 1,000 requests a second, of which one in 200
// takes longer than 300 ms, and 20 jobs a second behind a backlog of 600. Each sample has its own timestamp, so the
// rates do not depend on when Prometheus gets to scrape.
type steadyService struct {
	started time.Time
	// stalled is the time since which no job has been completed.
	stalled atomic.Pointer[time.Time]
}

func (s *steadyService) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	now := time.Now().Truncate(time.Millisecond)
	seconds := now.Sub(s.started).Seconds()
	working := seconds
	if stalled := s.stalled.Load(); stalled != nil {
		working = min(seconds, stalled.Sub(s.started).Seconds())
	}
	for series, value := range map[string]float64{
		`request_seconds_bucket{le="0.1"}`:  900 * seconds,
		`request_seconds_bucket{le="0.3"}`:  995 * seconds,
		`request_seconds_bucket{le="+Inf"}`: 1000 * seconds,
		"jobs_done_total":                   20 * working,
		"jobs_waiting":                      600 + 20*(seconds-working),
	} {
		_, _ = fmt.Fprintln(w, series, value, now.UnixMilli())
	}
}

// latencyMetric is the service's rate of requests, with an objective on a histogram.
func latencyMetric(objective, histogram string) string {
	return `type: External, external: {metric: {name: requests}, target: {type: AverageValue, averageValue: 250}},
    from: {prometheus: {server: main, query: 'sum(irate(request_seconds_bucket{le="+Inf"}[1m]))'}},
    latency: {objective: ` + objective + `,
      from: {prometheus: {server: main, query: 'sum by (le) (irate(` + histogram + `[1m]))'}}}`
}

func TestObjectivesAreLearnedFromPrometheusAndAlertWhenMissed(t *testing.T) {
	e := parallelEnv(t)
	service := &steadyService{started: time.Now()}
	server := httptest.NewServer(service)
	t.Cleanup(server.Close)
	p := e.startPrometheus(fmt.Sprintf(
		"scrape_configs: [{job_name: service, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]",
		server.Listener.Addr()))
	create := func(name, metric string) {
		e.createDeployment(name, 4)
		e.createPods(name, 4, 50)
		e.apply(strings.ReplaceAll(`---
{apiVersion: autoscaling.bellows.dev/v1alpha1, kind: Autoscaler, metadata: {name: NAME}, spec: {
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}, minReplicas: 4, maxReplicas: 4,
  strategy: Adaptive, syncPeriod: 1s, metrics: [{`, "NAME", name) + metric + "}]}}")
	}
	create("web", latencyMetric("300ms", "request_seconds_bucket"))
	create("strict", latencyMetric("100ms", "request_seconds_bucket"))
	create("worker",
		`type: External, external: {metric: {name: jobs}, target: {type: AverageValue, averageValue: 150}},
    from: {prometheus: {server: main, query: jobs_waiting}},
    queue: {maxWait: 60s, completed: {prometheus: {server: main, query: 'sum(irate(jobs_done_total[1m]))'}}}`)
	b := e.start("--prometheus-servers=" +
		e.tempFile(fmt.Sprintf("servers: [{name: main, url: %q, namespaces: [%s]}]", p.URL, e.namespace)))
	prometheus, alerts := e.monitor(b)

	// A latency is judged after 30 s. The status is cheaper to watch for that long than explain is to run.
	eventually(e, "the share of slow requests", "0.5%", func() string {
		if d := e.autoscaler("web").Status.Decisions; len(d) > 0 && len(d[0].Metrics) > 0 {
			if a := d[0].Metrics[0].Adaptive; a != nil && a.Latency != nil {
				return a.Latency.Slow
			}
		}
		return ""
	})
	e.expectIn(e.command(0, "explain web"), "requests were slow, so 50% of the budget is spent")
	e.eventuallyHas(func() string { return e.command(0, "explain worker") }, "learned: 5 a second per pod")
	for series, want := range map[string]float64{
		`bellows_objective_missed_ratio{kind="Autoscaler",metric="requests",name="web"`: 0.005,
		`bellows_objective_budget_ratio{kind="Autoscaler",metric="requests",name="web"`: 0.01,
		`bellows_objective_pod_capacity{kind="Autoscaler",metric="jobs",name="worker"`:  5,
	} {
		if got := e.metric(b, series); math.Abs(got/want-1) > 0.02 {
			e.Errorf("%s is %g, want %g", series, got, want)
		}
	}
	e.eventuallyHas(alerts, "BellowsObjectiveIsMissed strict")
	if got := alerts(); strings.Contains(got, "BellowsObjectiveIsMissed web") || strings.Contains(got, "worker") {
		e.Errorf("an objective that is met has an alert: %s", got)
	}

	service.stalled.Store(new(time.Now()))
	create("unmeasured", latencyMetric("300ms", "misspelt_bucket"))
	e.createAutoscaled("blind", 1, "")
	e.metrics.SetExternalMetric(e.namespace, "blind")
	e.eventuallyHas(alerts, "BellowsObjectiveCannotBeMeasured unmeasured", "BellowsMorePodsWouldNotHelp worker")
	e.check(harness.WaitForDashboard(t.Context(), prometheus, harness.ObjectivesRow, harness.AttentionRow))
}
