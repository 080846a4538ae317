package nodes

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/test/pool"
)

const poolImage = "local.test/poolserver:1"

// A pod of five workers that take 250ms each serves 20 requests a second at most. By the simulator's model it meets
// this objective up to about 16 a second, so the target is too high. It is too high for the ledger's margin to
// make up for, which would otherwise end the slowness before there is anything to learn from.
const latencySpec = `
  maxReplicas: 16
  strategy: Adaptive
  syncPeriod: 5s
  metrics:
  - type: Pods
    pods:
      metric: {name: requests_total}
      target: {type: AverageValue, averageValue: "25"}
    from:
      scrape: {port: http, window: 20s}
    latency:
      objective: 1500ms
      percentile: 99
      from:
        scrape: {port: http, series: [request_seconds]}`

// deployPool deploys the service of package pool.
func (e env) deployPool(name string, args ...string) workload {
	_, err := run(e.Context(), "", "cluster/image", poolImage, filepath.Join(builds, "poolserver"))
	e.check(err)
	template := strings.Replace(app{image: poolImage}.podTemplate(name),
		"--cpu-per-request=0", strings.Join(args, ", "), 1)
	e.apply(fmt.Sprintf(workloadManifests, name, template, workload{env: e, name: name}.host()))
	return e.follow(name)
}

// This test takes twenty minutes, since Adaptive forecasts only after fifteen. It does not run beside the others.
func TestALatencyObjectiveThroughALoadStepAndARestart(t *testing.T) {
	skipUnlessLong(t)
	e := newEnv(t, "latency")
	e.install()
	w := e.deployPool("web", "--service-time=250ms")
	w.kubectl("scale deployment web --replicas=3")
	w.waitForPods(3)
	service := w.service()
	w.waitForRoute(service)
	w.autoscale(latencySpec)

	send := func(phase string, perSecond float64, lasts time.Duration) (pool.Tally, *v1alpha1.LatencyStatus) {
		began := time.Now()
		tally := pool.Traffic{
			Client: newConnections, URL: "http://" + service.address, Objective: 1500 * time.Millisecond,
			PerSecond: perSecond, Lasts: lasts,
		}.Send(w.Context())
		adaptive := w.status(w.name).Decisions[0].Metrics[0].Adaptive
		if adaptive == nil || adaptive.Latency == nil {
			w.Fatalf("%s: the status has no latency: %+v", phase, w.status(w.name).Decisions[0])
		}
		w.Logf("MEASURED %s, %g a second for %s: %d of %d late (%.2f%%), counts %v, %s, %+v", phase, perSecond, lasts,
			tally.Late, tally.Sent, 100*tally.LateShare(), w.counts(began), adaptive.Mode, *adaptive.Latency)
		return tally, adaptive.Latency
	}
	capacityOf := func(learned *v1alpha1.LatencyStatus) float64 {
		capacity, err := strconv.ParseFloat(learned.Capacity, 64)
		w.check(err)
		return capacity
	}

	send("learning", 54, 4*time.Minute)
	send("learned", 54, 3*time.Minute)
	send("the step", 108, time.Minute)
	_, before := send("after the step", 108, 3*time.Minute)
	if capacity := capacityOf(before); capacity < 11 || capacity > 18.5 {
		w.Errorf("the capacity is %g, but a pod carries about 16", capacity)
	}

	restarted := time.Now()
	w.kubectl("delete pods -n %s -l app.kubernetes.io/component=controller --wait=false", e.system)
	_, after := send("a restart of Bellows", 108, time.Minute)
	if change := capacityOf(after) / capacityOf(before); change < 0.85 || change > 1.15 {
		w.Errorf("the restart changed the capacity from %s to %s", before.Capacity, after.Capacity)
	}
	if decided := w.status(w.name).Decisions[0].Time; decided.Time.Before(restarted.Add(30 * time.Second)) {
		w.Errorf("the last decision is of %s, so the capacity is not the new leader's", decided)
	}
	settled, _ := send("after the restart", 108, 6*time.Minute)
	if settled.LateShare() > 0.03 {
		w.Errorf("%d of %d requests were late", settled.Late, settled.Sent)
	}
	w.Logf("bellows explain web\n%s", w.bellows("explain", "web"))
}
