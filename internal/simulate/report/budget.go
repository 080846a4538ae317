package report

import (
	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/simulate/scenario"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// budgetOf returns the share of the load that a run may leave unserved or late. It is the adaptive.maxUnserved of the
// run's manifest whatever the strategy, so that the strategies are held to the same budget.
func budgetOf(s *scenario.Scenario, run int) float64 {
	manifest := s.Manifests[run*len(s.Manifests)/len(s.Autoscalers)]
	return s.Prepare(manifest, v1alpha1.StrategyAdaptive).Plan.Adaptive.MaxUnserved
}

// missedKind says which load counts against the budget. It is empty if load may wait for any time.
func missedKind(s *scenario.Scenario) string {
	switch m := &s.Model; {
	case m.Service.Time > 0, m.Queue && m.LateAfter > 0:
		return "late"
	case m.Queue && m.MaxWait == 0:
		return ""
	}
	return "unserved"
}

// spent returns the share of its budget that a run has spent by its end.
func (run *Run) spent() float64 {
	switch {
	case run.Latency != nil:
		return run.Latency.LateShare / run.budget
	case run.Wait != nil && run.Wait.LateShare != nil:
		return *run.Wait.LateShare / run.budget
	}
	return run.UnservedShare / run.budget
}

// spentOverTime returns the share of the whole run's budget that was spent by the end of each bucket.
func (r *Report) spentOverTime(run *Run) []float64 {
	allowed := run.budget * r.Load.Mean * float64(r.Load.Seconds)
	spent := make([]float64, len(run.timeline.Buckets))
	for i, b := range run.timeline.Buckets {
		spent[i] = b.Missed / allowed
	}
	// Only the end of a run settles what becomes of the load that still waits.
	spent[len(spent)-1] = run.spent()
	return spent
}

// withBudgets adds a column to the table of the runs.
func (r *Report) withBudgets(table [][]string) [][]string {
	if r.missed == "" {
		return table
	}
	table[0] = append(table[0], "BUDGET SPENT")
	for i, run := range r.Runs {
		table[i+1] = append(table[i+1], text.Percent(run.spent())+" of "+text.Percent(run.budget))
	}
	return table
}
