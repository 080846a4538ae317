package model

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/simulate/trace"
)

// strainedAbove is the share of the pods' capacity above which load counts towards Score.StrainedShare.
const strainedAbove = 0.9

// Score is what a run cost, and what it left unserved.
type Score struct {
	PodHours float64 `json:"podHours"`
	// UnservedShare is the part of the load that was not served, from 0 to 1.
	UnservedShare float64 `json:"unservedShare"`
	// StrainedShare is the part that would have gone unserved if the pods had a tenth less capacity. It shows how close
	// a run came to overload. It is 0 in queue mode.
	StrainedShare float64 `json:"-"`
	// OverloadedSeconds is the time in which load went unserved, or had to wait for longer than Model.LateAfter.
	OverloadedSeconds int   `json:"overloadedSeconds"`
	ScaleChanges      int   `json:"scaleChanges"`
	PeakReplicas      int32 `json:"peakReplicas"`
	// EstimatedUnservedShare is the Adaptive strategy's own estimate at the end of the run, which covers about a
	// day.
	EstimatedUnservedShare *float64 `json:"estimatedUnservedShare,omitempty"`
	// Wait is set in queue mode.
	Wait *Wait `json:"wait,omitempty"`
	// Latency is set if there is a service time.
	Latency *Latency `json:"latency,omitempty"`
}

// Wait is the time that the load which was served spent in the queue.
type Wait struct {
	MeanSeconds    float64 `json:"meanSeconds"`
	LongestSeconds int     `json:"longestSeconds"`
	// LateShare is the part of the load that waited longer than Model.LateAfter, or was dropped. It is set if there is
	// such a time.
	LateShare *float64 `json:"lateShare,omitempty"`
	// Learned is what the Adaptive strategy knew at the end of the run, if a metric has a maxWait. The two fields after
	// it are set once it knows a pod's rate. Its estimate covers about a day.
	Learned            *decide.WaitDetails `json:"-"`
	LearnedPodRate     *float64            `json:"learnedPodRate,omitempty"`
	EstimatedLateShare *float64            `json:"estimatedLateShare,omitempty"`
}

// Options adjust one run.
type Options struct {
	// ScoreFrom is the second from which the run is scored. The time before it only warms the autoscaler up.
	ScoreFrom int
	// Earlier, if set, receives the score of that time.
	Earlier *Score
	// Timeline, if set, is filled in.
	Timeline *Timeline
	// Replicas, if set, receives the replica count over the whole run. It costs far less than a timeline.
	Replicas *trace.Trace
}

// run holds the state of one autoscaler's simulation.
type run struct {
	*Model
	Options
	plan *policy.Plan
	// policy is set if the plan has no schedules, so that one policy applies throughout.
	policy  *decide.Policy
	period  int
	load    trace.Cursor
	pods    podSet
	queue   queue
	sources []*metricSource
	obs     decide.Observation
	engine  decide.Sequence
	// inFlight is the queued load that the pods worked on in the last second, in thousandths.
	inFlight int64
	// requests is nil unless there is a service time.
	requests *requests

	outlook                                 *decide.AdaptiveDetails
	learned                                 *decide.WaitDetails
	score                                   Score
	podSeconds, offered, unserved, strained float64
}

// Run replays the load for an autoscaler that has passed Check.
func (m *Model) Run(ctx context.Context, a *Autoscaler, options Options) (Score, error) {
	r := newRun(m, a, options)
	r.initialize()
	if r.Replicas != nil {
		*r.Replicas = trace.Trace{Name: "replicas", Start: m.Load.Start, Seconds: m.Load.Seconds}
	}
	for second, due, turns := 0, 0, 0; second < m.Load.Seconds; turns++ {
		if turns%(1<<12) == 0 && ctx.Err() != nil {
			return Score{}, ctx.Err()
		}
		if second == options.ScoreFrom {
			if options.Earlier != nil {
				*options.Earlier = r.finish(second)
			}
			r.resetScore()
		}
		r.pods.markReady(second)
		if second == due {
			r.evaluate(second)
			r.pods.markReady(second)
			due += r.period
		}
		until := r.steadyUntil(second, due)
		r.serve(second, until)
		second = until
	}
	return r.finish(m.Load.Seconds), nil
}

