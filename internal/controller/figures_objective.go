package controller

import "github.com/bellows-autoscaler/bellows/internal/engine/decide"

// This file has the series on how well the Adaptive strategy meets a metric's objective.

var (
	objectiveMissedDesc = newObjectDesc("bellows_objective_missed_ratio",
		"The share of the load, messages or requests that missed the objective over about a day.",
		"metric", "objective")
	objectiveBudgetDesc = newObjectDesc("bellows_objective_budget_ratio",
		"The share that may miss the objective.", "metric", "objective")
	podCapacityDesc = newObjectDesc("bellows_objective_pod_capacity",
		"What one pod has been learned to carry: messages a second under a wait, or the metric's load under a latency.",
		"metric", "objective")
)

type objectiveFigures struct {
	// kind is the value of the label "objective". It is empty until the metric has a share to show.
	kind           string
	missed, budget float64
	// podCapacity is zero if the spec states it, so that nothing is learned.
	podCapacity float64
}

func objectiveOf(p *decide.Proposal) objectiveFigures {
	switch {
	case p.Latency != nil:
		capacity := inUnitOf(&p.Metric, p.Latency.Capacity.For(&p.Metric))
		return objectiveFigures{"latency", p.Latency.SlowShare, p.Metric.Latency.Budget, capacity}
	case p.Wait != nil && p.Wait.PodRate > 0:
		return objectiveFigures{"wait", p.Wait.Late, p.Wait.Budget, p.Wait.PodRate}
	case p.Adaptive != nil && p.Adaptive.Age > 0:
		return objectiveFigures{kind: "unserved", missed: p.Adaptive.Unserved, budget: p.Adaptive.Budget}
	}
	return objectiveFigures{}
}

func (o objectiveFigures) collect(metric objectSeries) {
	if o.kind == "" {
		return
	}
	objective := metric.with(label("objective", o.kind))
	objective.gauge(objectiveMissedDesc, o.missed)
	objective.gauge(objectiveBudgetDesc, o.budget)
	if o.podCapacity > 0 {
		objective.gauge(podCapacityDesc, o.podCapacity)
	}
}
