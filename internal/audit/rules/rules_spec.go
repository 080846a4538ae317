package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/manifest"
	"github.com/bellows-autoscaler/bellows/internal/quantity"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

const (
	scaleUpTolerancePath   = "spec.behavior.scaleUp.tolerance"
	scaleDownTolerancePath = "spec.behavior.scaleDown.tolerance"
)

var unusableSetting = &Rule{
	Name: "unusable-setting", Severity: Error, check: checkUnusableSetting,
	Cause: "The API server accepts a setting that can never work: a metric's selector or series, " +
		"a schedule's cron line or time zone, a hold, or a name in `hpaMetrics`, in `fallback.metrics` " +
		"or in the ignore annotation.",
	Fix: "Correct the setting, as the finding says.",
}

var unusedSetting = &Rule{
	Name: "unused-setting", Severity: Warning, check: checkUnusedSetting,
	Cause: "A valid setting has no effect, given the rest of the spec. Examples are `strategy: Adaptive` without a " +
		"capacity or an objective, a `capacity` under another strategy, and a fallback below the minimum.",
	Fix: "Add what the setting needs, or remove it.",
}

// specRules find mistakes in the autoscaler's own spec.
var specRules = []*Rule{
	unusableSetting,
	unusedSetting,
	{
		Name: "target-cannot-scale", Severity: Error, check: checkTargetCannotScale,
		Cause: "`scaleTargetRef` names a kind with no scale subresource or no pod selector, " +
			"or an API group that no longer has the kind.",
		Fix: "Name a Deployment, StatefulSet or ReplicaSet in `apps/v1`, or a custom kind with a scale subresource.",
	},
	{
		Name: "target-type-mismatch", Severity: Warning, check: checkTargetTypeMismatch,
		Cause: "`target.type` names one field, but another is set. The type is ignored, " +
			"and the field that is set decides.",
		Fix: "Make the type and the field agree.",
	},
	{
		Name: "unit-slip", Severity: Warning, check: checkUnitSlip,
		Cause: "An amount is off by a factor of a hundred or more: `100m` of memory is a tenth of a byte, " +
			"`500` of CPU is 500 cores, and a tolerance of `10` is 1,000%.",
		Fix: "Write `100Mi`, `500m` or `0.1`.",
	},
	{
		Name: "min-equals-max", Severity: Warning, check: checkMinEqualsMax,
		Cause: "`minReplicas` equals `maxReplicas`, so the replica count can never change.",
		Fix:   "Raise `maxReplicas`, or remove the autoscaler.",
	},
	{
		Name: "scaling-disabled", Severity: Warning, check: checkScalingDisabled,
		Cause: "`selectPolicy` is `Disabled` in both directions, so no metric changes the replica count. " +
			"A copy of an HPA that Bellows has parked looks like this. " +
			"An HPA that leaves its workload to another autoscaler is not reported.",
		Fix: "Remove `selectPolicy: Disabled` from one direction or both.",
	},
	{
		Name: "adapter-needs-hpa", Severity: Warning, check: checkAdapterNeedsHPA,
		Cause: "Datadog's Cluster Agent and Zalando's kube-metrics-adapter collect only the metrics that an HPA " +
			"names, and do not see an Autoscaler. The rule looks for `datadogmetric@` names and `metric-config.*` " +
			"annotations.",
		Fix: "Keep the HPA, and follow it with `hpaRef`.",
	},
	{
		Name: "cannot-wake", Severity: Error, check: checkCannotWake,
		Cause: "With `minReplicas: 0` the workload can reach zero, but nothing would scale it up again: " +
			"scaling up is disabled, a `Percent` policy of zero pods allows no pod, or the metric describes a pod.",
		Fix: "Add a `Pods` policy or a metric that exists without pods, or set `minReplicas: 1`.",
	},
	{
		Name: "two-autoscalers", Severity: Error, check: checkTwoAutoscalers,
		Cause: "Two autoscalers target one workload, so both stop scaling. If they are in different files, " +
			"which may be alternatives, this is a warning.",
		Fix: "Put all the metrics in one autoscaler.",
	},
}

