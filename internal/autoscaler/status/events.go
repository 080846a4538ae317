package status

import (
	"fmt"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
)

// Event is a Kubernetes event to record on an autoscaler.
type Event struct {
	Warning         bool
	Reason, Message string
	// Annotations are those of the Kubernetes event. Only a successful rescale has any: see [RescaleOf].
	Annotations map[string]string
}

// Events returns the events of one evaluation.
func Events(r *Result) []Event {
	var events []Event
	warn := func(reason, message string) {
		events = append(events, Event{Warning: true, Reason: reason, Message: message})
	}
	if len(r.SpecErrors) > 0 && r.Policy != nil {
		warn(ReasonInvalidSpec, r.specFailure().Message)
	}
	if r.ReadErr != nil {
		warn(r.LimitReason(), r.Message())
		return events
	}
	if r.Withheld != nil && !r.Withheld.Expected() {
		warn(r.Withheld.Reason, r.Withheld.Message)
	}
	if r.Replaced != nil && r.Replaced.Edited {
		warn(reasonScaledObjectEdited, r.Replaced.editedMessage())
	}
	if r.DeletionCostErr != nil {
		warn("FailedRankPods",
			"cannot set the pods' deletion costs, so busy pods may be deleted: "+r.DeletionCostErr.Error())
	}
	for _, remark := range r.Remarks {
		if remark.Warning() {
			warn(string(remark.Topic), remark.Text)
		}
	}

	d := &r.Decision
	for i := range d.Proposals {
		p := &d.Proposals[i]
		if p.Failure != nil && !p.AwaitsSamples {
			warn(FailureReason(p), narrate.Proposal(p))
		}
	}
	switch {
	case d.Outcome == decide.BadSelector && d.SelectorError.Kind == decide.SelectorMissing:
		warn("SelectorRequired", r.Message())
	case d.Outcome == decide.BadSelector:
		warn(inactiveReason(d), r.Message())
	}
	switch {
	case d.Step(decide.BackOff) != nil:
		warn(ReasonBackingOff, r.Message())
	case len(d.Steps) == 0 && d.AwaitsSamples():
		// Pods that are still starting have no samples, which needs no warning.
	case len(d.Steps) == 0 && d.Outcome != decide.Paused:
		warn("FailedComputeMetricsReplicas", r.Message())
	case r.WriteErr != nil:
		warn("FailedRescale", r.Message())
	case r.Scaled():
		events = append(events, Event{
			Reason:      "SuccessfulRescale",
			Message:     fmt.Sprintf("Scaled from %d to %d: %s", d.Current, d.Desired, narrate.Decision(d)),
			Annotations: rescaleIn(d).Annotations(),
		})
	}
	return events
}
