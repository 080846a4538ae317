package snapshot

import (
	"cmp"
	"slices"
	"sort"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
)

// eventDelay is by how much an event's time may trail the lastScaleTime of the same change, or the reverse.
const eventDelay = 2 * time.Second

// History is what can be known, from outside, of a controller's memory. The zero History is that of a workload which
// has had its count for long, and whose metrics asked for that count until now.
type History struct {
	// Saved says that the status holds the controller's own state, as an Autoscaler's does. The other exported fields
	// describe what was inferred in its place.
	Saved bool
	// Changes are the controller's changes of the count, oldest first.
	Changes []Change
	// Limited is the reason of the condition ScalingLimited, if that is true of the present count. The stabilization
	// window of that direction then holds nothing that would keep the count.
	Limited string

	state decide.State
}

// Change is a change of the replica count.
type Change struct {
	Time time.Time
	// Replicas is the signed difference. It is 0 if not even the direction is known.
	Replicas int32
	Size     Size
}

// Size says how the size of a change is known.
type Size int

// The ways in which a size can be known.
const (
	// Reported means that the counts before and after the change are known.
	Reported Size = iota
	// AtLeast means that at most the direction is known, so the change is taken as one pod.
	AtLeast
	// UsesUpPolicy means that the change is taken as the least that agrees with a status which says that the scaling
	// policy allows no more.
	UsesUpPolicy
)

// historyOf reads an autoscaler's history from its status and its events. p is its policy at the time.
func historyOf(a *autoscaler.Object, v *View, p *decide.Policy, now time.Time) History {
	s := &a.Status
	replicas := v.Observation.Replicas
	saved, savedAt := status.LoadState(s.State, p)
	if saved.Metrics != nil {
		// The windows are left out of a status while they hold only the current count.
		if savedAt.IsZero() {
			saved.ScaleDownWindow = nil
			saved.ScaleUpWindow = nil
		}
		return History{Saved: true, state: saved}
	}

	h := History{state: decide.State{Metrics: failingMetrics(s, p)}}
	decided := lastEvaluationDecided(a)
	var limitedSign int64
	limited := status.FindCondition(s, autoscalingv2.ScalingLimited)
	if decided && s.DesiredReplicas == replicas && limited != nil && limited.Status == corev1.ConditionTrue {
		h.Limited = limited.Reason
		limitedSign = limitedSigns[limited.Reason]
	}
	h.Changes = changesOf(withLastScale(v.Rescales, s), limitedSign)
	if h.Limited == status.ReasonScaleUpLimit || h.Limited == status.ReasonScaleDownLimit {
		h.useUpPolicy(p, limitedSign, replicas, now)
	}
	h.state.Changes = forEngine(h.Changes)

	// If someone else has just set the count, the windows still hold the controller's own. A strategy that repairs such
	// writes takes the new count in at once.
	recommended := replicas
	if decided && !p.Strategy.Repairs() {
		recommended = s.DesiredReplicas
	}
	h.fillWindows(recommended, limitedSign, now)
	return h
}

// limitedSigns has the direction in which the count was to move, for each reason of the condition ScalingLimited.
var limitedSigns = map[string]int64{
	status.ReasonScaleUpLimit:    +1,
	status.ReasonTooManyReplicas: +1,
	status.ReasonScaleDownLimit:  -1,
	status.ReasonTooFewReplicas:  -1,
}

// lastEvaluationDecided reports whether the status shows a decision on the present spec. A condition that an evaluation
// does not reach keeps its old content, and must not be taken for news.
func lastEvaluationDecided(a *autoscaler.Object) bool {
	s := &a.Status
	active := status.FindCondition(s, autoscalingv2.ScalingActive)
	able := status.FindCondition(s, autoscalingv2.AbleToScale)
	return active != nil && active.Status == corev1.ConditionTrue &&
		(able == nil || able.Status == corev1.ConditionTrue) &&
		s.DesiredReplicas > 0 && ptr.Deref(s.ObservedGeneration, a.Generation) >= a.Generation
}

// failingMetrics returns all that an HPA's status shows of the metrics' past: since when they have been failing.
func failingMetrics(s *status.Status, p *decide.Policy) (metrics []decide.MetricState) {
	inactive := InactiveCondition(s)
	if inactive == nil {
		return nil
	}
	for _, m := range p.Metrics {
		metrics = append(metrics, decide.MetricState{Key: m.Key(), FailingSince: inactive.LastTransitionTime.Time})
	}
	return metrics
}