func newRun(m *Model, a *Autoscaler, options Options) *run {
	plan := *a.Plan
	plan.Metrics = nil
	plan.Hold = nil
	plan.DryRun = false
	if plan.Sleep != nil {
		plan.Sleep = new(*plan.Sleep)
		plan.Sleep.Period = time.Duration(seconds(plan.SyncPeriod)) * time.Second
	}
	if m.CannotWake(a.Plan) {
		plan.KeepAwake("a metric that would wake the workload is not simulated")
	}
	r := &run{
		Model:   m,
		Options: options,
		plan:    &plan,
		period:  seconds(plan.SyncPeriod),
		load:    m.Load.From(m.Load.Start),
		pods:    podSet{start: m.Load.Start, resources: a.Resources, startup: seconds(m.Startup)},
		queue:   queue{maxWait: seconds(m.MaxWait), lateAfter: seconds(m.LateAfter)},
	}
	for i, metric := range a.Plan.Metrics {
		if !m.CanModel(&metric) {
			continue
		}
		source := newMetricSource(m, a, i)
		plan.Metrics = append(plan.Metrics, metric)
		r.sources = append(r.sources, source)
		// A pod's age matters until its start-up has left every window.
		startupEffects := max(r.pods.startup, source.burstFor, seconds(plan.WarmUp)) + source.lag() + r.period
		if metric.IsResource(decide.CPU) {
			startupEffects = max(startupEffects, seconds(plan.CPUInitialization))
		}
		r.pods.mergeAge = max(r.pods.mergeAge, startupEffects)
	}
	r.requests = newRequests(m, a)
	r.engine.Explain = options.Timeline != nil
	r.obs.Readings = make([]decide.Reading, len(r.sources))
	if len(plan.Schedules) == 0 {
		r.policy = plan.At(m.Load.Start)
	}
	return r
}

func (r *run) resetScore() {
	r.score = Score{}
	r.podSeconds = 0
	r.offered = 0
	r.unserved = 0
	r.strained = 0
	r.queue.served = 0
	r.queue.waited = 0
	r.queue.longest = 0
	r.queue.late = 0
	r.requests.resetScore()
}

func (r *run) policyAt(second int) *decide.Policy {
	if r.policy != nil {
		return r.policy
	}
	return r.plan.At(r.pods.time(second))
}

// initialize starts the run as if the first load had always been there, with the replicas that the autoscaler
// recommends for it.
func (r *run) initialize() {
	if r.InitialReplicas != nil {
		r.setSteadyState(*r.InitialReplicas)
		return
	}
	p := *r.policyAt(0)
	r.setSteadyState(int32(min(max(r.PodsNeeded(r.load.At(0)), 1), math.MaxInt32)))
	probe := decide.Policy{Max: math.MaxInt32, Metrics: p.Metrics}
	decision, _ := decide.Decide(&probe, decide.State{}, r.observe(0), r.Load.Start)
	var replicas int32
	for _, proposal := range decision.Proposals {
		replicas = max(replicas, proposal.Replicas, proposal.WithoutTolerance)
	}
	replicas = max(replicas, p.Min)
	if p.Sleep != nil && (replicas > 0 || r.Queue && r.load.At(0) > 0) {
		replicas = max(replicas, p.Sleep.MinAwake)
	}
	r.setSteadyState(min(replicas, p.Max))
}

// setSteadyState replaces the pods with old, Ready ones, and fills each metric's window with the first load.
func (r *run) setSteadyState(replicas int32) {
	r.pods.scale(0, longAgo)
	r.pods.scale(replicas, longAgo)
	r.pods.markReady(0)
	load := r.load.At(0)
	gauge := load
	if r.Queue {
		gauge = 0
	}
	for _, source := range r.sources {
		source.prefill(load, gauge, replicas)
	}
}

func (r *run) observe(second int) *decide.Observation {
	pods := &r.pods
	obs := &r.obs
	pods.merge(second)
	obs.Replicas = pods.replicas
	obs.StatusReplicas = pods.replicas
	obs.Asleep = pods.replicas == 0
	obs.Pods = obs.Pods[:0]
	for _, group := range pods.groups {
		obs.Pods = append(obs.Pods, &group.Pod)
	}
	obs.Activator = decide.Activator{Routed: true}
	if pods.ready == 0 && r.load.At(second) > 0 {
		obs.Activator.Waiting = 1
	}
	for i, source := range r.sources {
		obs.Readings[i] = source.read(second, pods)
		if source.queue != nil {
			r.describeQueue(source.queue, second, &obs.Readings[i])
		}
	}
	r.requests.observe(second, obs, r.plan.Metrics)
	return obs
}

