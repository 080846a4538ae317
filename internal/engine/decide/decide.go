package decide

import "time"

// Decide evaluates one autoscaler once. It leaves its arguments unchanged and returns the state for the next call.
// A caller that goes on to write the new count reports that with [State.Scaled].
func Decide(p *Policy, prev State, obs *Observation, now time.Time) (Decision, State) {
	e := newEvaluation(p, prev, obs, now)
	e.run()
	return e.decision, e.state
}

func (e *evaluation) run() {
	idle := e.takeIdleTime()
	e.startBacklog()
	outcome := e.override()
	if outcome == "" {
		outcome = e.followMetrics(idle)
	}
	if outcome == Held || outcome == Woken || !outcome.Decided() && e.strategy.recommendsWhenUndecided {
		e.recordRecommendation(e.decision.Desired)
	}
	e.backOff()
	if !e.unexplained {
		e.findConstraints()
	}
	e.decision.Outcome = outcome
}

// NeedsMetrics reports whether Decide would look at the pods and readings of obs, so that a caller can skip
// fetching them.
func NeedsMetrics(p *Policy, prev State, obs *Observation, now time.Time) bool {
	e := newEvaluation(p, prev, obs, now)
	return e.override() == ""
}

// evaluation is one pass through the stages. They build up its decision and its next state.
type evaluation struct {
	// policy has the minimum that applies to the workload while it is awake, unless it is asleep and stays so.
	policy *Policy
	// allowsZero says that the minimum was 0 before Sleep.MinAwake raised it.
	allowsZero bool
	strategy   *properties
	obs        *Observation
	now        time.Time
	state      State
	decision   Decision
	// ignoresTolerance is set while a proposal is sized a second time, to see what the tolerance changed.
	ignoresTolerance bool

	// The rest serves a [Sequence]. inPlace says that no older State shares the slices of this one, and unexplained
	// that nobody asks what binds the count.
	inPlace, unexplained bool
	// proposals, spareMetrics and input are memory that its next evaluation uses again.
	proposals    []Proposal
	spareMetrics []MetricState
	input        sizerInput
}

func newEvaluation(p *Policy, prev State, obs *Observation, now time.Time) evaluation {
	e := evaluation{state: prev.asOf(now)}
	e.begin(p, obs, now)
	return e
}

// begin readies the evaluation for a pass that starts from its state.
func (e *evaluation) begin(p *Policy, obs *Observation, now time.Time) {
	e.allowsZero = p.Min == 0
	if obs.Replicas > 0 || !e.allowsZero {
		p = p.whileAwake()
	}
	e.policy = p
	e.strategy = p.Strategy.properties()
	e.obs = obs
	e.now = now
	e.state.seed(obs.Replicas, now)
	steps := e.decision.Steps[:0]
	e.decision = Decision{}
	e.decision.Current = obs.Replicas
	e.decision.Desired = obs.Replicas
	e.decision.Steps = steps
}

// followMetrics runs the six stages.
func (e *evaluation) followMetrics(idle idleTime) Outcome {
	if e.obs.SelectorError != nil {
		e.decision.SelectorError = e.obs.SelectorError
		return BadSelector
	}
	e.decision.BySelector = e.strategy.livePodsOnly && e.obs.OwnersUnknown
	e.decision.StuckPods = e.findStuckPods()
	e.endBacklog()

	e.proposeAll() // Measure, size and guard.
	e.trackIdleTime(idle)
	outcome := Computed
	switch {
	case len(e.policy.Metrics) == 0:
		outcome = Scheduled
		e.move(Step{Rule: NoMetrics, To: 0})
	case !e.combine():
		e.state.Needed = e.obs.Replicas
		if e.fallBack() {
			e.limit()
		}
		return MetricsFailed
	}
	e.sleepOnSchedule()
	e.state.Needed = e.decision.Desired
	e.wakeForWork()
	e.stabilize()
	e.considerSleep()
	e.fallBack()
	if !e.sleepsAtOnce() {
		e.limit()
	}
	return outcome
}

// move applies a step to the desired count and records it.
func (e *evaluation) move(step Step) {
	step.From = e.decision.Desired
	e.decision.Desired = step.To
	e.decision.Steps = append(e.decision.Steps, step)
}
