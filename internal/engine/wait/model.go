// Package wait sizes the consumers of a queue for the longest that a message may wait. It learns how fast a pod works
// and how abruptly the load rises, and notices when more pods would not help.
// docs/concepts/wait.md describes the method.
//
// Like the rest of the engine it reads no clock. Amounts are in messages, and rates in messages a second.
package wait

import (
	"math"
	"time"
)

// Observation is one reading of a queue, with the settings that apply to it.
type Observation struct {
	Time time.Time
	// Depth is the messages that count towards the wait, and Waiting those of them that no pod has received.
	Depth, Waiting float64
	// Completions and Arrivals are means over the Window before Time. Either is nil if it is not known.
	Completions, Arrivals *float64
	Window                time.Duration
	// Serving is the mean number of pods that could consume since [Model.Seen], and Ready is their number now.
	Serving, Ready float64
	// Replicas includes the pods that are still starting.
	Replicas float64

	MaxWait, Startup time.Duration
	// Budget is the share of the messages that may be late.
	Budget float64
	// Constrained says that the count cannot follow the advice, so that late messages are no reason for more reserve.
	Constrained bool
}

// Model is what has been learned about one queue. The zero Model knows nothing. Its methods never change a Model that
// the caller holds.
type Model struct {
	// age is in seconds.
	age     float64
	rate    podRate
	reserve reserve

	// The rest describes only the last few minutes, and is not saved.
	seen    time.Time
	history history
	watch   watch
	// backlogged says that enough messages waited at the last reading to keep every pod busy.
	backlogged bool
	// level is the recent mean of the arrivals, and overdue the number of messages that have waited too long.
	level, overdue float64
	// lastOverdue is when there last were such messages, in the history's time.
	lastOverdue float64
}

const (
	// shortestStep is the least time between two readings that are told apart.
	shortestStep = 500 * time.Millisecond
	// longestGap is the longest time without a reading that the history outlasts, unless maxWait is longer.
	longestGap = 10 * time.Minute
	// usualStep is the time in seconds over which the depth's slope is taken, unless maxWait is short.
	usualStep = 15
	// settlingTime is the seconds of history without which no rate is believed. A broker may refresh its counters only
	// every few seconds.
	settlingTime = 10
	// A backlog is planned to be worked off in drainShare of maxWait at most. Within that, it is not worth ordering
	// pods for less than worthStarting times their start-up.
	drainShare    = 0.7
	worthStarting = 1.5
	// shortestHold is the least time, in seconds, for which a need keeps its pods.
	shortestHold = 60
	// sinkShare is the share of the recent arrivals that an empty queue is taken to have, if only its depth is known.
	sinkShare = 0.8
)

// Age returns the length of the history that the model has learned from.
func (m *Model) Age() time.Duration { return time.Duration(m.age * float64(time.Second)) }

// Seen returns the time of the last reading, which is zero after a restart.
func (m *Model) Seen() time.Time { return m.seen }

// horizons are the spans of time, in seconds, that follow from the settings.
type horizons struct {
	maxWait, startup float64
	// step is the shortest span over which a slope means something.
	step float64
	// slack is how long a message can wait before a pod must be ordered for it.
	slack float64
	// drain is the time in which a backlog is planned to be worked off.
	drain float64
	// hold is how long a need keeps its pods.
	hold float64
}

func (o *Observation) horizons() horizons {
	h := horizons{maxWait: o.MaxWait.Seconds(), startup: o.Startup.Seconds()}
	h.step = min(usualStep, h.maxWait/4)
	h.slack = max(h.maxWait-h.startup, 0)
	// A sudden batch has only the time that is left once it has been seen and pods have started.
	h.drain = min(drainShare*h.maxWait, max(h.slack-h.step, worthStarting*h.startup))
	h.hold = max(shortestHold, h.maxWait)
	return h
}

