package model

import (
	"math/bits"
	"strconv"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

// Latency is how a run did against a latency objective.
type Latency struct {
	// LateShare is the share of the requests that missed the objective, or were not served.
	LateShare float64 `json:"lateShare"`
	// Learned is set if the autoscaler scaled to the objective.
	Learned *LearnedLatency `json:"learned,omitempty"`
}

// LearnedLatency is what an autoscaler had learned by the end of a run.
type LearnedLatency struct {
	State string `json:"state"`
	// Capacity is what a pod can carry within the objective, in the unit of the metric's target.
	Capacity string `json:"capacity"`
	// SlowShare is the autoscaler's own count over about the last day, and Budget what the objective allows.
	SlowShare float64 `json:"slowShare"`
	Budget    float64 `json:"budget"`
}

// requests models the latency of one run's requests, and the source that reports it. It is nil if latency is not
// modelled, which the methods that a run calls allow for, except serve.
type requests struct {
	*Model
	// releases is the number of releases so far. factor and curve describe the pods of the latest.
	releases int
	factor   float64
	curve    *lateCurve

	timing timing
	// completed is a ring buffer of running totals at each second.
	completed []source.Requests
	// offered and late are for the score.
	offered, late float64
	// last is the latest proposal of the metric that scales to the objective, if any.
	last *decide.Proposal
}

// newRequests returns nil if latency is not modelled.
func newRequests(m *Model, a *Autoscaler) *requests {
	if m.Service.Time == 0 {
		return nil
	}
	q := &requests{Model: m, releases: -1, timing: timing{period: 1}}
	for i := range a.Plan.Queries {
		if companion := a.Plan.Queries[i].Companion; companion != nil && companion.Objective != nil {
			q.timing = m.timingOf(companion)
		}
	}
	// A histogram counts every request since it was last read.
	q.timing.window = max(q.timing.window, seconds(a.Plan.SyncPeriod))
	q.completed = make([]source.Requests, 1<<bits.Len(uint(q.timing.lag())))
	q.followReleases(0)
	return q
}

func (q *requests) followReleases(second int) {
	count, factor := q.Service.releaseAt(second)
	if count != q.releases {
		q.releases = count
		q.factor = factor
		serviceTime := time.Duration(float64(q.Service.Time) * factor)
		q.curve = newLateCurve(q.WorkersPerPod(), max(serviceTime, 1), q.Service.Objective)
	}
}

func (q *requests) totalAt(second int) *source.Requests {
	return &q.completed[max(second, 0)&(len(q.completed)-1)]
}

// serve records one second of load, and returns what the Ready pods could serve in it.
func (q *requests) serve(second int, load float64, ready int32) (capacity float64) {
	q.followReleases(second)
	capacity = float64(ready) * q.PodCapacity / q.factor
	share := 1.0
	if load < capacity && !q.Service.Slowdown.contains(second) {
		share = q.curve.at(load / capacity)
	}
	q.offered += load
	q.late += load * share
	served := min(load, capacity)
	total := *q.totalAt(second)
	total.Add(source.Requests{Total: served, Slow: served * share})
	*q.totalAt(second + 1) = total
	return capacity
}

// observe adds the latency to the reading of the metric that has the objective, and gives the pods their revision.
func (q *requests) observe(now int, obs *decide.Observation, metrics []decide.Metric) {
	if q == nil {
		return
	}
	for _, pod := range obs.Pods {
		pod.Revision = strconv.Itoa(q.releases)
	}
	to := q.timing.sampledAt(now)
	last := q.totalAt(to)
	first := q.totalAt(to - q.timing.window)
	window := float64(max(min(q.timing.window, to), 1))
	rates := source.Requests{Total: (last.Total - first.Total) / window, Slow: (last.Slow - first.Slow) / window}
	for i := range metrics {
		if metrics[i].Latency.Objective > 0 {
			// Running totals never fall, so the rates are valid.
			latency, _ := rates.Latency()
			obs.Readings[i].Companion = &decide.Reading{Latency: latency}
		}
	}
}

func (q *requests) recordDecision(d *decide.Decision) {
	for i := range d.Proposals {
		if p := &d.Proposals[i]; q != nil && p.Latency != nil {
			q.last = new(*p)
		}
	}
}

// teaches reports whether a metric has learned from the latency.
func (q *requests) teaches() bool { return q != nil && q.last != nil }

func (q *requests) resetScore() {
	if q != nil {
		q.offered = 0
		q.late = 0
	}
}

func (q *requests) score() *Latency {
	if q == nil {
		return nil
	}
	score := &Latency{}
	if q.offered > 0 {
		score.LateShare = min(q.late/q.offered, 1)
	}
	if last := q.last; last != nil {
		score.Learned = &LearnedLatency{
			State:     string(last.Latency.State),
			Capacity:  narrate.Level(&last.Metric, last.Latency.Capacity),
			SlowShare: last.Latency.SlowShare,
			Budget:    last.Metric.Latency.Budget,
		}
	}
	return score
}
