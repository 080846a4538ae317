package decide

import (
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/engine/forecast"
	"github.com/bellows-autoscaler/bellows/internal/engine/latency"
	"github.com/bellows-autoscaler/bellows/internal/engine/wait"
)

// State is what one evaluation leaves for the next. The zero State is that of a new autoscaler. Its slices are never
// changed in place, so an old State stays valid when a decision has to be made again.
type State struct {
	// ScaleDownWindow holds each recommendation that no later one has matched or exceeded, oldest and so largest
	// first. ScaleUpWindow is the same for the smallest. The extreme of any window is among them, however often the
	// autoscaler is evaluated.
	ScaleDownWindow []Recommendation `json:"highs,omitempty"`
	ScaleUpWindow   []Recommendation `json:"lows,omitempty"`
	// Changes holds the recent scale writes, as signed differences.
	Changes []Recommendation `json:"changes,omitempty"`
	// UnknownBefore is the time before which there may have been scale writes that Changes does not hold.
	UnknownBefore time.Time `json:"unknownBefore,omitzero"`
	// LastUp and LastDown are the times of the last scale-up and the last scale-down.
	LastUp   time.Time `json:"lastUp,omitzero"`
	LastDown time.Time `json:"lastDown,omitzero"`

	// Replicas is the count that the last evaluation left, and Needed the count that the load then asked for.
	Replicas int32 `json:"replicas"`
	Needed   int32 `json:"needed"`
	// LastOwnChange is Bellows's last write, as a signed difference. It is 0 once someone else has written.
	LastOwnChange int32 `json:"unanswered,omitempty"`
	// Reverts holds the recent outside writes that reversed one of Bellows's.
	Reverts []Recommendation `json:"undone,omitempty"`
	// HoldApplied is the end of the last hold whose count was reached.
	HoldApplied time.Time `json:"holdApplied,omitzero"`

	// IdleSince is when the work stopped, under Activation or Sleep, and IdleSeen when that was last confirmed. Time
	// without evaluations moves both forward, so that it does not count as idle.
	IdleSince time.Time `json:"idleSince,omitzero"`
	IdleSeen  time.Time `json:"idleSeen,omitzero"`
	// Backlog says when connections waited at the activator during the latest wake. It is not saved in the status.
	Backlog Backlog `json:"backlog,omitzero"`
	// Removed is how many pods the scale-down at LastDown removed.
	Removed int32 `json:"removed,omitempty"`
	// Startup is how long pods take to become Ready, learned from those that did so up to LastReady.
	Startup   time.Duration `json:"startup,omitempty"`
	LastReady time.Time     `json:"lastReady,omitzero"`

	// Metrics has an entry for each of the policy's metrics, in their order.
	Metrics []MetricState `json:"metrics,omitempty"`
}

// MetricState is what is remembered of one metric. Each field but the key belongs to the measure stage or to one sizer.
type MetricState struct {
	Key MetricKey `json:"key"`
	// FailingSince belongs to the measure stage. It is zero while the metric works.
	FailingSince time.Time `json:"failingSince,omitzero"`
	// LastScaleReading belongs to the ratio sizer. It is kept until a later reading can reflect that scaling.
	LastScaleReading *ScaleReading `json:"acted,omitempty"`
	// Baseline and Unresponsive belong to the measure stage. Baseline is where the reading was when it last moved.
	Baseline     Baseline      `json:"baseline,omitzero"`
	Unresponsive *Unresponsive `json:"unresponsive,omitempty"`
	// Overruled belongs to the forecast sizer. It says that a bound, a trial or another metric caused the last
	// scaling.
	Overruled bool `json:"overruled,omitempty"`
	// OnTrial belongs to the latency sizer. It says that a trial caused the last scaling.
	OnTrial bool `json:"onTrial,omitempty"`
	// Learned is the forecast sizer's model. It is replaced, and never changed in place.
	Learned *forecast.Model `json:"-"`
	// Wait is the wait sizer's model, which is likewise replaced.
	Wait *wait.Model `json:"-"`
	// Latency is the latency sizer's model, which is likewise replaced.
	Latency *latency.Model `json:"-"`
}

// ScaleReading is the reading that a metric had when the workload was scaled.
type ScaleReading struct {
	Time time.Time `json:"time"`
	Grew bool      `json:"grew"`
	// Sampled is the time of the newest sample.
	Sampled time.Time `json:"sampled"`
	// Level is the reading in the unit of the target, and Replicas the count that it asked for.
	Level    int64 `json:"level"`
	Replicas int32 `json:"replicas"`
}

// Baseline is a reading, and the number of pods that it was taken over.
type Baseline struct {
	Pods  int32 `json:"pods"`
	Level int64 `json:"level"`
}

// Recommendation is a replica count with its time. State.Changes uses it for a difference of counts.
type Recommendation struct {
	Replicas int32     `json:"replicas"`
	Time     time.Time `json:"time"`
}

