package controller

import (
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/engine/cause"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// This file has the series on an Autoscaler's metrics and its last change. `history` and `explain --at` tell its past
// from them.

const (
	// maxMetricsExported and maxMetricLabel bound what one tenant's object can add to the page.
	maxMetricsExported = 10
	maxMetricLabel     = 200
	// rescaleExportedFor is the longest scrape interval at which Prometheus keeps a series alive.
	rescaleExportedFor = 5 * time.Minute
)

var (
	minDesc = newObjectDesc("bellows_min_replicas",
		"An Autoscaler's minimum at the last evaluation, with schedules applied.")
	maxDesc = newObjectDesc("bellows_max_replicas",
		"An Autoscaler's maximum at the last evaluation, with schedules applied.")
	metricTargetDesc = newObjectDesc("bellows_metric_target",
		"A metric's target: a percentage for the type Utilization, and otherwise an amount.", "metric", "type")
	metricValueDesc = newObjectDesc("bellows_metric_value",
		"A metric's reading at the last evaluation, in the unit of its target.", "metric")
	metricReplicasDesc = newObjectDesc("bellows_metric_replicas",
		"The replica count that a metric asked for at the last evaluation, and what shaped it.", "metric", "cause")
	metricFailedDesc = newObjectDesc("bellows_metric_failed",
		"1 while a metric cannot be used, with its source and the step of reading that failed.",
		"metric", "source", "step")
	warningDesc = newObjectDesc("bellows_warning",
		"1 while the last decision has a remark that someone should act on.", "reason")

	rescaleTimeDesc = newObjectDesc("bellows_rescale_timestamp_seconds",
		"When Bellows last changed the count, with the cause, the deciding metric and what limited the change.",
		"cause", "metric", "reason")
	rescaleFromDesc = newObjectDesc("bellows_rescale_from_replicas",
		"The replica count before the last change.")
	rescaleToDesc = newObjectDesc("bellows_rescale_to_replicas",
		"The replica count after the last change.")
	rescaleValueDesc = newObjectDesc("bellows_rescale_metric_value",
		"The deciding metric's reading at the last change.")
	rescaleReplicasDesc = newObjectDesc("bellows_rescale_metric_replicas",
		"The replica count that the deciding metric asked for at the last change.")
)

// figures are the inputs of an Autoscaler's last decision.
type figures struct {
	min, max int32
	metrics  []metricFigures
	warnings []narrate.Topic
	// rescale outlasts its evaluation, because most evaluations fall between two scrapes.
	rescale *rescaleFigures
}

type metricFigures struct {
	name       string
	targetType decide.TargetType
	target     float64
	// cause is empty, and the rest unset, if the metric failed or was not looked at.
	cause    cause.Cause
	value    float64
	replicas int32

	// failure is set if the metric failed, even in part, and queue if its source is a queue.
	failure   *failureFigures
	queue     *decide.Queue
	objective objectiveFigures
}

type failureFigures struct {
	source string
	// step is empty unless the source is a queue or a database.
	step decide.ReadStep
}

type rescaleFigures struct {
	time     time.Time
	from, to int32
	cause    cause.Cause
	reason   string
	// deciding is the zero value if no metric decided.
	deciding metricFigures
}

// figuresOf returns the figures of a result. earlier may be nil, and is returned if there was no decision.
func figuresOf(r *status.Result, earlier *figures) *figures {
	if r.ReadErr != nil {
		return earlier
	}
	d := &r.Decision
	f := &figures{min: r.Policy.Min, max: r.Policy.Max}
	for i := range min(len(r.Policy.Metrics), maxMetricsExported) {
		m := targetFigures(&r.Policy.Metrics[i])
		if i < len(d.Proposals) {
			m = proposalFigures(&d.Proposals[i])
		}
		// Two series with the same labels would fail the whole page.
		if !slices.ContainsFunc(f.metrics, func(other metricFigures) bool { return other.name == m.name }) {
			f.metrics = append(f.metrics, m)
		}
	}
	for _, remark := range r.Remarks {
		if remark.Warning() && !slices.Contains(f.warnings, remark.Topic) {
			f.warnings = append(f.warnings, remark.Topic)
		}
	}
	switch {
	case r.Scaled():
		f.rescale = &rescaleFigures{
			time: r.Time, from: d.Current, to: d.Desired, cause: cause.OfDecision(d), reason: r.LimitReason(),
		}
		if d.Outcome == decide.Computed {
			f.rescale.deciding = proposalFigures(&d.Proposals[d.Deciding])
		}
	case earlier != nil:
		f.rescale = earlier.rescale
	}
	return f
}

func targetFigures(m *decide.Metric) metricFigures {
	return metricFigures{
		name:       text.Line(narrate.MetricName(m), maxMetricLabel),
		targetType: m.TargetType,
		target:     inUnitOf(m, m.Target),
	}
}

func proposalFigures(p *decide.Proposal) metricFigures {
	m := targetFigures(&p.Metric)
	if p.Failure == nil || p.Partial {
		m.cause = cause.OfProposal(p)
		m.value = inUnitOf(&p.Metric, p.Level.For(&p.Metric))
		m.replicas = p.Replicas
	}
	// A metric of pods has no such time while the workload is at zero, where its failure is expected.
	if !p.FailingSince.IsZero() && !p.AwaitsSamples {
		m.failure = &failureFigures{source: p.From, step: p.FailedStep}
	}
	m.queue = p.Queue
	m.objective = objectiveOf(p)
	return m
}

// inUnitOf converts one of the engine's figures, which are thousandths unless they are percentages.
func inUnitOf(m *decide.Metric, figure int64) float64 {
	if m.TargetType == decide.Utilization {
		return float64(figure)
	}
	return float64(figure) / 1000
}

func (f *figures) collect(object objectSeries, now time.Time) {
	object.gauge(minDesc, float64(f.min))
	object.gauge(maxDesc, float64(f.max))
	for i := range f.metrics {
		f.metrics[i].collect(object)
	}
	for _, topic := range f.warnings {
		object.with(label("reason", string(topic))).gauge(warningDesc, 1)
	}
	if f.rescale != nil && now.Sub(f.rescale.time) <= rescaleExportedFor {
		f.rescale.collect(object)
	}
}

func (m *metricFigures) collect(object objectSeries) {
	metric := object.with(label("metric", m.name))
	metric.with(label("type", string(m.targetType))).gauge(metricTargetDesc, m.target)
	if m.cause != "" {
		metric.gauge(metricValueDesc, m.value)
		metric.with(label("cause", string(m.cause))).gauge(metricReplicasDesc, float64(m.replicas))
	}
	if m.failure != nil {
		metric.with(label("source", m.failure.source), label("step", string(m.failure.step))).
			gauge(metricFailedDesc, 1)
	}
	if m.queue != nil {
		collectQueue(metric, m.queue)
	}
	m.objective.collect(metric)
}

func (r *rescaleFigures) collect(object objectSeries) {
	object.with(label("cause", string(r.cause)), label("metric", r.deciding.name), label("reason", r.reason)).
		gauge(rescaleTimeDesc, float64(r.time.UnixMilli())/1000)
	object.gauge(rescaleFromDesc, float64(r.from))
	object.gauge(rescaleToDesc, float64(r.to))
	if r.deciding.cause != "" {
		object.gauge(rescaleValueDesc, r.deciding.value)
		object.gauge(rescaleReplicasDesc, float64(r.deciding.replicas))
	}
}