// Learn returns the model after one more reading.
func (m Model) Learn(o *Observation) Model {
	h := o.horizons()
	gap := o.Time.Sub(m.seen)
	if len(m.history) == 0 || gap.Abs() > max(longestGap, o.MaxWait) {
		return m.startOver(o)
	}
	if gap < shortestStep {
		return m
	}
	elapsed := gap.Seconds()
	m.seen = o.Time
	m.age += elapsed
	m.record(o, &h, elapsed)

	var arrivals float64
	if window, known := m.lastWindow(o); known {
		arrivals = m.learnFromRates(o, &h, &window, elapsed)
	} else {
		arrivals = m.learnFromDepth(&h, elapsed)
		m.watch.goOnWithoutRates(m.history.last().time)
	}
	now := m.history.last()
	now.arrived += arrivals * elapsed
	m.level = m.history.over(h.slack + h.step).arrivals()
	m.learnReserve(o, &h, elapsed)
	now.need = m.need(o, &h).pods()
	return m
}

// startOver keeps only what stays true through a time without readings.
func (m *Model) startOver(o *Observation) Model {
	fresh := Model{age: m.age, rate: m.rate, reserve: m.reserve, seen: o.Time}
	fresh.history = history{{depth: o.Depth, need: o.Replicas}}
	fresh.backlogged = fresh.isBacklog(o, new(o.horizons()))
	return fresh
}

func (m *Model) isSettled() bool { return m.history.last().time >= settlingTime }

// isBacklog reports whether so many messages wait that no pod is likely to have been idle of late. A few seconds' worth
// prove nothing, since a consumer may commit its progress only that often.
func (m *Model) isBacklog(o *Observation, h *horizons) bool {
	throughput := m.rate.mean * o.Serving
	if o.Completions != nil {
		throughput = max(throughput, *o.Completions)
	}
	return o.Waiting > throughput*h.step/2
}

// record adds a reading to the history. Its completions and arrivals are left to the caller.
func (m *Model) record(o *Observation, h *horizons, elapsed float64) {
	wasBacklogged := m.backlogged
	m.backlogged = m.isBacklog(o, h)
	p := *m.history.last()
	p.time += elapsed
	p.depth = o.Depth
	p.served += o.Serving * elapsed
	if wasBacklogged && m.backlogged {
		p.busy += o.Serving * elapsed
	}
	m.history = m.history.with(p, max(h.maxWait+h.step, h.startup+h.step, h.hold, longestEvidence))
}

// lastWindow returns the span that the source's rates cover, with their completions. It reports false without rates.
func (m *Model) lastWindow(o *Observation) (window span, known bool) {
	window = m.history.over(o.Window.Seconds())
	switch {
	case o.Completions != nil:
		window.completed = *o.Completions * window.seconds
	case o.Arrivals != nil:
		window.completed = max(*o.Arrivals*window.seconds-window.growth, 0)
	default:
		return span{}, false
	}
	return window, window.seconds > 0
}

// learnFromRates takes in a window whose completions are known, and returns the rate of arrivals.
func (m *Model) learnFromRates(o *Observation, h *horizons, window *span, elapsed float64) (arrivals float64) {
	step := m.history.over(elapsed)
	completed := window.completions() * elapsed
	if window.wasBusy() {
		// The window's completions are spread over it as its pods were.
		completed = window.perPod() * step.served
	}
	m.history.last().completed += completed

	if m.isSettled() {
		m.watchPods(o, h, window)
		if m.watch.trusts(m.history.last().time) {
			m.rate.observe(window, elapsed)
		}
	}
	return max(window.completed+window.growth, 0) / window.seconds
}

// learnFromDepth takes in a reading without rates, and returns an estimate of the rate of arrivals.
func (m *Model) learnFromDepth(h *horizons, elapsed float64) (arrivals float64) {
	length := max(h.step, elapsed)
	step := m.history.over(length)
	before := m.history.between(2*length, length)
	m.rate.infer(&before, &step, elapsed/length)

	// This is exact if the pods were busy throughout, and otherwise too high.
	capacity := m.rate.mean * step.pods()
	arrivals = max(capacity+step.slope(), 0)
	isEmpty := m.history.last().depth <= capacity*h.step/10
	// An empty queue hides the load, so the count has to sink until the load shows again. After a restart it sinks from
	// what the pods can carry.
	if isEmpty && before.seconds > 0 {
		arrivals = min(arrivals, max(sinkShare*m.level, step.slope()))
	}
	m.history.last().completed += max(arrivals*elapsed-m.history.over(elapsed).growth, 0)
	return arrivals
}

// fading returns the weight that remains after a time, in a mean that remembers the given span.
func fading(elapsed, memory float64) float64 { return math.Exp(-elapsed / memory) }