// Resumed returns the state with which to go on after a time without evaluations, such as a restart. It enters the
// current count in both stabilization windows. If the state has another count or no history, the workload may have
// been scaled meanwhile, so every scale-down policy is also treated as used up.
func (s State) Resumed(replicas int32, now time.Time) State {
	idle := idleTime{s.IdleSince, s.IdleSeen}.skipping(now.Sub(s.IdleSeen))
	s.IdleSince = idle.since
	s.IdleSeen = idle.seen
	if s.Replicas != replicas || len(s.ScaleDownWindow) == 0 {
		s.UnknownBefore = now
		s.LastDown = now
		s.Removed = 0
		s.Replicas = replicas
		s.Needed = replicas
		s.LastOwnChange = 0
	}
	return s.withRecommendation(replicas, now)
}

// WithoutHistory returns the part of the state that stays true no matter who has been scaling the workload.
func (s State) WithoutHistory() State {
	kept := State{HoldApplied: s.HoldApplied, Startup: s.Startup}
	for _, m := range s.Metrics {
		kept.Metrics = append(kept.Metrics, m.learnedOnly(m.Key))
	}
	return kept
}

// Scaled returns the state after a successful write of the decision's count.
func (s State) Scaled(p *Policy, d *Decision, now time.Time) State {
	change := d.Desired - d.Current
	s.Replicas = d.Desired
	s.LastOwnChange = change
	if d.Outcome == Held {
		s.HoldApplied = d.Steps[0].Until
	}
	// A repair only returns to an earlier count, which the cooldowns and rate limits have counted already.
	if d.Outcome == Repaired {
		return s
	}
	if change > 0 {
		s.LastUp = now
	} else {
		s.LastDown = now
		s.Removed = -change
	}

	// The limits of each direction also read the other's changes, so the longest period of either applies.
	strategy := p.Strategy.properties()
	var longest time.Duration
	for _, limit := range slices.Concat(p.Up.Limits, p.Down.Limits) {
		longest = max(longest, strategy.periodOf(limit))
	}
	s.Changes = Recent(appended(s.Changes, Recommendation{change, now}), longest, now)

	s.Metrics = slices.Clone(s.Metrics)
	for i := range min(len(s.Metrics), len(d.Proposals)) {
		s.Metrics[i].recordScaling(strategy, &d.Proposals[i], d, now)
	}
	return s
}

// carriedOver returns the state with which the metric at an index of the policy starts an evaluation. A metric that
// was edited or moved keeps only what was learned about its load.
func carriedOver(m *Metric, index int, previous []MetricState, now time.Time) MetricState {
	key := m.Key()
	if index < len(previous) && previous[index].Key == key {
		return previous[index].asOf(now)
	}
	sameLoad := func(old MetricState) bool { return old.Key.Name == m.Name && old.Key.Container == m.Container }
	if index >= len(previous) || !sameLoad(previous[index]) {
		index = slices.IndexFunc(previous, sameLoad)
	}
	if index < 0 {
		return MetricState{Key: key}
	}
	return previous[index].learnedOnly(key)
}

// seed starts a new history with the current count, since an empty window would look like a long time without load.
func (s *State) seed(replicas int32, now time.Time) {
	if len(s.ScaleDownWindow) == 0 {
		s.Replicas = replicas
		s.Needed = replicas
		s.recommend(replicas, replicas, now, appended)
	}
}

// withRecommendation enters the same count in both stabilization windows.
func (s State) withRecommendation(replicas int32, now time.Time) State {
	s.recommend(replicas, replicas, now, appended)
	return s
}

// recommend enters a count in each stabilization window, and drops the entries that it supersedes.
func (s *State) recommend(forDown, forUp int32, now time.Time, add appender) {
	highs := len(s.ScaleDownWindow)
	for highs > 0 && s.ScaleDownWindow[highs-1].Replicas <= forDown {
		highs--
	}
	lows := len(s.ScaleUpWindow)
	for lows > 0 && s.ScaleUpWindow[lows-1].Replicas >= forUp {
		lows--
	}
	s.ScaleDownWindow = add(s.ScaleDownWindow[:highs], Recommendation{forDown, now})
	s.ScaleUpWindow = add(s.ScaleUpWindow[:lows], Recommendation{forUp, now})
}

// Recent returns the entries of a history that lie within the span before now. The history must be oldest first.
func Recent(history []Recommendation, span time.Duration, now time.Time) []Recommendation {
	start := now.Add(-span)
	for len(history) > 0 && !history[0].Time.After(start) {
		history = history[1:]
	}
	return history
}

// within reports whether t is less than span before now. The comparison is strict, so that a 60 s period spans four
// evaluations that are 15 s apart, as it does for a controller that is always a little late.
func within(t time.Time, span time.Duration, now time.Time) bool { return t.After(now.Add(-span)) }

// An appender adds an entry to a history.
type appender func([]Recommendation, Recommendation) []Recommendation

func appendedInPlace(history []Recommendation, r Recommendation) []Recommendation {
	return append(history, r)
}

// appended is append that always copies, because an older State may share the slice.
func appended(history []Recommendation, r Recommendation) []Recommendation {
	return append(append(make([]Recommendation, 0, len(history)+1), history...), r)
}
