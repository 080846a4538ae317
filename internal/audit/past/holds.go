package past

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/engine/cause"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// This file says what kept the count from following the metrics in one frame.

// holdRules has the rule behind each reason that stands for one.
var holdRules = map[string]cause.Cause{
	status.ReasonScaleUpStabilized:    cause.Cause(decide.UpWindow),
	status.ReasonScaleDownStabilized:  cause.Cause(decide.DownWindow),
	status.ReasonScaleUpLimit:         cause.Cause(decide.UpLimit),
	status.ReasonScaleDownLimit:       cause.Cause(decide.DownLimit),
	status.ReasonTooManyReplicas:      cause.Cause(decide.Maximum),
	status.ReasonTooFewReplicas:       cause.Cause(decide.Minimum),
	status.ReasonHeld:                 cause.Cause(decide.Pinned),
	status.ReasonScalingDisabled:      cause.Cause(decide.Paused),
	status.ReasonQueueParallelism:     cause.Cause(decide.Parallelism),
	status.ReasonMorePodsWouldNotHelp: cause.Cause(decide.Bottleneck),
	status.ReasonScaleUpCooldown:      cause.Cause(decide.UpCooldown),
	status.ReasonScaleDownCooldown:    cause.Cause(decide.DownCooldown),
	status.ReasonTryingMorePods:       cause.Cause(decide.Trial),
	status.ReasonFallback:             cause.Cause(decide.FallBack),
	status.ReasonStayingAwake:         cause.Cause(decide.StayAwake),
	status.ReasonBackingOff:           cause.Cause(decide.BackOff),
}

// describeHold words a reason. b may be nil.
func describeHold(reason string, b *bounds) string {
	switch {
	case reason == status.ReasonTooManyReplicas && b != nil:
		return "the maximum is " + text.Count(b.max, "replica")
	case reason == status.ReasonTooFewReplicas && b != nil:
		return "the minimum is " + text.Count(b.min, "replica")
	case reason == reasonInactive:
		return "ScalingActive was False: a metric could not be read, or the selector could not be used"
	case reason == reasonUnable:
		return "AbleToScale was False: the controller could not read or write the workload's scale"
	case reason == reasonLimited:
		return "ScalingLimited was True: a bound or a scaling policy kept the count"
	case isMetricFailure(reason):
		return cause.MetricsFailed.Describe()
	case holdRules[reason] != "":
		return holdRules[reason].Describe()
	}
	return "the controller gave the reason " + reason
}

func isMetricFailure(reason string) bool {
	return reason == reasonInactive || strings.HasPrefix(reason, "FailedGet") && strings.HasSuffix(reason, "Metric")
}

// hold returns the reason that kept a frame's count, if any. An HPA's conditions show neither a stabilization window
// nor which limit applied, so the replay supplies those.
func (f *frame) hold() (reason string, evidence Evidence) {
	e := f.replayed
	if f.heldBy != "" && f.heldBy != reasonLimited || e == nil || !e.fits {
		return f.heldBy, Recorded
	}
	reason = (&status.Result{Decision: e.decision}).LimitReason()
	isWindow := reason == status.ReasonScaleUpStabilized || reason == status.ReasonScaleDownStabilized
	switch {
	case f.heldBy == reasonLimited && (reason == "" || isWindow):
		return f.heldBy, Recorded
	case f.hasConditions && f.heldBy == "" && !isWindow:
		return "", Recorded
	}
	return reason, Reconstructed
}

// demand is what the metrics asked for in a frame.
type demand struct {
	replicas int32
	why      Statement
}

// demandOf returns the largest count that a metric asked for. If the controller could not read an HPA's metrics, it
// returns what cAdvisor shows in their place.
func (r *Record) demandOf(f *frame) (largest demand, found bool) {
	e := f.replayed
	switch {
	case f.kind == autoscalerFrame:
		for i := range f.metrics {
			if m := &f.metrics[i]; m.value != nil && (!found || m.replicas > largest.replicas) {
				largest, found = demand{m.replicas, recorded(BellowsMetrics, "%s", m.sentence(f.current))}, true
			}
		}
	case e != nil && e.decision.Outcome == decide.Computed:
		p := &e.decision.Proposals[e.decision.Deciding]
		return demand{p.Replicas, Statement{narrate.Proposal(p), Reconstructed, e.source}}, true
	case f.heldBy == reasonInactive:
		return r.unseenDemand(f)
	}
	return largest, found
}

func (r *Record) unseenDemand(f *frame) (largest demand, found bool) {
	p := r.policyAt(f)
	g := guess{pods: r.podGuesses(f.time, f.replicas)[0]}
	for i := range p.Metrics {
		usage, known := r.pods.usageAt(&p.Metrics[i], f.time)
		g.values = append(g.values, reading{value: usage, failed: !known})
	}
	d, _ := decide.Decide(p, decide.State{}, g.observation(p, f.replicas, 0, f.time), f.time)
	for i := range d.Proposals {
		if proposal := &d.Proposals[i]; proposal.Failure == nil && (!found || proposal.Replicas > largest.replicas) {
			why := Statement{"unseen by the controller, " + narrate.Proposal(proposal), Reconstructed, CAdvisor}
			largest, found = demand{proposal.Replicas, why}, true
		}
	}
	return largest, found
}

// timeless returns the decision without the ends of its constraints, and without the made-up requests of its pods.
func (e *replayed) timeless() decide.Decision {
	d := e.decision
	d.Steps, d.Constraints, d.Proposals = slices.Clone(d.Steps), slices.Clone(d.Constraints), slices.Clone(d.Proposals)
	for _, steps := range [][]decide.Step{d.Steps, d.Constraints} {
		for i := range steps {
			if steps[i].Rule != decide.Pinned {
				steps[i].Until = time.Time{}
			}
		}
	}
	for i := range d.Proposals {
		p := &d.Proposals[i]
		p.Request = 0
		p.SetAside = slices.Clone(p.SetAside)
		for j := range p.SetAside {
			p.SetAside[j].Names = nil
		}
	}
	return d
}

func (m *metric) format(figure int64) string {
	return narrate.Level(&m.Metric, decide.Level{Value: figure, Percent: figure})
}

// describePods words the pods that a count had.
func describePods(pods podCounts, replicas int32) string {
	words := fmt.Sprintf("%d of %s Ready", pods.ready, text.Count(replicas, "pod"))
	var others []string
	for _, group := range []struct {
		count int32
		state string
	}{
		{pods.pending, "Pending"},
		{pods.running - pods.ready, "running but not Ready"},
		{replicas - pods.running - pods.pending, "not created"},
	} {
		if group.count > 0 {
			others = append(others, fmt.Sprintf("%d %s", group.count, group.state))
		}
	}
	if len(others) > 0 {
		words += "; " + text.List(others)
	}
	return words
}
