package rules

import (
	"fmt"
	"math"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/manifest"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// orUseGuarded ends the fix for a problem that the Guarded strategy does not have.
const orUseGuarded = "or take the HPA over with `bellows adopt`, which uses the Guarded strategy."

// decisionRules find what is surprising in the decision that the engine makes right now.
var decisionRules = []*Rule{
	{
		Name: "paused", Severity: Warning, Where: InCluster, check: checkPaused,
		Cause: "The workload was set to, or created with, zero replicas, " +
			"which pauses its autoscaler whatever `minReplicas` says. A hold is reported for information.",
		Fix: "Scale the workload above zero.",
	},
	{
		Name: "held-at-maximum", Severity: Warning, Where: InCluster, check: checkHeldAtMaximum,
		Cause: "The metrics ask for more replicas than `maxReplicas`.",
		Fix:   "Raise `maxReplicas`. If only memory asks for them, correct its request or remove the metric.",
	},
	{
		Name: "reading-overflows", Severity: Error, Where: InCluster, check: checkReadingOverflows,
		Cause: "The metric's value divided by its target is above two billion. Some versions of the stock controller " +
			"then scale down to the minimum.",
		Fix: "Correct the target's unit, or cap the metric.",
	},
	{
		Name: "extra-pods", Severity: Warning, Where: InCluster, check: checkExtraPods,
		Cause: "More pods match the selector than the workload has replicas, as in a canary release. " +
			"The `Stock` strategy multiplies by all of them, and can scale up while every metric is below its target.",
		Fix: "Narrow the selector, or use the `Guarded` strategy.",
	},
	{
		Name: "finished-pods", Severity: Warning, Where: InCluster, check: checkFinishedPods,
		Cause: "The `Stock` strategy counts `Succeeded` pods as pods without a sample, " +
			"which can block scaling in both directions.",
		Fix: "Delete those pods, or use the `Guarded` strategy.",
	},
	{
		Name: "shrinks-above-target", Severity: Warning, Where: InCluster, check: checkShrinksAboveTarget,
		Cause: "The `Stock` strategy multiplies by the number of pods that are Ready, or that exist. " +
			"If there are too few, a metric above its target scales the workload down.",
		Fix: "Find out why the pods are unready or missing, or use the `Guarded` strategy.",
	},
	{
		Name: "window-scales-up", Severity: Warning, Where: InCluster, check: checkWindowScalesUp,
		Cause: "Without `behavior`, the `Stock` strategy keeps scaling up to the highest recommendation in the " +
			"stabilization window, even after the load has gone.",
		Fix: "Set `behavior: {}`, or use the `Guarded` strategy.",
	},
	{
		Name: "startup-burst", Severity: Warning, Where: InCluster, check: checkStartupBurst,
		Cause: "The CPU that new pods use to start asks for more replicas than the older pods' load needs. " +
			"Each new pod then causes another scale-up.",
		Fix: "Delay readiness until the startup work is over, or set an Autoscaler's `startup.warmUp`.",
	},
	{
		Name: "saturated", Severity: Warning, Where: InCluster, check: checkSaturated,
		Cause: "CPU usage is at its limit, which hides how much is needed and caps each scale-up. If usage is below " +
			"the limit, but the limit caps each scale-up at a doubling or less, that is reported for information.",
		Fix: "Raise the limit, or lower the target.",
	},
	{
		Name: "overloaded-revision", Severity: Warning, Where: InCluster, check: checkOverloadedRevision,
		Cause: "One revision, such as a canary, is above the target while the average of all pods is not.",
		Fix:   "Send that revision less traffic, or set `sizeFor: BusiestRevision`.",
	},
	{
		Name: "unresponsive-metric", Severity: Warning, Where: InCluster, check: checkUnresponsiveMetric,
		Cause: "A `Value` or memory metric did not change when the replica count did. An HPA keeps no history, " +
			"so there the rule looks for a `Value` that is still above its target at `maxReplicas`.",
		Fix: "Use an `AverageValue` target for a total, and otherwise another metric.",
	},
	{
		Name: "blocked-by-tolerance", Severity: Info, Where: InCluster, check: checkBlockedByTolerance,
		Cause: "An Object or External metric with an `AverageValue` target asks for more replicas, " +
			"but by less than the tolerance, so they are never added.",
		Fix: "Set `behavior.scaleUp.tolerance: 0`.",
	},
	{
		Name: "no-pod-to-spare", Severity: Info, Where: InCluster, check: checkNoPodToSpare,
		Cause: "Memory is below its target, but would be above it with one pod fewer, " +
			"so the workload does not scale down.",
		Fix: "Scale on another metric.",
	},
}

func checkPaused(s *subject) {
	d := s.decision()
	// An HPA's owner, such as KEDA, scales the workload to zero and back by itself.
	owned := autoscaler.OwnedBy(&s.ObjectMeta) != ""
	switch {
	case d.Outcome == decide.Held:
		s.reportAs(Info, "", narrate.Decision(d), "End it early with `bellows hold "+s.Ref()+" --end`.")
	case d.Outcome == decide.Paused && !owned && !s.keptAtZero():
		s.report("", s.Target().String()+" was set to 0 replicas, which pauses autoscaling"+s.inactiveSince(),
			"Resume with "+scaleCommand(s.Target(), max(s.plan.Min, 1))+".")
	}
}

func checkHeldAtMaximum(s *subject) {
	// Unlike the plan's, this policy has the bounds of any schedule that is in force.
	bounds := s.cluster.Own.Policy
	if s.decidingProposal() == nil || s.replicas() != bounds.Max || bounds.Min >= bounds.Max {
		return
	}
	most, largest := bounds.Max, -1
	var message string
	var needsMorePods bool
	for i, p := range s.decision().Proposals {
		replicas, arithmetic := s.recommendation(i)
		needsMorePods = needsMorePods || replicas > bounds.Max && !p.Metric.IsResource(decide.Memory)
		if replicas > most {
			most, largest = replicas, i
			message = fmt.Sprintf("%s, but the maximum is %d", arithmetic, bounds.Max)
		}
	}
	if largest < 0 {
		return
	}
	if needsMorePods {
		s.report("spec.maxReplicas", message,
			"Raise maxReplicas, if the cluster and the services that the pods depend on have the capacity.")
		return
	}
	setting := "memory target"
	if s.plan.Metrics[largest].TargetType == decide.Utilization {
		setting = "pods' memory request"
	}
	s.report(metricPath(largest), message+"; no other metric asks for that many",
		"Raise the "+setting+" above what an idle pod uses, or remove the memory metric. "+
			"Most programs use as much memory however many pods there are, so a higher maximum would only fill up.")
}

func checkReadingOverflows(s *subject) {
	p := s.decidingProposal()
	if p != nil && p.Replicas == math.MaxInt32 && s.IsHPA() {
		s.report("spec.metrics",
			narrate.MetricName(&p.Metric)+" asks for over two billion replicas; "+
				"some versions of the stock controller overflow on that, and scale down to the minimum",
			"Correct the target's unit, or cap the metric, "+orUseGuarded)
	}
}

func adjustedBy(p *decide.Proposal, rule decide.Rule) bool {
	return slices.ContainsFunc(p.Adjustments, func(step decide.Step) bool { return step.Rule == rule })
}

func checkExtraPods(s *subject) {
	for own, guarded := range s.proposals {
		if adjustedBy(guarded, decide.NotAboveTarget) && own.Replicas > s.replicas() {
			s.report("",
				fmt.Sprintf("the selector matches %s but the workload has %s, so a metric below its target "+
					"scales it up: %s",
					text.Count(own.Pods, "pod"), text.Count(s.replicas(), "replica"), narrate.Proposal(own)),
				"Narrow the workload's selector to the pods that its replica count controls, "+orUseGuarded)
		}
	}
}

func checkFinishedPods(s *subject) {
	finished := 0
	for _, pod := range s.ownPods() {
		if pod.Phase == decide.Succeeded && !pod.Terminating {
			finished++
		}
	}
	for own, guarded := range s.proposals {
		if finished > 0 && own.StandIns != nil && own.Replicas != guarded.Replicas {
			s.report("",
				fmt.Sprintf("with %s in phase Succeeded, %s asks for %s; without them it asks for %d",
					text.Count(finished, "pod"), narrate.MetricName(&own.Metric), text.Count(own.Replicas, "replica"),
					guarded.Replicas),
				"Run `kubectl delete pods --field-selector=status.phase=Succeeded -n "+s.Namespace+"`, "+orUseGuarded)
		}
	}
}

func checkShrinksAboveTarget(s *subject) {
	for own := range s.proposals {
		m := &own.Metric
		multipliesByPods := own.Basis == decide.Proportional && (m.Source.PerPod() || m.TargetType == decide.Value)
		if own.Failure == nil && multipliesByPods && own.Level.For(m) > m.Target && own.Replicas < s.replicas() {
			s.report("",
				fmt.Sprintf("only %d of %s are counted, so a metric above its target scales the workload down: %s",
					own.Pods, text.Count(s.replicas(), "replica"), narrate.Proposal(own)),
				"Find out why the other pods are unready or missing, "+orUseGuarded)
		}
	}
}

func checkWindowScalesUp(s *subject) {
	if !s.isStock() || s.plan.HasBehavior {
		return
	}
	if s.statusShowsNeedlessScaleUp() || hasNeedlessScaleUp(s.recentRescales()) {
		s.report("spec.behavior",
			"it scaled up while its metrics were below target, because without behavior "+
				"the highest recommendation in the scale-down stabilization window applies",
			"Set behavior: {}.", set("spec.behavior", "{}"))
	}
}

// statusShowsNeedlessScaleUp reports whether the controller has just scaled up, although the
// metrics ask for fewer replicas than there were. Only the status can show this, because the
// controller's stabilization window cannot be read.
func (s *subject) statusShowsNeedlessScaleUp() bool {
	justScaledUp := s.condition(autoscalingv2.AbleToScale).Reason == status.ReasonSucceededRescale &&
		s.Status.DesiredReplicas > s.Status.CurrentReplicas
	p := s.decidingProposal()
	return justScaledUp && p != nil && p.Replicas < s.Status.CurrentReplicas
}

func hasNeedlessScaleUp(rescales []rescale) bool {
	for i := 1; i < len(rescales); i++ {
		r := &rescales[i]
		previous := &rescales[i-1]
		// The order of two events within the same second is not known.
		scaledUp := r.replicas > previous.replicas && r.time.After(previous.time)
		if scaledUp && r.metricsAskedForFewer {
			return true
		}
	}
	return false
}

func checkStartupBurst(s *subject) {
	for own, guarded := range s.proposals {
		if s.isStock() && adjustedBy(guarded, decide.StartupBurst) && own.Replicas/2 >= guarded.Replicas {
			s.report("",
				fmt.Sprintf("the CPU usage of new pods asks for %s, but the older pods' load needs no more than %d",
					text.Count(own.Replicas, "replica"), guarded.Replicas),
				"Keep pods unready until their startup work is over, "+orUseGuarded)
		}
	}
}

func checkSaturated(s *subject) {
	const fix = "Raise the CPU limit, or lower the target."
	guarded := s.cluster.Guarded
	saturated := slices.ContainsFunc(guarded.Decision.Proposals, func(p decide.Proposal) bool { return p.Saturated })
	for _, remark := range guarded.Remarks {
		if remark.Topic != narrate.LowCeiling {
			continue
		}
		if saturated {
			s.report("", "the pods are at their CPU limit, which hides how much they need: "+remark.Text, fix)
		} else {
			s.reportAs(Info, "", remark.Text, fix)
		}
	}
}

func checkOverloadedRevision(s *subject) {
	s.reportRemarks(narrate.OverloadedRevision,
		"Send that revision less traffic, or set an Autoscaler's sizeFor: BusiestRevision.")
}

func checkUnresponsiveMetric(s *subject) {
	const otherMetric = "Scale on a metric that more pods lower, such as CPU or the work for each pod."
	if len(s.Status.Decisions) > 0 {
		s.reportRecordedRemarks(narrate.UnresponsiveMetric, otherMetric)
		return
	}
	p := s.decidingProposal()
	if p == nil || p.Metric.TargetType != decide.Value {
		return
	}
	atMaximum := s.replicas() == s.plan.Max && p.Replicas > s.plan.Max
	// Within a narrow range, a metric can stay above its target even though it responds.
	wideRange := s.plan.Max >= 2*max(s.plan.Min, 1)
	if !atMaximum || !wideRange {
		return
	}
	message := fmt.Sprintf("%s is still above its Value target at the maximum of %d replicas; ",
		narrate.MetricName(&p.Metric), s.plan.Max)
	if kind, evidence := s.kindOf(&s.plan.Metrics[s.decision().Deciding]); kind.IsLevel() {
		s.report("spec.metrics",
			message+"by "+evidence+" it is a time or a ratio, whose cause may lie outside these pods",
			"Check whether something that the pods depend on is slow. "+otherMetric)
		return
	}
	s.report("spec.metrics", message+narrate.AsAverageValue(p),
		"Use type: AverageValue for a total, or another metric.")
}

func checkBlockedByTolerance(s *subject) {
	p := s.decidingProposal()
	if p == nil || p.Metric.Source.PerPod() || p.Metric.TargetType != decide.AverageValue ||
		s.sizedByModel(s.decision().Deciding) != nil {
		return
	}
	fix := "Set behavior.scaleUp.tolerance: 0, if those replicas matter."
	edits := []manifest.Edit{set(scaleUpTolerancePath, `"0"`)}
	if s.IsHPA() || s.Followed != nil {
		fix += " An HPA has that field from Kubernetes 1.35 on."
		edits = nil
	}
	s.reportRemarks(narrate.BlockedByTolerance, fix, edits...)
}

func checkNoPodToSpare(s *subject) {
	p := s.decidingProposal()
	if p != nil && p.Metric.IsResource(decide.Memory) {
		s.reportRemarks(narrate.NoPodToSpare, "Scale on another metric, or raise the target.")
	}
}
