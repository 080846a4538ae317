package wait

import "math"

// This file notices when more pods would not help. It needs completions: from the depth alone, pods that achieve
// nothing look like a surge of the load.

// State says whether the pods complete as much as they should.
type State string

// The states of a queue's consumers.
const (
	Healthy State = ""
	// Slowed means that busy pods complete less than they used to. A few more are tried, to see whether they help.
	Slowed State = "Slowed"
	// Stalled means that busy pods complete next to nothing.
	Stalled State = "Stalled"
	// Bottlenecked means that more pods were tried, and together completed little more.
	Bottlenecked State = "Bottlenecked"
)

const (
	// These are shares of what the pods should complete. Below the first they are Stalled, and below the second they
	// are Slowed until they are back at the third.
	stalledBelow = 0.1
	slowedBelow  = 0.8
	healthyFrom  = 0.9
	// trialGrowth is the most that one trial multiplies the pods by, and leastTrial the least that is judged.
	trialGrowth = 1.5
	leastTrial  = 1.2
	// Bottlenecked pods get spareShare more than their completions need, so that it shows when the bottleneck is gone.
	spareShare = 0.25

	// The rest are in seconds. A source's rates may lag by rateLag.
	rateLag = 15
	// longestEvidence is the longest span over which the completions of slow pods are added up.
	longestEvidence = 300
	// A trial that has not come about within trialPatience and two start-ups is given up.
	trialPatience = 300
	// retryAfter is how long a finding stands before it is put to the test again.
	retryAfter = 900
	// blindPatience is how long a finding stands while the completions are not known.
	blindPatience = 120
)

// watch follows the consumers from one State to the next.
type watch struct {
	state State
	// since is when the state began, in the history's time.
	since float64
	// limit is the most pods that the state allows, and before is how many served when the trouble began.
	limit, before float64
	// base is what the pods completed before a trial, and tried what they completed in it.
	base, tried Throughput
	// quietUntil is when the source's rates stop reaching back into the last trouble.
	quietUntil float64
	// lastLook is when the completions were last known.
	lastLook float64
}

// Throughput is how many messages a number of busy pods completed in a second.
type Throughput struct {
	Pods        float64 `json:"pods"`
	Completions float64 `json:"completions"`
}

// trusts reports whether the completions at a time show how fast a pod works.
func (w *watch) trusts(now float64) bool { return w.state == Healthy && now >= w.quietUntil }

// goOnWithoutRates drops a finding that can no longer be checked, since it would limit the count for ever.
func (w *watch) goOnWithoutRates(now float64) {
	if now-w.lastLook > blindPatience {
		*w = watch{}
	}
}

// evidence compares what the pods have completed with what they should have.
type evidence struct {
	span
	now float64
	// expected is in messages.
	expected float64
	// steady says that the same pods were busy throughout.
	steady bool
}

func (e *evidence) throughput() Throughput { return Throughput{e.pods(), e.completions()} }

// fallsShortOf reports whether less than a share of the expected messages was completed, by more than chance explains.
func (e *evidence) fallsShortOf(share float64) bool {
	return e.completed < min(share*e.expected, e.expected-3*math.Sqrt(e.expected))
}

func (m *Model) gatherEvidence(o *Observation, window *span) evidence {
	e := evidence{span: *window, now: m.history.last().time}
	rate := m.rate.mean
	if needed := min(divide(enoughMessages, rate*o.Serving), longestEvidence); needed > window.seconds {
		e.span = m.history.over(needed)
	}
	// Pods that have just come may not show in the rates yet.
	lagged := m.history.between(e.seconds+rateLag, rateLag)
	e.expected = rate * e.busy
	if lagged.seconds > 0 {
		e.expected = min(e.expected, rate*lagged.pods()*e.seconds)
	}
	isSame := func(pods float64) bool { return math.Abs(pods-o.Ready) <= 0.05*o.Ready }
	e.steady = e.wasBusy() && isSame(e.pods()) && isSame(lagged.pods())
	return e
}

