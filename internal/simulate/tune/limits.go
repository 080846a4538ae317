package tune

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/simulate/model"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	// DefaultLowestMinimum keeps a pod serving while another is evicted.
	DefaultLowestMinimum = 2
	// rounding is the relative error that a comparison of two floats forgives.
	rounding = 1e-9
)

// Limits keep a recommendation to what is safe to apply. They bind every manifest that differs from today's. Today's
// own may break them, and is then left as it is unless one that keeps them is better.
type Limits struct {
	// MaxTarget is the highest target for CPU, as a share of the request.
	MaxTarget float64
	// LowestMinimum is the lowest minReplicas. If it is nil, that is 2, or 0 for a manifest that scales to zero. If it
	// is set, it binds today's manifest too.
	LowestMinimum *int32
	// IgnoreDisruptionBudgets allows a minimum at which the workload's PodDisruptionBudget blocks every eviction.
	IgnoreDisruptionBudgets bool
	// MaxCut is the largest share that may be taken off minReplicas, off the pods that a target gives for a load, and
	// off the pod-hours.
	MaxCut float64
	// ShortestWindow is how far the scale-down window may be shortened. The model's pods start and stop at no cost
	// but their time, so it would trade any amount of flapping for a small saving.
	ShortestWindow time.Duration
	// AllowMoreOverload leaves the budget as the only limit on overload. Otherwise today's overload is one too.
	AllowMoreOverload bool
}

func (t *Tuner) checkLimits() error {
	plan := t.autoscaler.Plan
	if lowest := t.LowestMinimum; lowest != nil &&
		(*lowest > plan.Max || *lowest == 0 && plan.Min > 0 && !plan.CanWake()) {
		return errors.New("--lowest-minimum must be at most maxReplicas, " +
			"and may be 0 only with an Object or External metric")
	}
	return nil
}

// lowestMinimum returns the lowest minReplicas that the limits allow, and the flag that loosens it.
func (t *Tuner) lowestMinimum() (lowest int32, loosenedBy string) {
	plan := t.autoscaler.Plan
	loosenedBy = "--lowest-minimum"
	switch {
	case t.LowestMinimum != nil:
		lowest = *t.LowestMinimum
	case plan.Min > 0:
		lowest = DefaultLowestMinimum
	}
	if uncut := int32(math.Ceil(float64(plan.Min) * (1 - t.MaxCut - rounding))); uncut > lowest {
		lowest = uncut
		loosenedBy = "--max-cut"
	}
	if b := t.manifest.Budget; b != nil && !t.IgnoreDisruptionBudgets && plan.Min > 0 && b.FewestPods() > lowest {
		lowest = b.FewestPods()
		loosenedBy = "the PodDisruptionBudget " + b.Name + ", --ignore-disruption-budgets"
	}
	return min(lowest, plan.Max), loosenedBy
}

func (t *Tuner) shortestWindow() time.Duration {
	return min(t.ShortestWindow, t.autoscaler.Plan.Down.Window)
}

// request returns a CPU metric's reading when the pods use what they request. It is 0 if there is no such reading.
func (t *Tuner) request(metric *decide.Metric) float64 {
	switch {
	case !metric.IsResource(decide.CPU):
		return 0
	case metric.TargetType == decide.Utilization:
		return 100
	}
	request, _ := t.autoscaler.Resources.Request(metric)
	return float64(request)
}

// allowsTargets reports whether the targets of a level are within the limits.
func (t *Tuner) allowsTargets(level int) bool {
	return !slices.ContainsFunc(t.autoscaler.Plan.Metrics, func(metric decide.Metric) bool {
		target := float64(t.target(&metric, level)) * (1 - rounding)
		request := t.request(&metric)
		return request > 0 && target > request*t.MaxTarget || target*(1-t.MaxCut) > float64(metric.Target)
	})
}

// CutsTooMuch reports whether a score has fewer pod-hours than MaxCut allows.
func (l *Limits) CutsTooMuch(score, today model.Score) bool {
	return score.PodHours < today.PodHours*(1-l.MaxCut-rounding)
}

// AddsOverload reports whether a score has more overload than today's, where that is not allowed.
func (l *Limits) AddsOverload(score, today model.Score) bool {
	return !l.AllowMoreOverload &&
		(score.UnservedShare > today.UnservedShare*(1+rounding) || score.OverloadedSeconds > today.OverloadedSeconds)
}

// isSafe reports whether a score on the earlier part of the load keeps the limits. Settings that only just avoid
// overload there would not on the next peak, so they must also come no closer to it than today's.
func (t *Tuner) isSafe(score, today model.Score) bool {
	strains := !t.AllowMoreOverload && score.StrainedShare > today.StrainedShare*(1+rounding)
	return !strains && !t.AddsOverload(score, today) && !t.CutsTooMuch(score, today)
}

// describeLimits says what bound the search, and names the flag that loosens each.
func (t *Tuner) describeLimits() string {
	var parts []string
	if slices.ContainsFunc(t.autoscaler.Plan.Metrics, func(m decide.Metric) bool { return t.request(&m) > 0 }) {
		parts = append(parts, fmt.Sprintf("no CPU target above %s of the request (--max-target)",
			text.Percent(t.MaxTarget)))
	}
	if lowest, loosenedBy := t.lowestMinimum(); lowest > 0 {
		parts = append(parts, fmt.Sprintf("no minimum below %d (%s)", lowest, loosenedBy))
	}
	if t.MaxCut < 1 {
		parts = append(parts, fmt.Sprintf("no cut of more than %s (--max-cut)", text.Percent(t.MaxCut)))
	}
	if shortest := t.shortestWindow(); shortest > time.Minute {
		parts = append(parts, fmt.Sprintf("no window under %s (--shortest-window)", text.Duration(shortest)))
	}
	if !t.AllowMoreOverload {
		parts = append(parts, "no more overload than today (--allow-more-overload)")
	}
	return text.List(parts)
}
