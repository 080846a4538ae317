package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/audit/rules"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/snapshot"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// assumptions lists what affects a computed decision, but cannot be read: inputs, settings and history.
func assumptions(a *autoscaler.Object, v *snapshot.View, e *snapshot.Evaluation) []string {
	all := slices.Clone(v.Assumptions)
	d := &e.Own.Decision
	p := e.Own.Policy
	if e.Own.ReadErr != nil || d.Outcome != decide.Computed {
		return all
	}
	settings := fmt.Sprintf("a tolerance of %g%% up and %g%% down, and a scale-down window of %s",
		100*p.Up.Tolerance, 100*p.Down.Tolerance, text.Duration(p.Down.Window))
	if a.IsHPA() {
		settings = fmt.Sprintf("Kubernetes 1.%d with %s", rules.NewestKubeMinor, settings)
	}
	all = append(all, "the controller's flags cannot be read, so this assumes "+settings)
	if !e.History.Saved {
		all = append(all, windowAssumption(e), policyAssumption(v, e))
	}
	return slices.DeleteFunc(all, func(assumption string) bool { return assumption == "" })
}

// askedDirection returns the rules and the sign of the direction in which the metrics ask the count to move.
func askedDirection(e *snapshot.Evaluation) (*decide.Direction, int64) {
	d := &e.Own.Decision
	sign := int64(cmp.Compare(recommendation(d), d.Current))
	if sign < 0 {
		return &e.Own.Policy.Down, sign
	}
	return &e.Own.Policy.Up, sign
}

func windowAssumption(e *snapshot.Evaluation) string {
	const unknown = "the controller's earlier recommendations cannot be read, so "
	d := &e.Own.Decision
	p := e.Own.Policy
	direction, sign := askedDirection(e)
	isWindow := func(s decide.Step) bool { return s.Rule == decide.UpWindow || s.Rule == decide.DownWindow }
	switch {
	case slices.ContainsFunc(d.Causes(), isWindow):
		window := unknown + "the stabilization window is assumed to start now; it may end sooner"
		if !p.HasBehavior && p.Strategy == decide.Stock {
			window += ". Without behavior, a higher recommendation earlier in the window can even scale the workload up"
		}
		return window
	case d.Desired != d.Current && direction.Window > 0 && e.History.Passed(sign):
		return unknown + "the stabilization window is assumed to have passed, since the status says " +
			e.History.Limited + "; it may still allow only a smaller change"
	}
	return ""
}

// policyAssumption says which earlier changes were counted against the scaling policies, if those matter.
func policyAssumption(v *snapshot.View, e *snapshot.Evaluation) string {
	d := &e.Own.Decision
	direction, sign := askedDirection(e)
	matters := d.Desired != d.Current || slices.ContainsFunc(d.Constraints, func(s decide.Step) bool {
		return s.Limit.Period > 0
	})
	if sign == 0 || !matters || !e.Own.Policy.HasBehavior {
		return ""
	}
	var period time.Duration
	for _, limit := range direction.Limits {
		period = max(period, limit.Period)
	}
	var changes []string
	for _, c := range e.History.Changes {
		if e.Own.Time.Sub(c.Time) < period {
			changes = append(changes, describeChange(c, e.History.Limited))
		}
	}
	sources := "the status and the events show"
	if v.EventsDenied {
		sources = "you may not read events, and the status shows"
	}
	if len(changes) == 0 {
		return fmt.Sprintf("%s no scaling in the last %s, "+
			"so no earlier scaling is counted against the scaling policies", sources, text.Duration(period))
	}
	return fmt.Sprintf("%s this scaling within the policies' period: %s", sources, text.Few(changes))
}

func describeChange(c snapshot.Change, limited string) string {
	at := " at " + narrate.Moment(c.Time)
	counted := fmt.Sprintf("%+d", c.Replicas) + at
	switch {
	case c.Replicas == 0:
		return "a change" + at + " (not counted, since its direction is not known; the policy may allow less)"
	case c.Size == snapshot.AtLeast:
		return counted + " (its size is not known; if it was larger, the policy allows less)"
	case c.Size == snapshot.UsesUpPolicy:
		return counted + " (its size is not known; this is the least that explains the status " + limited + ")"
	}
	return counted
}
