package controller

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bellows-autoscaler/bellows/internal/controller/evaluate"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/shadow"
	"github.com/bellows-autoscaler/bellows/internal/shard"
)

var (
	leaderDesc = newDesc("bellows_leader",
		"1 on a replica that is scaling workloads, 0 on a standby.")
	shardLeaderDesc = newDesc("bellows_shard_leader",
		"For each shard, 1 if this replica leads it and 0 if not. A replica that leads none has no series.", "shard")
	standingDownDesc = newDesc("bellows_stock_controller_active",
		"1 while HPAs are left alone because the stock controller is managing them.")
	currentDesc = newObjectDesc("bellows_current_replicas",
		"The workload's replica count at the last evaluation.")
	desiredDesc = newObjectDesc("bellows_desired_replicas",
		"The replica count that the last evaluation decided on.")
	heldDesc = newObjectDesc("bellows_held",
		"1 while something other than the metrics has the last word on the count.", "reason")

	shadowAgreedDesc = newObjectDesc("bellows_shadow_seconds_total",
		"Time in which Bellows would have kept stock's count, or another.", "verdict")
	shadowPodHoursDesc = newObjectDesc("bellows_shadow_pod_hours_difference",
		"Pod-hours that Bellows would have run beyond stock's; negative if fewer.")
	shadowDiffersDesc = newObjectDesc("bellows_shadow_differs",
		"1 while Bellows would keep another count than stock, and by which rule.", "reason")
	shadowDifferenceDesc = newObjectDesc("bellows_shadow_difference_seconds_total",
		"Time in which Bellows would have run more or fewer pods than stock, by cause.", "cause", "direction")
	shadowDifferencePodsDesc = newObjectDesc("bellows_shadow_difference_pod_seconds_total",
		"Pod-seconds that Bellows would have run more or fewer than stock, by cause.", "cause", "direction")
	shadowBlindDesc = newObjectDesc("bellows_shadow_blind_seconds_total",
		"Time in which Bellows could not read a metric or use the selector.")
	shadowInfoDesc = newDesc("bellows_shadow_info",
		"1 on a replica that compares itself with the stock controller, with the strategy that it follows.", "strategy")

	stockCountDesc = newDesc(stockPrefix+"num_horizontal_pod_autoscalers",
		"HPAs being managed.")
	stockDesiredDesc = newDesc(stockPrefix+"desired_replicas",
		"The replica count that the last evaluation decided on.", "namespace", "hpa_name")
	queueDepthDesc = prometheus.NewDesc("workqueue_depth",
		"Evaluations that are under way.", nil, prometheus.Labels{"name": "horizontalpodautoscaler"})
)

func newDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

// newObjectDesc describes a metric that has the labels of an objectSeries.
func newObjectDesc(name, help string, labels ...string) *prometheus.Desc {
	return newDesc(name, help, append(labels, "kind", "namespace", "name")...)
}

// gauges holds the figures of an autoscaler's last evaluation.
type gauges struct {
	decided          bool
	current, desired int32
	// reason names what limits the count, or in shadow mode what accounts for a difference.
	reason string
	// comparison is set in shadow mode.
	comparison *shadow.Comparison
	// figures is set for an Autoscaler. Those of an HPA are in kube-state-metrics.
	figures *figures
}

