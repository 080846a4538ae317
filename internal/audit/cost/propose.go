package cost

import (
	"context"
	"math"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
)

// changeOfScaling returns the best safe change of the autoscaler that answers some waste, or nil. A workload in which
// none was seen gets no search, which would move every target up to the limit for a small gain.
func (q *inquiry) changeOfScaling(ctx context.Context, w waste, today *candidate) (*candidate, error) {
	highest := q.Search.MaxTarget
	if q.cpu == nil || q.scaler == nil {
		highest = min(highest, usualTarget/100.0)
	} else if !w.lowTarget {
		highest = min(highest, q.amount(q.cpu)/q.request(q.cpu))
	}
	usual := cpuSpec(autoscalingv2.MetricTarget{
		Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(100*highest + rounding)),
	})
	switch {
	case w.hasRhythm && q.canAddHPA():
		// The search starts from today's count as the minimum, and may halve that.
		pods := q.specReplicas
		return q.search(ctx, &candidate{scaler: q.newHPA(pods, pods+(pods+1)/2, usual)}, highest, today)
	case w.memoryIsFixed:
		return q.withoutMemory(ctx, usual, highest, today)
	case q.cpu != nil && w.idleAtMinimum >= worthwhile:
		return q.search(ctx, today, highest, today)
	case w.lowTarget:
		found, err := q.search(ctx, today, highest, today)
		if found == nil || found.plan.Min >= q.plan.Min {
			return found, err
		}
		return q.sparingMinimum(ctx, found, today)
	}
	return nil, nil
}

// sparingMinimum puts today's minimum back into a candidate, if that leaves most of its saving. A minimum that wastes
// little was probably chosen for availability.
func (q *inquiry) sparingMinimum(ctx context.Context, found, today *candidate) (*candidate, error) {
	const most = 0.8
	spared, err := q.firstSafe(ctx, today, &candidate{
		scaler: edited(found.scaler, func(spec *v1alpha1.AutoscalerSpec) { spec.MinReplicas = new(q.plan.Min) }),
	})
	saved := func(c *candidate) float64 { return 1 - c.earlier.PodHours/today.earlier.PodHours }
	if spared == nil || saved(spared) < max(most*saved(found), worthwhile) {
		return found, err
	}
	return spared, nil
}

// canAddHPA reports whether a CPU utilization can be computed, and the workload's name is free for an HPA.
func (q *inquiry) canAddHPA() bool {
	_, failure := q.resources.Request(q.cpuMetric())
	return failure == nil && !slices.ContainsFunc(q.Snapshot.Autoscalers, func(a *autoscaler.Object) bool {
		return a.Key() == q.today().Key()
	})
}

// withoutMemory drops the memory metric. If that alone would cut too much at once, a higher minimum makes it a step.
func (q *inquiry) withoutMemory(
	ctx context.Context, usual autoscalingv2.MetricSpec, highest float64, today *candidate,
) (*candidate, error) {
	onCPU := []v1alpha1.MetricSpec{{MetricSpec: usual}}
	if q.cpu != nil {
		onCPU = []v1alpha1.MetricSpec{*q.cpuSpecIn(&q.scaler.Spec)}
	}
	plain := edited(q.scaler, func(spec *v1alpha1.AutoscalerSpec) {
		spec.Metrics = onCPU
		spec.MinReplicas = new(min(max(q.plan.Min, int32(q.floor())), spec.MaxReplicas))
	})
	if q.cpu == nil || q.amount(q.cpu) <= q.Search.MaxTarget*q.request(q.cpu) {
		if c, err := q.firstSafe(ctx, today, &candidate{scaler: plain}); c != nil || err != nil {
			return c, err
		}
	}
	start := edited(plain, func(spec *v1alpha1.AutoscalerSpec) {
		spec.MinReplicas = new(min(int32(math.Ceil(today.replicas.Quantile(0.5))), spec.MaxReplicas))
	})
	return q.search(ctx, &candidate{scaler: start}, highest, today)
}

