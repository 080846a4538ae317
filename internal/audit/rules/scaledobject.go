package rules

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/keda"
	"github.com/bellows-autoscaler/bellows/internal/manifest"
)

// This file checks a ScaledObject as the Autoscaler that it converts to, and takes the findings back to its own fields.

var (
	// triggerRules are the general rules that need to know a trigger's source, which KEDA's HPA does not show.
	triggerRules = []string{
		"invalid-query", "raw-counter", "value-for-a-total", "average-for-a-level",
		"stranded-message", "unwritten-redis-key", "in-flight-unseen",
	}
	// hpaRules are the others that hold under KEDA. In a cluster they are applied to its HPA, if it has made one.
	hpaRules = []string{
		"target-cannot-scale", "target-missing", "unit-slip", "min-equals-max", "memory-only",
		"missing-request", "missing-container", "sidecar-dilutes", "target-unreachable", "little-headroom",
		"replicas-in-manifest", "overlapping-selectors", "vpa-conflict", "no-startup-probe", "shared-rwo-claim",
		"target-has-owner", "budget-blocks-drain", "rollout-conflict",
	}
	// thresholdRules judge a trigger's target or its activation, which a formula replaces.
	thresholdRules = []string{"value-for-a-total", "average-for-a-level", "stranded-message", "raw-counter"}
)

// applyToScaledObject is applyAll for a ScaledObject.
func (s *subject) applyToScaledObject(object *keda.ScaledObject, hasHPA bool) {
	hasFormula := object.Spec.Advanced.ScalingModifiers.Formula != ""
	for _, rule := range s.out.rules {
		suits := hasRule(kedaRules, rule.Name) || slices.Contains(triggerRules, rule.Name) ||
			!hasHPA && slices.Contains(hpaRules, rule.Name)
		replaced := hasFormula && slices.Contains(thresholdRules, rule.Name)
		if suits && !replaced && (rule.Where == Anywhere || s.cluster != nil) {
			s.apply(rule)
		}
	}
}

// checkScaledObject is for one in a file.
func (l *linter) checkScaledObject(o *manifest.Object) {
	read := o.With(l.standIns).ScaledObject(func(kind, name string) *manifest.Object {
		// One that is further away may be another of the same name, and would then seem to lack a parameter.
		if found := l.objects.Near(o, kind, name); found != nil && unitOf(found) == unitOf(o) {
			return found
		}
		return nil
	})
	s := l.newSubject(o, &autoscaler.Object{Autoscaler: *read.Model()}, read.Lines, read.Problems)
	s.conversion = read.Conversion
	isDamaged := false
	for _, problem := range read.Problems {
		if problem.Kind == manifest.Unfilled {
			continue
		}
		f := findingOf(problem, "")
		f.Object = s.Ref()
		f.Namespace = s.Namespace
		// A later version of KEDA may have the field.
		if problem.Kind == manifest.UnknownField {
			f.Severity = Warning
		}
		isDamaged = isDamaged || problem.Kind == manifest.InvalidValue &&
			!strings.Contains(problem.Field, "].metadata.")
		s.addAt(f, o, problem.Line)
	}
	// One without triggers is most likely a patch.
	if len(read.Spec.Triggers) == 0 {
		return
	}
	l.out.Checked++
	if isDamaged {
		return
	}
	if o.GroupKind().Group == keda.LegacyGroup {
		s.rule = removedAPIVersion
		s.reportAs(Warning, "apiVersion", o.APIVersion+" is served only by KEDA 1",
			"Rewrite it for KEDA 2, or run `bellows convert`.")
	}
	s.apply(duplicateName)
	s.apply(unfilledPlaceholder)
	s.plan = l.planner.Plan(&s.Autoscaler)
	l.addSurroundings(s, map[*manifest.Object]*targetWorkload{})
	s.applyToScaledObject(read.ScaledObject, false)
}

// inKEDAsWords has the phrases of the general rules that name a field of an HPA or an Autoscaler.
var inKEDAsWords = strings.NewReplacer(
	"minReplicas", "minReplicaCount",
	"maxReplicas", "maxReplicaCount",
	"sleep.after", "cooldownPeriod",
	" behavior.scale", " advanced.horizontalPodAutoscalerConfig.behavior.scale",
	"add a schedule", "add a cron trigger",
	"a ContainerResource metric on ", "containerName: ",
	"type: AverageValue, with averageValue set to", "metricType: AverageValue, with a target of",
)

var valueTargetAdvice = regexp.MustCompile(`Write type: Value and value: \S+,`)

// reword puts a finding about a ScaledObject, or about the HPA that it has made, in terms of that object's fields.
func (s *subject) reword(f *Finding) {
	if s.conversion == nil && !strings.HasPrefix(autoscaler.OwnedBy(&s.ObjectMeta), keda.KindScaledObject+"/") {
		return
	}
	f.Message = inKEDAsWords.Replace(f.Message)
	f.Fix = valueTargetAdvice.ReplaceAllString(inKEDAsWords.Replace(f.Fix), "Write metricType: Value,")
}

// triggerEdits translates edits of the converted Autoscaler into edits of the ScaledObject, or returns nil if it
// cannot.
func (s *subject) triggerEdits(edits []manifest.Edit) []manifest.Edit {
	// A diff shows the lines around an edit, which may hold a secret.
	if len(edits) != 1 || s.cluster != nil || s.conversion.HasSecrets() || len(s.file.problems) > 0 {
		return nil
	}
	origin := s.conversion.Origin(listIndex.ReplaceAllString(edits[0].Path, "[$1]"))
	if _, isWritten := s.file.lines[origin]; !isWritten || !strings.Contains(origin, "].metadata.") {
		return nil
	}
	// A trigger's metadata is all text.
	if value := edits[0].Value; strings.Trim(value, "0123456789") == "" {
		return []manifest.Edit{setText(origin, value)}
	}
	return []manifest.Edit{set(origin, edits[0].Value)}
}

// listIndex matches an index in the path of an edit.
var listIndex = regexp.MustCompile(`\.(\d+)\b`)
