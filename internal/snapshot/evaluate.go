package snapshot

import (
	"errors"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
)

// Evaluation is what the engine makes of a view. Both results are dry runs.
type Evaluation struct {
	// Own is the result under the autoscaler's own strategy.
	Own *status.Result
	// Guarded is the result under that strategy, which notices more than Stock. It ignores
	// the ambiguity that stops Stock, so that the metrics can still be checked; see
	// View.AmbiguousUnderGuarded.
	Guarded *status.Result
	// History is what both went by.
	History History
}

// Evaluate runs the engine on a view, with as much of the controller's history as can be seen.
func Evaluate(a *autoscaler.Object, v *View, planner policy.Planner, now time.Time) Evaluation {
	plan := planner.Plan(&a.Autoscaler)
	return EvaluateAfter(historyOf(a, v, plan.At(now, v.Bounds...), now), a, v, plan, now)
}

// EvaluateAfter is Evaluate with a given history, which may have come about under another spec.
func EvaluateAfter(h History, a *autoscaler.Object, v *View, plan *policy.Plan, now time.Time) Evaluation {
	return Evaluation{
		Own:     h.evaluateUnder(plan.Strategy, a, v, plan, now),
		Guarded: h.evaluateUnder(decide.Guarded, a, v, plan, now),
		History: h,
	}
}

func (h *History) evaluateUnder(
	strategy decide.Strategy, a *autoscaler.Object, v *View, plan *policy.Plan, now time.Time,
) *status.Result {
	r := &status.Result{
		Time:     now,
		Target:   a.Target().String(),
		Policy:   plan.At(now, v.Bounds...),
		Withheld: &status.Condition{Reason: status.ReasonDryRun},
	}
	if v.ScaleError != "" {
		r.ReadErr = errors.New(v.ScaleError)
		return r
	}
	r.Policy.Strategy = strategy
	r.Policy.DryRun = true
	obs := v.Observation
	// If there are readings, the selector is usable, and an error can only say that it is ambiguous.
	if strategy.FollowsOwners() && !plan.Strategy.FollowsOwners() && obs.Readings != nil {
		obs.SelectorError = nil
	}
	r.Decision, _ = decide.Decide(r.Policy, h.state, &obs, now)
	for i := range r.Decision.Constraints {
		c := &r.Decision.Constraints[i]
		c.AtLatest = h.boundsOnly(c.Rule)
	}
	for i := range r.Decision.Proposals {
		// A failure that the history does not have began at some unknown time, and not just now.
		if p := &r.Decision.Proposals[i]; p.FailingSince.Equal(now) {
			p.FailingSince = time.Time{}
		}
	}
	r.Remarks = narrate.Remarks(r.Policy, &r.Decision)
	return r
}