func (r *run) evaluate(second int) {
	p := r.policyAt(second)
	d := r.engine.Decide(p, r.observe(second), r.pods.time(second))
	if d.Desired != d.Current {
		r.engine.Scaled(p)
		r.pods.scale(d.Desired, second)
		r.score.ScaleChanges++
	}
	if r.Replicas != nil && (second == 0 || d.Desired != d.Current) {
		r.Replicas.Points = append(r.Replicas.Points, trace.Point{At: second, Value: float64(d.Desired)})
	}
	if d.Outcome == decide.Computed {
		r.outlook = d.Proposals[d.Deciding].Adaptive
	}
	for i := range d.Proposals {
		r.learned = cmp.Or(d.Proposals[i].Wait, r.learned)
	}
	r.requests.recordDecision(d)
	if r.Timeline != nil {
		r.Timeline.recordDecision(second, r.period, d)
	}
}

// steadyUntil returns the next second, up to the one at which an evaluation is due, that may differ from this one.
func (r *run) steadyUntil(second, due int) int {
	if r.Queue || r.requests != nil || r.Timeline != nil || r.Trouble != (Trouble{}) {
		return second + 1
	}
	until := min(due, r.Load.Seconds, r.load.NextChange(second), r.pods.nextReady())
	if second < r.ScoreFrom {
		until = min(until, r.ScoreFrom)
	}
	for _, source := range r.sources {
		if source.series != nil {
			until = min(until, source.series.NextChange(second))
		}
	}
	return until
}

// serve has the Ready pods serve the load from a second up to a later one, and adds that time to the score. All of
// its seconds must be alike.
func (r *run) serve(second, until int) {
	load := r.load.At(second)
	pods := &r.pods
	capacity := r.Trouble.capacity(second, pods.ready, r.PodCapacity)
	if r.requests != nil {
		capacity = r.requests.serve(second, load, pods.ready)
	}
	work := load
	gauge := load
	var unserved, strained float64
	// A rounding error must not count as overload.
	if load <= capacity*(1+1e-9) {
		capacity = max(capacity, load)
	}
	if r.Queue {
		work, unserved = r.queue.step(second, load, capacity)
		gauge = r.queue.backlog
		r.inFlight = milli(1000 * work)
	} else if load > strainedAbove*capacity {
		unserved = max(load-capacity, 0)
		strained = load - strainedAbove*capacity
	}
	for _, source := range r.sources {
		source.record(second, until, work, gauge, pods.ready)
	}

	r.podSeconds += float64(pods.replicas) * float64(until-second)
	r.strained += strained * float64(until-second)
	// A product would round differently from this sum, and the score would depend on whether there is a timeline.
	for range until - second {
		r.offered += load
		r.unserved += unserved
	}
	r.score.PeakReplicas = max(r.score.PeakReplicas, pods.replicas)
	overloaded := unserved > 0 || r.queue.backlog > 0 && r.queue.oldestAge(second) >= r.queue.lateAfter
	if overloaded {
		r.score.OverloadedSeconds += until - second
	}
	if r.Timeline != nil {
		r.Timeline.recordSecond(second, Bucket{
			Load:       load,
			PeakLoad:   load,
			Pods:       float64(pods.replicas),
			Replicas:   pods.replicas,
			Ready:      pods.ready,
			Unserved:   unserved,
			Backlog:    r.queue.backlog,
			Missed:     r.missed(),
			Overloaded: overloaded,
		})
	}
}

func (r *run) missed() float64 {
	switch {
	case r.requests != nil:
		return r.requests.late
	case r.Queue && r.LateAfter > 0:
		return r.queue.late
	}
	return r.unserved
}

// finish returns the score of the time before a second.
func (r *run) finish(second int) Score {
	r.score.PodHours = r.podSeconds / 3600
	if r.offered > 0 {
		r.score.UnservedShare = min((r.unserved+r.queue.backlog)/r.offered, 1)
		r.score.StrainedShare = r.strained / r.offered
	}
	if r.outlook != nil && r.outlook.Age > 0 && !r.requests.teaches() {
		r.score.EstimatedUnservedShare = &r.outlook.Unserved
	}
	if r.Queue {
		r.score.Wait = &Wait{
			MeanSeconds:    r.queue.waited / max(r.queue.served, math.SmallestNonzeroFloat64),
			LongestSeconds: r.queue.longest,
			Learned:        r.learned,
		}
		if r.learned != nil && r.learned.PodRate > 0 {
			r.score.Wait.LearnedPodRate = &r.learned.PodRate
			r.score.Wait.EstimatedLateShare = &r.learned.Late
		}
		if r.LateAfter > 0 && r.offered > 0 {
			r.score.Wait.LateShare = new(min((r.queue.late+r.queue.overdue(second))/r.offered, 1))
		}
	}
	r.score.Latency = r.requests.score()
	return r.score
}