// watchPods moves to the state that the latest completions show.
func (m *Model) watchPods(o *Observation, h *horizons, window *span) {
	w := &m.watch
	e := m.gatherEvidence(o, window)
	switch {
	case !m.rate.known(), e.now < w.quietUntil:
	case !m.backlogged:
		if w.state != Healthy {
			w.recover(&e)
		}
	case w.state == Stalled:
		m.watchStall(&e)
	case e.fallsShortOf(stalledBelow):
		if w.state == Healthy {
			w.before = o.Ready
		}
		// The one extra pod helps if a single message blocks the only consumer.
		*w = watch{state: Stalled, since: e.now, before: w.before, limit: math.Ceil(w.before) + 1}
	case w.state == Slowed:
		m.watchTrial(&e, h)
	case w.state == Bottlenecked:
		w.watchBottleneck(o, &e)
	case e.fallsShortOf(slowedBelow):
		w.startTrial(o, &e)
	}
	w.lastLook = e.now
}

// recover ends the trouble. The rates still cover some of it, so they are not judged or learned from for a while.
func (w *watch) recover(e *evidence) { *w = watch{quietUntil: e.now + e.seconds} }

// startTrial keeps the count until it is known what these pods complete.
func (w *watch) startTrial(o *Observation, e *evidence) {
	*w = watch{state: Slowed, since: e.now, before: o.Ready, limit: o.Replicas}
}

func (m *Model) watchStall(e *evidence) {
	w := &m.watch
	switch {
	case e.completed > stalledBelow*e.expected && e.completed > 0:
		w.recover(e)
	case e.now-w.since >= retryAfter && e.steady && e.completed >= 1:
		// Pods that go on working this slowly may be what a release has brought. A trial will tell.
		*w = watch{state: Slowed, since: e.now, before: w.limit, limit: w.limit}
		m.rate.mean = 2 * e.perPod()
	}
}

// watchTrial waits for a steady reading of the slowed pods, and then for one of more pods.
func (m *Model) watchTrial(e *evidence, h *horizons) {
	w := &m.watch
	now := e.throughput()
	switch {
	case e.wasBusy() && e.perPod() >= healthyFrom*m.rate.mean:
		w.recover(e)
	case e.now-w.since > trialPatience+2*h.startup && e.wasBusy() && e.completed > 0:
		m.acceptSlowness(e)
	case !e.steady || e.now-w.since < e.seconds/2 || e.completed <= 0:
	case w.base.Pods == 0:
		w.base = now
		w.limit = max(w.limit, math.Floor(trialGrowth*w.before), math.Ceil(leastTrial*now.Pods))
	case math.Round(now.Pods) < max(math.Floor(leastTrial*w.base.Pods), math.Round(w.base.Pods)+1):
	case helped(w.base, now):
		m.acceptSlowness(e)
	default:
		limit := min(math.Ceil((1+spareShare)*now.Completions/m.rate.mean), math.Round(w.base.Pods))
		*w = watch{state: Bottlenecked, since: e.now, before: limit, limit: limit, base: w.base, tried: now}
	}
}

// acceptSlowness ends a trial with the finding that the pods have simply become slower.
func (m *Model) acceptSlowness(e *evidence) {
	m.rate.replace(&e.span)
	m.watch = watch{}
}

// helped reports whether added pods completed at least half as much each as the earlier ones.
func helped(fewer, more Throughput) bool {
	return (more.Completions-fewer.Completions)/(more.Pods-fewer.Pods) >= fewer.Completions/fewer.Pods/2
}

func (w *watch) watchBottleneck(o *Observation, e *evidence) {
	switch ceiling := w.tried.Completions; {
	case !e.wasBusy():
	case e.completions() > (1+spareShare/2)*ceiling && !e.fallsShortOf(healthyFrom):
		w.recover(e)
	case e.steady && (e.completions() < slowedBelow*ceiling || e.now-w.since >= retryAfter):
		w.startTrial(o, e)
	}
}