func checkUnusableSetting(s *subject) {
	for _, name := range ignoredRules(s.Annotations) {
		if !hasRule(s.out.rules, name) {
			s.reportAs(Warning, "metadata.annotations", "the ignore annotation names "+name+", which is not a rule",
				"Correct the name; docs/reference/rules.md lists the rules.")
		}
	}
	// The files need not hold the HPA that an hpaRef names.
	metricsUnknown := s.Spec.HPARef != nil && s.Followed == nil
	for _, problem := range s.plan.Problems {
		fieldErr, isFieldErr := errors.AsType[*policy.FieldError](problem)
		if metricsUnknown && isFieldErr && fieldErr.Reason == policy.UnknownFallbackMetric {
			continue
		}
		isUnfilled := func(p manifest.Problem) bool {
			return p.Kind == manifest.Unfilled && strings.HasPrefix(p.Field, fieldErr.Field+".")
		}
		if isFieldErr && fieldErr.Reason == policy.InvalidSchedule && slices.ContainsFunc(s.file.problems, isUnfilled) {
			continue
		}
		s.report("spec", problem.Error(), "Correct the setting; it is ignored until then.")
	}
	for i, err := range s.plan.MetricErrors {
		if err == nil || !s.apiServerAccepts(i, err) {
			continue
		}
		path := err.Field
		switch {
		case s.Followed == nil:
		case err.Reason == policy.InvalidSource:
			path += ".from"
		case s.cluster == nil:
			// The fault is the HPA's, and is reported there.
			continue
		}
		s.report(path, narrate.MetricName(&s.plan.Metrics[i])+" can never be computed: "+err.Error(),
			"Correct the metric.")
	}
}

func checkUnusedSetting(s *subject) {
	for _, err := range s.plan.Unused {
		if unused, ok := errors.AsType[*policy.FieldError](err); ok {
			s.report(unused.Field, unused.Error(), "Add what the setting needs, or remove it.")
		}
	}
}

// apiServerAccepts reports whether a metric's error gets past the API server. The other errors
// are reported as invalid-value, and must not be reported twice.
func (s *subject) apiServerAccepts(metric int, err *policy.FieldError) bool {
	switch {
	case s.cluster != nil, err.Reason == policy.InvalidSelector:
		return true
	case manifest.Reported(s.file.problems, err.Field):
		return false
	}
	// The API server does not compare an Object metric's target.type with the value that is set.
	isObjectMetric := s.Spec.Metrics[metric].Object != nil && s.plan.Metrics[metric].Name != ""
	return err.Reason == policy.InvalidSource || isObjectMetric
}

var (
	scalableKinds   = []string{"Deployment", "StatefulSet", "ReplicaSet"}
	unscalableKinds = []string{"DaemonSet", "Job", "CronJob", "Pod", "Service", "Ingress"}
)

func checkTargetCannotScale(s *subject) {
	const path = "spec.scaleTargetRef"
	ref := s.Spec.ScaleTargetRef
	kind := s.Target().Kind
	// intended is the built-in kind of the same name, whatever its case and its group.
	var intended string
	for _, name := range scalableKinds {
		if strings.EqualFold(ref.Kind, name) && !workload.BuiltIn(kind) {
			intended = name
		}
	}
	// The group of a custom resource has a dot. In a file, invalid-value reports an empty group.
	wrongGroup := !strings.Contains(kind.Group, ".") && (kind.Group != "" || s.cluster != nil)
	builtInGroup := !strings.Contains(strings.TrimSuffix(kind.Group, ".k8s.io"), ".")

	switch {
	case intended != "" && ref.Kind != intended:
		s.report(path+".kind", "there is no kind "+ref.Kind, "Write kind: "+intended+".",
			set(path+".kind", intended), set(path+".apiVersion", "apps/v1"))
	case intended != "" && wrongGroup:
		s.report(path+".apiVersion",
			fmt.Sprintf("apiVersion %q has no %s in any current cluster", ref.APIVersion, intended),
			"Write apiVersion: apps/v1.", set(path+".apiVersion", "apps/v1"))
	case builtInGroup && slices.Contains(unscalableKinds, ref.Kind):
		s.report(path+".kind", "a "+ref.Kind+" has no replica count to set",
			"Name the Deployment or StatefulSet instead.")
	case s.cluster != nil:
		checkScaleSubresource(s)
	}
}