// search tunes a candidate with no CPU target above highest, and returns the result if it is safe, or else nil.
func (q *inquiry) search(ctx context.Context, start *candidate, highest float64, today *candidate) (*candidate, error) {
	if start.tuner == nil {
		if _, err := q.replay(ctx, start); err != nil {
			return nil, err
		}
	}
	start.tuner.MaxTarget = highest
	result, err := start.tuner.Search(ctx)
	if err != nil || len(result.Edits) == 0 {
		return nil, err
	}
	tuned := &result.Edited.Autoscaler.Spec
	plain := edited(start.scaler, func(spec *v1alpha1.AutoscalerSpec) {
		spec.MinReplicas = tuned.MinReplicas
		spec.Metrics = tuned.Metrics
	})
	whole := &candidate{scaler: edited(plain, func(spec *v1alpha1.AutoscalerSpec) { spec.Behavior = tuned.Behavior })}
	q.score(whole, result.Tuned)
	switch {
	case equality.Semantic.DeepEqual(plain.Spec.Behavior, tuned.Behavior):
		return q.firstSafe(ctx, today, whole)
	case plain.Followed != nil:
		// The behavior of a parked HPA cannot be patched.
		return q.firstSafe(ctx, today, &candidate{scaler: plain})
	}
	// A change of behavior is proposed only if the rest is not safe without it.
	return q.firstSafe(ctx, today, &candidate{scaler: plain}, whole)
}

// changeOfRequests returns smaller requests with the CPU target that keeps the count the same, or nil if that is not
// safe. The limits may allow only a lower target, which the replay then shows the cost of.
func (q *inquiry) changeOfRequests(ctx context.Context, w waste, today *candidate) (*candidate, error) {
	c := &candidate{scaler: today.scaler, requests: w.requests}
	resized := withRequests(q.resources, w.requests)
	// An autoscaler that another controller owns, or whose minimum is below the limits, is left as it is.
	isEditable := q.scalerOwner == "" && (q.plan.Min == 0 || float64(q.plan.Min) >= q.floor())
	switch same := q.equivalentTarget(resized); {
	case same != nil && isEditable:
		target := int32(min(same.Target, q.highestTarget()))
		c.scaler = edited(q.scaler, func(spec *v1alpha1.AutoscalerSpec) {
			spec.Metrics = policy.Metrics(spec)
			if metric := q.cpuSpecIn(spec); metric.Resource != nil {
				metric.Resource.Target.AverageUtilization = &target
			} else {
				metric.ContainerResource.Target.AverageUtilization = &target
			}
		})
	case q.scaler != nil && q.cpu != nil && q.cpu.TargetType == decide.AverageValue:
		// A target in cores stays as it is, and so becomes a larger share of the request.
		if request, _ := resized.Request(q.cpu); q.amount(q.cpu) > cores(request)*q.Search.MaxTarget &&
			cores(request) < q.request(q.cpu) {
			return nil, nil
		}
	}
	return q.firstSafe(ctx, today, c)
}

// cpuSpecIn returns the place of the CPU metric in a spec that has today's metrics.
func (q *inquiry) cpuSpecIn(spec *v1alpha1.AutoscalerSpec) *v1alpha1.MetricSpec {
	return &spec.Metrics[slices.Index(q.plan.Metrics, *q.cpu)]
}

// firstSafe returns the first candidate that keeps the limits on the earlier part of the history, or nil.
func (q *inquiry) firstSafe(ctx context.Context, today *candidate, candidates ...*candidate) (*candidate, error) {
	for _, c := range candidates {
		if c.plan == nil {
			if _, err := q.replay(ctx, c); err != nil {
				return nil, err
			}
		}
		flaps := q.flapRate(c.replicas) >= max(flapsPerDay, 1.1*q.flapRate(today.replicas))
		if !flaps && q.keepsLimits(c.earlier, today.earlier) {
			return c, nil
		}
	}
	return nil, nil
}

// edited returns a copy of an autoscaler with another spec.
func edited(scaler *autoscaler.Object, edit func(*v1alpha1.AutoscalerSpec)) *autoscaler.Object {
	changed := *scaler
	changed.Spec = *scaler.Spec.DeepCopy()
	edit(&changed.Spec)
	return &changed
}