func (w *worker) setGauges(outcome *evaluate.Outcome) {
	g := gauges{
		decided: outcome.ReadErr == nil,
		current: outcome.Decision.Current,
		desired: outcome.Decision.Desired,
		reason:  outcome.LimitReason(),
	}
	if w.shadows() {
		g.comparison = new(w.memory.Comparison)
		g.current = w.expectedReplicas.Load()
		g.desired = g.comparison.Replicas
		g.reason = shadowReason(&outcome.Decision)
	}
	if !w.key.IsHPA() {
		g.figures = figuresOf(&outcome.Result, w.lastGauges().figures)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.gauges = g
}

func (w *worker) lastGauges() gauges {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.gauges
}

// shadowReason names the rule that accounts for a difference.
func shadowReason(d *decide.Decision) string {
	if len(d.Steps) == 0 {
		return string(d.Outcome)
	}
	if rule := d.MainCause().Rule; rule != decide.LargestProposal && rule != decide.Tolerated {
		return string(rule)
	}
	p := &d.Proposals[d.Deciding]
	switch {
	case len(p.Adjustments) > 0:
		return string(p.Adjustments[len(p.Adjustments)-1].Rule)
	case p.Partial:
		return "PartialRequests"
	case len(p.SetAside) > 0:
		return string(p.SetAside[0].Class) + "Pods"
	}
	return string(decide.LargestProposal)
}

// collector reads the gauges from the workers at each scrape, so that no series
// outlives its autoscaler.
type collector struct{ replica *Replica }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		leaderDesc, shardLeaderDesc, standingDownDesc,
		currentDesc, desiredDesc, heldDesc, stockCountDesc, stockDesiredDesc,
		queueDepthDesc, shadowAgreedDesc, shadowPodHoursDesc, shadowDiffersDesc, shadowDifferenceDesc,
		shadowDifferencePodsDesc, shadowBlindDesc, shadowInfoDesc, minDesc, maxDesc, metricTargetDesc, metricValueDesc,
		metricReplicasDesc, rescaleTimeDesc, rescaleFromDesc, rescaleToDesc, rescaleValueDesc, rescaleReplicasDesc,
		metricFailedDesc, warningDesc, queueMessagesDesc, queueRateDesc, queueOldestDesc, objectiveMissedDesc,
		objectiveBudgetDesc, podCapacityDesc,
	} {
		descs <- desc
	}
}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	leaderships := c.replica.leaderships()
	gauge(leaderDesc, oneIf(len(leaderships) > 0))
	gauge(standingDownDesc, oneIf(c.replica.stock.active()))
	if len(leaderships) == 0 {
		return
	}
	var workers []*worker
	for _, s := range shard.All(leaderships[0].controller.shard.Count) {
		i := slices.IndexFunc(leaderships, func(l *leadership) bool { return l.controller.shard == s })
		gauge(shardLeaderDesc, oneIf(i >= 0), s.String())
		if i >= 0 {
			workers = append(workers, leaderships[i].allWorkers()...)
		}
	}
	if options := &c.replica.options; options.HPA == HPAShadow {
		gauge(shadowInfoDesc, 1, string(options.HPAStrategy))
	}
	now := time.Now()
	var hpas, running float64
	for _, w := range workers {
		g := w.lastGauges()
		running += oneIf(w.schedule.isRunning())
		object := newObjectSeries(metrics, w.key)
		managedHPA := w.key.IsHPA() && !w.shadows()
		hpas += oneIf(managedHPA)
		if g.decided {
			object.gauge(currentDesc, float64(g.current))
			object.gauge(desiredDesc, float64(g.desired))
		}
		if g.decided && g.figures != nil {
			g.figures.collect(object, now)
		}
		if g.decided && managedHPA {
			gauge(stockDesiredDesc, float64(g.desired), w.key.Namespace, w.key.Name)
		}
		if g.comparison != nil {
			collectShadow(object, &g)
		} else if g.reason != "" {
			object.with(label("reason", g.reason)).gauge(heldDesc, 1)
		}
	}
	gauge(stockCountDesc, hpas)
	gauge(queueDepthDesc, running)
}

func collectShadow(object objectSeries, g *gauges) {
	c := g.comparison
	object.with(label("verdict", "agree")).counter(shadowAgreedDesc, c.Agreed.Seconds())
	object.with(label("verdict", "differ")).counter(shadowAgreedDesc, c.Differed.Seconds())
	object.gauge(shadowPodHoursDesc, c.PodHours)
	if c.Differs {
		object.with(label("reason", g.reason)).gauge(shadowDiffersDesc, 1)
	}
	// These series exist only once they are above zero, so an HPA that always agrees has none.
	if c.Blind > 0 {
		object.counter(shadowBlindDesc, c.Blind.Seconds())
	}
	for _, d := range c.Differences {
		direction := "more"
		if d.Fewer {
			direction = "fewer"
		}
		kind := object.with(label("cause", string(d.Cause)), label("direction", direction))
		kind.counter(shadowDifferenceDesc, d.Time.Seconds())
		kind.counter(shadowDifferencePodsDesc, d.PodHours*time.Hour.Seconds())
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