func checkScaleSubresource(s *subject) {
	selectorErr := s.cluster.Observation.SelectorError
	switch {
	case s.cluster.ScaleError != "" && !workload.BuiltIn(s.Target().Kind):
		s.report("spec.scaleTargetRef",
			fmt.Sprintf("cannot read the scale of %s: %s", s.Target(), s.cluster.ScaleError),
			"Check that it exists, and that its CustomResourceDefinition has a scale subresource.")
	case selectorErr != nil && selectorErr.Kind != decide.SelectorAmbiguous:
		s.report("", narrate.SelectorError(selectorErr), "Have the workload's controller publish its pods' selector.")
	}
}

// declaredTargetType returns a metric's target.type. It returns "" for an Object metric, where
// the type does decide.
func declaredTargetType(m *autoscalingv2.MetricSpec) decide.TargetType {
	var target autoscalingv2.MetricTarget
	switch {
	case m.Resource != nil:
		target = m.Resource.Target
	case m.ContainerResource != nil:
		target = m.ContainerResource.Target
	case m.Pods != nil:
		target = m.Pods.Target
	case m.External != nil:
		target = m.External.Target
	}
	return decide.TargetType(target.Type)
}

func checkTargetTypeMismatch(s *subject) {
	for i := range s.Spec.Metrics {
		m := &s.plan.Metrics[i]
		declared := declaredTargetType(&s.Spec.Metrics[i].MetricSpec)
		known := declared == decide.Utilization || declared == decide.Value || declared == decide.AverageValue
		if m.Invalid != "" || !known || declared == m.TargetType {
			continue
		}
		s.report(metricPath(i),
			fmt.Sprintf("the target of %s has type %s, but works as %s %s",
				narrate.MetricName(m), declared, m.TargetType, narrate.Target(m)),
			fmt.Sprintf("Write type: %s, or set the field that goes with %s.", m.TargetType, declared),
			set(sourcePath(metricPath(i), m)+".target.type", string(m.TargetType)))
	}
}

func checkUnitSlip(s *subject) {
	for path, m := range s.validMetrics {
		if !m.Source.IsResource() {
			continue
		}
		if m.TargetType == decide.AverageValue {
			s.reportImplausible(sourcePath(path, m)+".target.averageValue", "the target", m.Name, m.Target)
			continue
		}
		for _, c := range s.containersOf(m) {
			request, _ := c.Requests.Of(m.Name)
			s.reportImplausible("", "the request of container "+c.Name, m.Name, request)
		}
	}
	for path, tolerance := range map[string]float64{
		scaleUpTolerancePath:   s.plan.Up.Tolerance,
		scaleDownTolerancePath: s.plan.Down.Tolerance,
	} {
		if tolerance >= 1 && s.Spec.Behavior != nil {
			s.report(path, fmt.Sprintf("a tolerance of %g is %g%%", tolerance, 100*tolerance),
				fmt.Sprintf("Write a fraction: %g for %g%%.", tolerance/100, tolerance),
				set(path, fmt.Sprintf(`"%g"`, tolerance/100)))
		}
	}
}

