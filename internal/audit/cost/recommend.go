package cost

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/simulate/model"
	"github.com/bellows-autoscaler/bellows/internal/text"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

const (
	// rounding keeps a share such as 0.29 from becoming 28 when it is turned into a whole percentage.
	rounding = 1e-9
	// New requests restart every pod, so they must save this many times as much as a change of the autoscaler.
	restartPenalty = 1.2
)

// recommend checks the model, chooses a change from the earlier part of the history, and checks it on the later part.
func (q *inquiry) recommend(ctx context.Context, w waste) error {
	today := &candidate{scaler: q.today()}
	s, err := q.replay(ctx, today)
	if err != nil {
		return err
	}
	if !q.checkFit(s, today) {
		q.reportUnconfirmed(w)
		return nil
	}
	if len(q.blockers) > 0 {
		q.decline(AtRisk, "nothing is cut until its risk is mended (%s)", text.List(q.blockers))
		return nil
	}
	best, err := q.choose(ctx, w, today)
	switch {
	case err != nil:
		return err
	case best == nil:
		q.decline(Keep, "no change within the limits saves %s", percent(worthwhile))
	case !q.holds(best, today):
		q.decline(Keep, "%s looked safe, but did not hold on the last %s", q.summary(best), text.Span(q.unseen()))
	case q.ownerOf(best) != "":
		q.decline(Owned, "%s would undo a patch, so make this change there, to save %.0f a month: %s",
			q.ownerOf(best), q.row.MonthlyCost*saving(best, today), q.summary(best))
	default:
		return q.accept(best, today)
	}
	return nil
}

// choose returns the change that saves the most on the earlier part of the history, or nil if none saves enough.
func (q *inquiry) choose(ctx context.Context, w waste, today *candidate) (best *candidate, err error) {
	savedEarlier := func(c *candidate) float64 {
		if c == nil {
			return 0
		}
		return 1 - c.earlier.PodHours*c.podPrice/(today.earlier.PodHours*today.podPrice)
	}
	scaling, err := q.changeOfScaling(ctx, w, today)
	if err != nil {
		return nil, err
	}
	if savedEarlier(scaling) >= worthwhile {
		best = scaling
		if q.holds(scaling, today) {
			q.reportConfirmed(w, scaling)
			// Pods that only the minimum keeps are idle whatever they request, so that cause is removed first.
			if w.idleAtMinimum >= worthwhile && scaling.plan.Min < q.plan.Min {
				return scaling, nil
			}
		}
	}
	// Only these two kinds replace their pods when the template changes, and merge a patch of it by container.
	canResize := q.target.Kind == workload.Deployment || q.target.Kind == workload.StatefulSet
	toBeat := max(worthwhile, restartPenalty*savedEarlier(best))
	if !canResize || 1-q.podPrice(withRequests(q.resources, w.requests))/today.podPrice < toBeat {
		return best, nil
	}
	requests, err := q.changeOfRequests(ctx, w, today)
	if savedEarlier(requests) >= toBeat {
		best = requests
	}
	return best, err
}

// keepsLimits compares a candidate's score on one part of the history with today's.
func (q *inquiry) keepsLimits(score, today model.Score) bool {
	overloads := q.Search.AddsOverload(score, today)
	if q.Search.AllowMoreOverload {
		overloads = score.UnservedShare > max(q.Search.Budget, today.UnservedShare)
	}
	return !overloads && !q.Search.CutsTooMuch(score, today)
}

// holds reports whether a candidate is also safe on the later part of the history, and saves there too.
func (q *inquiry) holds(c, today *candidate) bool {
	saves := c.later.PodHours*c.podPrice <= (1-worthwhile/2)*today.later.PodHours*today.podPrice
	outgrown := slices.ContainsFunc(c.requests, func(r smallerRequest) bool { return r.peak > r.to })
	return saves && !outgrown && q.keepsLimits(c.later, today.later)
}

// saving returns the share of today's cost that a candidate saves over the whole history, which unlike its later part
// has weekdays and weekends in their right proportion.
func saving(c, today *candidate) float64 {
	return 1 - c.podHours()*c.podPrice/(today.podHours()*today.podPrice)
}

func (q *inquiry) unseen() time.Duration { return q.span() - time.Duration(q.split())*time.Second }

func (q *inquiry) changesScaler(c *candidate) bool {
	return !equality.Semantic.DeepEqual(&c.scaler.Spec, &q.today().Spec)
}

// ownerOf names the controller that would undo a candidate's patch, if there is one.
func (q *inquiry) ownerOf(c *candidate) (owner string) {
	if q.changesScaler(c) {
		owner = q.scalerOwner
	}
	if len(c.requests) > 0 || q.scaler == nil {
		owner = cmp.Or(owner, q.owner)
	}
	return owner
}

