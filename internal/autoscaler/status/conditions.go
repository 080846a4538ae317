package status

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
)

// maxRemarksInCondition limits how many remarks are appended to the message of ScalingActive.
const maxRemarksInCondition = 3

// limitingRules are those that the condition ScalingLimited is about.
var limitingRules = []decide.Rule{
	decide.UpCooldown, decide.DownCooldown, decide.UpLimit, decide.DownLimit, decide.UnknownBudget,
	decide.Maximum, decide.Minimum,
}

func (b *builder) setAbleToScale(r *Result) {
	d := &r.Decision
	window := d.Step(decide.UpWindow, decide.DownWindow)
	switch {
	case r.WriteErr != nil:
		b.setFalse(autoscalingv2.AbleToScale, reasonFailedUpdateScale, r.Message())
	case r.Withheld != nil:
		b.fail(autoscalingv2.AbleToScale, r.Withheld)
	case d.Step(decide.BackOff) != nil:
		b.setFalse(autoscalingv2.AbleToScale, ReasonBackingOff, r.Message())
	case r.Scaled():
		b.setTrue(autoscalingv2.AbleToScale, ReasonSucceededRescale, r.Message())
	case !d.Outcome.Decided():
		b.setTrue(autoscalingv2.AbleToScale, "SucceededGetScale", "the scale of "+r.Target+" could be read")
	case window != nil:
		b.setTrue(autoscalingv2.AbleToScale, limitReasons[window.Rule], stepAndConstraints(d, window))
	default:
		b.setTrue(autoscalingv2.AbleToScale, "ReadyForNewScale", "no stabilization window limits the replica count")
	}
}

// The reasons of the conditions follow the order in which the rules apply, as the stock controller's do. Their messages
// name what binds, which may be a rule that came later, or one that an earlier rule left nothing to do.

// binds reports whether a rule is among the causes of a decision.
func binds(d *decide.Decision, rules ...decide.Rule) bool {
	return slices.ContainsFunc(d.Causes(), func(s decide.Step) bool { return slices.Contains(rules, s.Rule) })
}

// stepAndConstraints words the step behind a condition's reason, together with whatever binds.
func stepAndConstraints(d *decide.Decision, step *decide.Step) string {
	constraints := narrate.Constraints(d)
	switch {
	case constraints == "":
		return narrate.Step(d, step)
	case slices.ContainsFunc(d.Constraints, func(c decide.Step) bool { return c.Rule == step.Rule }):
		return constraints
	}
	return narrate.Step(d, step) + ", but " + constraints
}

func remarksInCondition(r *Result) (remarks string) {
	for _, remark := range r.Remarks[:min(len(r.Remarks), maxRemarksInCondition)] {
		remarks += "; " + remark.Text
	}
	return remarks
}

// setScalingActive leaves the message about a computed count to describeScalingActive.
func (b *builder) setScalingActive(r *Result) {
	d := &r.Decision
	reason := inactiveReason(d)
	switch {
	case reason != "":
		b.setFalse(autoscalingv2.ScalingActive, reason, narrate.Decision(d)+remarksInCondition(r))
	case d.Outcome == decide.Computed:
		b.setTrue(autoscalingv2.ScalingActive, "ValidMetricFound", "")
	case d.Outcome == decide.Scheduled:
		b.setTrue(autoscalingv2.ScalingActive, "FollowsSchedules", narrate.Step(d, &d.Steps[0])+remarksInCondition(r))
	}
}

func (b *builder) describeScalingActive(r *Result) {
	if d := &r.Decision; d.Outcome == decide.Computed {
		active := FindCondition(b.Status, autoscalingv2.ScalingActive)
		active.Message = narrate.Proposal(&d.Proposals[d.Deciding]) + remarksInCondition(r)
	}
}

func (b *builder) setValidSpec(r *Result) {
	switch {
	case len(r.SpecErrors) > 0:
		b.fail(v1alpha1.ValidSpec, r.specFailure())
	case len(r.UnusedSettings) > 0:
		b.setTrue(v1alpha1.ValidSpec, "UnusedSetting", r.specMessage())
	default:
		b.setTrue(v1alpha1.ValidSpec, "Valid", "every part of the spec is valid and in use")
	}
}

func (b *builder) setAdopted(r *Result) {
	switch {
	case r.Replaced != nil:
		b.setAdoptedFromKEDA(r)
	case !r.HasHPARef:
		b.remove(v1alpha1.Adopted)
	case r.Withheld != nil:
		b.fail(v1alpha1.Adopted, r.Withheld)
	case r.Policy == nil:
		b.fail(v1alpha1.Adopted, r.readFailure())
	default:
		b.setTrue(v1alpha1.Adopted, "Parked", "the HPA is parked, and this Autoscaler scales its workload")
	}
}

func (b *builder) setAbleToSleep(r *Result) {
	b.ActivatorNamespace = r.ActivatorNamespace
	switch {
	case r.Policy.Activation == nil:
		b.remove(v1alpha1.AbleToSleep)
	case r.ReadErr != nil:
		// The evaluation ended before it checked the activator, so the condition stays as it is.
	case r.ActivatorFailure != nil:
		b.fail(v1alpha1.AbleToSleep, r.ActivatorFailure)
	default:
		b.setTrue(v1alpha1.AbleToSleep, "ActivatorReady", "the activator can hold the Service's connections")
	}
}

func (b *builder) setScalingLimited(d *decide.Decision) {
	if !d.Outcome.Decided() {
		return
	}
	const withinRange = "DesiredWithinRange"
	queueLimit := slices.IndexFunc(d.Constraints, func(s decide.Step) bool { return s.Rule.IsQueueLimit() })
	switch step := d.Step(limitingRules...); {
	case step != nil && binds(d, step.Rule):
		b.setTrue(autoscalingv2.ScalingLimited, limitReasons[step.Rule], narrate.Decision(d))
	case step != nil:
		b.setTrue(autoscalingv2.ScalingLimited, limitReasons[step.Rule], stepAndConstraints(d, step))
	case queueLimit >= 0:
		b.setTrue(autoscalingv2.ScalingLimited, limitReasons[d.Constraints[queueLimit].Rule], narrate.Decision(d))
	case binds(d, limitingRules...):
		b.setFalse(autoscalingv2.ScalingLimited, withinRange, narrate.Decision(d))
	default:
		b.setFalse(autoscalingv2.ScalingLimited, withinRange, "no bound or scaling policy limits the replica count")
	}
}

func (b *builder) setScaledToZero(asleep bool) {
	if asleep {
		b.setTrue(autoscalingv2.ScaledToZero, "ScaledToZero",
			"the autoscaler scaled the workload to zero or found it there, and will wake it")
		return
	}
	b.setFalse(autoscalingv2.ScaledToZero, "NotScaledToZero", "the autoscaler has not scaled the workload to zero")
}