// reportImplausible reports an amount of memory below 128Ki, or of CPU from 100 cores up. path is empty unless the
// amount is in the autoscaler.
func (s *subject) reportImplausible(path, what, resource string, milli int64) {
	const (
		minMemoryMilli = 128 * 1024 * 1000
		maxCPUMilli    = 100 * 1000
	)
	written := quantity.FromMilli(milli, false).String()
	var message, advice, intended string
	switch {
	case resource == decide.Memory && milli > 0 && milli < minMemoryMilli:
		bytes := narrate.Amount(&decide.Metric{Source: decide.Resource, Name: resource}, milli)
		message = fmt.Sprintf("%s: %s of memory is %s", what, written, bytes)
		advice = "Write Mi for mebibytes, as in "
		// The quantity has lost how it was written: 2000m has become 2, and 2000 has become 2k.
		intended = fmt.Sprint(milli/1000, "Mi")
		if milli%1000 != 0 || milli < 16*1000 {
			intended = fmt.Sprint(milli, "Mi")
		}
	case resource == decide.CPU && milli >= maxCPUMilli:
		message = fmt.Sprintf("%s: %s of CPU is %d cores", what, written, milli/1000)
		advice = "Write m for thousandths of a core, as in "
		// 500M is meant as 500m too.
		for milli >= 1000*maxCPUMilli {
			milli /= 1_000_000
		}
		intended = fmt.Sprint(milli/1000, "m")
	default:
		return
	}
	var edits []manifest.Edit
	if path != "" {
		edits = append(edits, set(path, intended))
	}
	s.report(path, message, advice+intended+".", edits...)
}

func checkMinEqualsMax(s *subject) {
	if s.plan.Min == s.plan.Max && len(s.plan.Schedules) == 0 {
		s.report("spec.maxReplicas",
			fmt.Sprintf("minReplicas and maxReplicas are both %d, so the replica count never changes", s.plan.Max),
			"Raise maxReplicas, or remove the autoscaler.")
	}
}

func checkScalingDisabled(s *subject) {
	leftToAnother := s.IsHPA() && slices.ContainsFunc(s.peers, (*subject).Scales)
	if !autoscaler.ScalingDisabled(s.Spec.Behavior) || leftToAnother {
		return
	}
	fix := "Remove selectPolicy: Disabled from scaleUp, scaleDown or both."
	edits := []manifest.Edit{
		set("spec.behavior.scaleUp.selectPolicy", string(autoscalingv2.MaxChangePolicySelect)),
		set("spec.behavior.scaleDown.selectPolicy", string(autoscalingv2.MaxChangePolicySelect)),
	}
	if autoscaler.HasParkingAnnotation(&s.ObjectMeta) {
		edits = nil
		fix = "This is a copy of an HPA that Bellows has parked: remove selectPolicy: Disabled from both directions, " +
			"and remove the annotation " + v1alpha1.ParkedAnnotation + "."
	}
	s.report("spec.behavior", "scaling is disabled in both directions, so no metric changes the replica count",
		fix, edits...)
}

func checkAdapterNeedsHPA(s *subject) {
	if s.IsHPA() || s.Spec.HPARef != nil {
		return
	}
	for _, m := range manifest.MetricsThatNeedAnHPA(&s.Autoscaler) {
		s.report(m.Path, m.Message, manifest.HPAOnlyMetricFix)
	}
}

func checkCannotWake(s *subject) {
	if s.plan.Min > 0 || !s.plan.CanWake() || s.plan.Activation != nil || s.plan.SleepsOnSchedule {
		return
	}
	up := &s.plan.Up
	hasPercent := slices.ContainsFunc(up.Limits, func(l decide.RateLimit) bool { return l.Unit == decide.Percent })
	hasPods := slices.ContainsFunc(up.Limits, func(l decide.RateLimit) bool { return l.Unit != decide.Percent })
	percentDecides := !hasPods || hasPercent && up.Select == decide.SmallestChange
	hasMetricWithoutPods := slices.ContainsFunc(s.plan.Queries, func(q source.Query) bool {
		return !q.Source.PerPod() && q.ObjectKind.Kind != "Pod"
	})
	switch {
	case up.Select == decide.NoChange && s.Scales():
		s.report("spec.behavior.scaleUp.selectPolicy",
			"scaling up is disabled, so the workload stays at zero once it gets there",
			"Allow scaling up, or set minReplicas: 1.")
	case s.isStock() && percentDecides && s.plan.Sleep == nil:
		s.report("spec.behavior.scaleUp.policies",
			"a Percent policy limits each scale-up, and any percentage of zero pods is zero",
			"Add a Pods policy, with selectPolicy: Max.", allowOnePod(s.Spec.Behavior, hasPods)...)
	case !hasMetricWithoutPods && (s.plan.Sleep == nil || len(s.plan.Schedules) == 0):
		s.report("spec.metrics", "the Object metric describes a pod, and at zero replicas there is none",
			"Add a metric of something that exists without pods, such as a queue or an Ingress.")
	}
}