func (q *inquiry) accept(c, today *candidate) error {
	outcome := func(s model.Score) Outcome {
		return Outcome{s.PodHours, s.UnservedShare, s.OverloadedSeconds, s.ScaleChanges}
	}
	q.account(c.replicas)
	r := &Recommendation{
		Summary: q.summary(c),
		Risk:    q.riskOf(c, today),
		Check: Check{
			From:    q.record.Start.Add(time.Duration(q.split()) * time.Second).UTC(),
			Current: outcome(today.later), Recommended: outcome(c.later),
		},
	}
	patch, err := q.patch(c)
	if err != nil {
		return err
	}
	r.Patch = patch
	if r.Commands, err = q.commands(c); err != nil {
		return err
	}
	row := q.row
	for i, f := range row.Findings {
		if f.Rule == RequestsTooHigh && len(c.requests) == 0 {
			row.Findings[i].Fix += " That is an alternative to the recommended change: do not make both."
		}
	}
	row.Verdict = Recommended
	row.Recommendation = r
	// The model gives the proportion, so that its own error, which both replays share, is not promised as a saving.
	row.RecommendedPodHours = new(row.PodHours * c.podHours() / today.podHours())
	row.MonthlySaving = row.MonthlyCost * saving(c, today)
	return nil
}

func (q *inquiry) summary(c *candidate) string {
	var parts []string
	for _, r := range c.requests {
		parts = append(parts, r.String())
	}
	cpu := metricOf(c.plan, decide.CPU)
	switch {
	case !q.changesScaler(c):
		return strings.Join(parts, ", ")
	case q.scaler == nil:
		return fmt.Sprintf("add an HPA with %d to %d pods at %s CPU", c.plan.Min, c.plan.Max, narrate.Target(cpu))
	case q.memory != nil && metricOf(c.plan, decide.Memory) == nil:
		parts = append(parts, "drop the memory metric")
	}
	if c.plan.Min != q.plan.Min {
		parts = append(parts, fmt.Sprintf("minReplicas %d → %d", q.plan.Min, c.plan.Min))
	}
	if q.cpu == nil {
		parts = append(parts, "add a cpu target of "+narrate.Target(cpu))
	} else if cpu.Target != q.cpu.Target {
		parts = append(parts, fmt.Sprintf("cpu target %s → %s", narrate.Target(q.cpu), narrate.Target(cpu)))
	}
	if c.plan.Up.Window != q.plan.Up.Window || !slices.Equal(c.plan.Up.Limits, q.plan.Up.Limits) {
		parts = append(parts, "faster scale-up")
	}
	if c.plan.Down.Window != q.plan.Down.Window {
		parts = append(parts, fmt.Sprintf("scale-down window %s → %s",
			text.Duration(q.plan.Down.Window), text.Duration(c.plan.Down.Window)))
	}
	if !slices.Equal(c.plan.Down.Limits, q.plan.Down.Limits) {
		parts = append(parts, "slower scale-down")
	}
	return strings.Join(parts, ", ")
}

// riskOf says what a candidate gives up, and what the history cannot show.
func (q *inquiry) riskOf(c, today *candidate) string {
	overload := func(s model.Score) string {
		if s.OverloadedSeconds == 0 {
			return "none"
		}
		return text.Span(time.Duration(s.OverloadedSeconds) * time.Second)
	}
	sentences := []string{
		fmt.Sprintf("At their busiest, pods use %s of their CPU request, against %s today.",
			percent(q.peakUtilization(c)), percent(q.peakUtilization(today))),
		fmt.Sprintf("Overload in the last %s, which the search did not see: %s, against %s today.",
			text.Span(q.unseen()), overload(c.later), overload(today.later)),
	}
	add := func(applies bool, sentence string) {
		if applies {
			sentences = append(sentences, sentence)
		}
	}
	add(c.plan.Min < q.plan.Min, "Check that the higher count was not there for a failover, or for spread over zones.")
	add(q.target.Kind == workload.StatefulSet && c.podHours() < today.podHours(),
		"A StatefulSet's pods may hold data or make up a quorum, which CPU does not show.")
	add(q.scalesSooner(c), "The CPU target is then a smaller amount, so pods are added at a lower load than today.")
	add(q.scaler == nil && q.changesScaler(c), "While the Deployment's manifest has spec.replicas, each sync resets "+
		"the count, and the sync that removes it may set the count to 1 for a moment.")
	add(q.memory != nil && metricOf(c.plan, decide.Memory) == nil,
		"Watch the pods' memory as they get fewer, since nothing will scale on it.")
	add(len(c.requests) > 0, "Every pod restarts, and one whose requests equalled its limits stops being Guaranteed.")
	add(q.span() < 7*day-time.Hour, "The history is shorter than a week, so it may lack the busiest day.")
	return strings.Join(sentences, " ")
}

// scalesSooner reports whether smaller requests come without the target that would make up for them.
func (q *inquiry) scalesSooner(c *candidate) bool {
	same := q.equivalentTarget(withRequests(q.resources, c.requests))
	return same != nil && metricOf(c.plan, decide.CPU).Target < same.Target
}

// peakUtilization leaves out the highest thousandth of the time.
func (q *inquiry) peakUtilization(c *candidate) float64 {
	request, _ := withRequests(q.resources, c.requests).Request(q.cpuMetric())
	perPod := slices.Clone(q.load)
	for i := range perPod {
		perPod[i] /= max(c.replicas[i], 1) * cores(request)
	}
	return perPod.Quantile(0.999)
}
