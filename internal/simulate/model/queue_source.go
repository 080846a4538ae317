package model

import (
	"time"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

// queueSource models what a source says about a queue beside its depth, as far as the real source could.
type queueSource struct {
	// completions is nil if neither the source nor a companion gives them.
	completions *metricSource
	isCompanion bool
	// givesAge and givesParallelism are for the oldest message and the partitions.
	givesAge, givesParallelism bool
}

// newQueueSource returns nil for a metric that has no use for more than the depth.
func newQueueSource(m *Model, metric *decide.Metric, query *source.Query) *queueSource {
	if !m.Queue || metric.Source.PerPod() || m.MetricSeries[metric.Name] != nil {
		return nil
	}
	s := &queueSource{givesParallelism: query.Driver == v1alpha1.ReadFromKafka && m.Trouble.Partitions > 0}
	if metric.MaxWait == 0 {
		return s
	}
	// The flags for a metric's window do not change that of a rate.
	switch {
	case query.Companion != nil:
		rate := m.timingOf(query.Companion)
		rate.window = seconds(query.Companion.Timing().Window)
		s.completions = newSignal(rate)
		s.isCompanion = true
	case query.RateWindow() > 0:
		rate := m.timingOf(query)
		rate.window = seconds(query.RateWindow())
		s.completions = newSignal(rate)
		s.givesAge = true
	}
	return s
}

// record adds the load that was completed in each second from one up to a later one. s may be nil.
func (s *queueSource) record(second, until int, completed float64) {
	if s != nil && s.completions != nil {
		s.completions.record(second, until, completed, completed, 0)
	}
}

// describeQueue adds the figures of the queue to a reading of its depth.
func (r *run) describeQueue(s *queueSource, second int, reading *decide.Reading) {
	var q decide.Queue
	if r.plan.Sleep != nil {
		// Pods that keep up leave no backlog, and would otherwise look idle.
		q.InFlight = new(r.inFlight)
	}
	if s.givesParallelism {
		q.Parallelism = &r.Trouble.Partitions
	}
	if s.givesAge {
		age := time.Duration(r.queue.oldestAge(second)) * time.Second
		if poison := r.Trouble.Poison; poison.contains(second) {
			age = max(age, time.Duration(second)*time.Second-poison.From)
		}
		q.OldestAge = &age
	}
	switch {
	case s.isCompanion:
		reading.Companion = new(s.completions.read(second, &r.pods))
	case s.completions != nil:
		q.CompletionRate = new(s.completions.read(second, &r.pods).Total)
		q.RateWindow = time.Duration(s.completions.window) * time.Second
	}
	if q != (decide.Queue{}) {
		reading.Queue = new(q)
	}
}