// allowOnePod returns the edits that let a scale-up add a pod whatever its Percent policies allow. It returns none if
// there is a Pods policy already, since selectPolicy: Min was then chosen to cap large steps.
func allowOnePod(behavior *autoscalingv2.HorizontalPodAutoscalerBehavior, hasPods bool) []manifest.Edit {
	if hasPods || behavior == nil || behavior.ScaleUp == nil || len(behavior.ScaleUp.Policies) != 1 {
		return nil
	}
	percent := behavior.ScaleUp.Policies[0]
	const policy = "- type: %s\n  value: %d\n  periodSeconds: %d\n"
	policies := fmt.Sprintf(policy, autoscalingv2.PercentScalingPolicy, percent.Value, percent.PeriodSeconds) +
		fmt.Sprintf(policy, autoscalingv2.PodsScalingPolicy, 1, percent.PeriodSeconds)
	return []manifest.Edit{
		set("spec.behavior.scaleUp.policies", policies),
		set("spec.behavior.scaleUp.selectPolicy", string(autoscalingv2.MaxChangePolicySelect)),
	}
}

func checkTwoAutoscalers(s *subject) {
	follows := func(follower, hpa *subject) bool {
		return hpa.IsHPA() && follower.Follows(hpa.Name) || follower.awaitsDeletionOf(hpa)
	}
	var conflicts []string
	all := []*subject{s}
	severity := Warning
	for _, peer := range s.peers {
		if !s.Scales() || !peer.Scales() || follows(s, peer) || follows(peer, s) {
			continue
		}
		conflicts = append(conflicts, peer.Ref())
		all = append(all, peer)
		// In a cluster, both names are empty.
		if peer.file.name == s.file.name {
			severity = Error
		}
	}
	if len(conflicts) == 0 {
		return
	}
	fix := howToMerge(all)
	if owner := autoscaler.OwnedBy(&s.ObjectMeta); owner != "" {
		fix = "Add the others' metrics to " + owner + " as triggers, and delete the others."
	}
	s.reportAs(severity, "",
		fmt.Sprintf("%s is also scaled by %s, but a workload can have only one autoscaler",
			s.Target(), listCounted(conflicts)),
		fix)
}

// howToMerge returns the fix for several autoscalers of one workload.
func howToMerge(all []*subject) string {
	var growsOnly, shrinksOnly *subject
	hasBehavior := false
	for _, s := range all {
		behavior := s.Spec.Behavior
		if behavior == nil {
			continue
		}
		hasBehavior = true
		if autoscaler.SelectPolicy(behavior.ScaleDown) == autoscalingv2.DisabledPolicySelect {
			growsOnly = s
		}
		if autoscaler.SelectPolicy(behavior.ScaleUp) == autoscalingv2.DisabledPolicySelect {
			shrinksOnly = s
		}
	}
	const oneTarget = " One autoscaler has one target for each metric, and follows the metric that asks for most, " +
		"so it cannot keep separate metrics or thresholds for the two directions. " +
		"To leave a gap between them, keep the target for growing and widen behavior.scaleDown.tolerance."
	switch {
	case growsOnly != nil && shrinksOnly != nil:
		return fmt.Sprintf("Keep %s with its metrics and its behavior.scaleUp, replace its behavior.scaleDown by that "+
			"of %[2]s, and delete %[2]s.", growsOnly.Ref(), shrinksOnly.Ref()) + oneTarget
	case growsOnly != nil, shrinksOnly != nil:
		return "Keep one of them, with the behavior.scaleUp and the behavior.scaleDown that are not disabled, " +
			"and delete the rest." + oneTarget
	case hasBehavior:
		return "Put all the metrics in one of them, and delete the rest. " +
			"Its behavior.scaleUp and behavior.scaleDown then apply to all the metrics."
	}
	return "Put all the metrics in one of them, and delete the rest."
}