// withLastScale adds what the status says of the last rescale. Its event may have expired, have been dropped by the
// recorder's rate limit, or be closed to the user.
func withLastScale(fromEvents []Rescale, s *status.Status) []Rescale {
	if s.LastScaleTime == nil {
		return fromEvents
	}
	rescales := slices.Clone(fromEvents)
	if len(rescales) == 0 || s.LastScaleTime.Sub(rescales[len(rescales)-1].Time) > eventDelay {
		// Like a combined event, this may stand for several rescales.
		rescales = append(rescales, Rescale{Time: s.LastScaleTime.Time, To: s.DesiredReplicas, Combined: true})
	}
	// Until the next evaluation, the status has the counts before and after.
	last := &rescales[len(rescales)-1]
	able := status.FindCondition(s, autoscalingv2.AbleToScale)
	if able != nil && able.Reason == status.ReasonSucceededRescale && last.To == s.DesiredReplicas {
		last.From = cmp.Or(last.From, new(s.CurrentReplicas))
	}
	return rescales
}

// changesOf turns new counts into differences. Where the last rescale's direction is not known, it is taken to be the
// one in which the count is limited now.
func changesOf(rescales []Rescale, limitedSign int64) []Change {
	changes := make([]Change, len(rescales))
	for i, r := range rescales {
		var sign, sincePrevious int32
		if i > 0 {
			sincePrevious = r.To - rescales[i-1].To
		}
		switch {
		case r.AskedForMore:
			sign = +1
		case r.AskedForFewer:
			sign = -1
		case i == len(rescales)-1 && limitedSign != 0 && r.Combined:
			sign = int32(limitedSign)
		default:
			sign = int32(cmp.Compare(sincePrevious, 0))
		}
		switch {
		case r.From != nil:
			changes[i] = Change{r.Time, r.To - *r.From, Reported}
		case sincePrevious*sign > 0 && !r.Combined:
			changes[i] = Change{r.Time, sincePrevious, Reported}
		default:
			// The count before is not known, or someone else has changed it in between.
			changes[i] = Change{r.Time, sign, AtLeast}
		}
	}
	return changes
}

// useUpPolicy enlarges one change until the scaling policy allows no more, since the status says that it does not. It
// prefers a change of unknown size. It does nothing if the policy's period has passed since.
func (h *History) useUpPolicy(p *decide.Policy, sign int64, replicas int32, now time.Time) {
	usedUp := func() bool { return !p.AllowsChange(sign, replicas, forEngine(h.Changes), now) }
	largest := int(replicas)
	if sign < 0 {
		largest = int(p.Max - replicas)
	}
	for i := range h.Changes {
		c := &h.Changes[i]
		if usedUp() || c.Size == Reported && i < len(h.Changes)-1 || int64(c.Replicas)*sign <= 0 {
			continue
		}
		original := *c
		size := sort.Search(largest+1, func(size int) bool {
			c.Replicas = int32(sign) * int32(size)
			return usedUp()
		})
		*c = original
		if size <= largest {
			*c = Change{c.Time, int32(sign) * int32(size), UsesUpPolicy}
		}
	}
}

func forEngine(changes []Change) []decide.Recommendation {
	converted := make([]decide.Recommendation, len(changes))
	for i, c := range changes {
		converted[i] = decide.Recommendation{Replicas: c.Replicas, Time: c.Time}
	}
	return converted
}

// fillWindows enters the controller's last count in the stabilization windows, as of now. A count that got as far as a
// bound or a policy has passed the window of that direction, so there the entry has long expired.
func (h *History) fillWindows(recommended int32, limitedSign int64, now time.Time) {
	fresh := []decide.Recommendation{{Replicas: recommended, Time: now}}
	expired := []decide.Recommendation{{Replicas: recommended}}
	h.state.ScaleUpWindow = fresh
	h.state.ScaleDownWindow = fresh
	switch limitedSign {
	case +1:
		h.state.ScaleUpWindow = expired
	case -1:
		h.state.ScaleDownWindow = expired
	}
}

// Passed reports whether a direction's stabilization window was taken to have passed, because of Limited.
func (h *History) Passed(sign int64) bool { return limitedSigns[h.Limited] == sign }

// boundsOnly reports whether the end of a constraint is only an upper bound, so that it may really end sooner.
func (h *History) boundsOnly(rule decide.Rule) bool {
	if rule == decide.UpLimit || rule == decide.DownLimit {
		// One large change may really have been several, of which the first expires sooner.
		return slices.ContainsFunc(h.Changes, func(c Change) bool { return c.Size == UsesUpPolicy })
	}
	return !h.Saved
}
