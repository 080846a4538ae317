package rules

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/keda"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// kedaRules apply only to ScaledObjects. Most report what the conversion has noticed.
var kedaRules = []*Rule{
	{
		Name: "invalid-scaledobject", Severity: Error, check: checkInvalidScaledObject,
		Cause: "KEDA rejects the ScaledObject or one of its triggers: a key is missing, a number is malformed, or " +
			"the bounds are crossed. It is a warning for a setting that KEDA cannot follow, such as an " +
			"`idleReplicaCount` above 0.",
		Fix: "Correct the field, as the finding says.",
	},
	{
		Name: "unknown-trigger-key", Severity: Warning, check: checkUnknownTriggerKey,
		Cause: "KEDA ignores a key in a trigger's `metadata` that it does not know, and uses its default. It is a " +
			"warning if the key is in the wrong case or the wrong place.",
		Fix: "Correct the key, or remove it.",
	},
	{
		Name: "inline-credential", Severity: Warning, check: reportsNotes(keda.InlineSecret),
		Cause: "A trigger has a password or a token written in it, where Git and the `view` role show it.",
		Fix:   "Move it to a Secret that a TriggerAuthentication names, and change it.",
	},
	{
		Name: "unqualified-host", Severity: Warning, check: reportsNotes(keda.UnqualifiedHost),
		Cause: "A trigger's host has no namespace. KEDA looks it up from its own, so the rule assumes that the " +
			"Service is not there.",
		Fix: "Write `NAME.NAMESPACE.svc`.",
	},
	{
		Name: "trigger-cannot-wake", Severity: Warning, check: checkTriggerCannotWake,
		Cause: "A trigger may never become active at zero replicas: a Redis stream's pending entries, a Kafka group " +
			"without `topic` or with `scaleToZeroOnInvalidOffset`, or a URL that the workload itself serves. " +
			"It is for information if another trigger can wake the workload.",
		Fix: "Count what waits, as the finding says, or set `minReplicaCount: 1`.",
	},
	{
		Name: "trigger-never-sleeps", Severity: Info, check: reportsNotes(keda.NeverSleeps),
		Cause: "A Redis stream without a consumer group counts by its length, which reading does not shorten.",
		Fix:   "Set `consumerGroup` and `lagCount`.",
	},
	{
		Name: "ignored-activation", Severity: Info, check: reportsNotes(keda.IgnoredActivation),
		Cause: "An activation threshold decides only between zero replicas and one, and the workload is never at zero.",
		Fix:   "Remove it, or set `minReplicaCount: 0`.",
	},
	{
		Name: "empty-result-is-zero", Severity: Info, check: reportsNotes(keda.HiddenFailure),
		Cause: "Unless `ignoreNullValues` is false, KEDA takes an empty Prometheus result for no load. A misspelt " +
			"name or a lost scrape then scales the workload down.",
		Fix: "Set `ignoreNullValues` to what you mean.",
	},
	{
		Name: "several-series", Severity: Warning, check: checkSeveralSeries,
		Cause: "A trigger fails if its query gives more than one series. It is a warning for a result with labels " +
			"that is followed by `or vector(0)`, which always adds a second.",
		Fix: "Wrap the query in `sum` or `max`, without `by`.",
	},
	{
		Name: "fallback-lowers", Severity: Info, check: reportsNotes(keda.LowersOnFailure),
		Cause: "KEDA's default fallback sets the count to `fallback.replicas`, even if that lowers it.",
		Fix:   "Set `fallback.behavior: currentReplicasIfHigher`.",
	},
	{
		Name: "source-timing", Severity: Info, check: reportsNotes(keda.SourceTiming),
		Cause: "`cooldownPeriod` is shorter than the time for which SQS or Pub/Sub can wrongly read as empty, or " +
			"`pollingInterval` is so short that Service Bus may throttle.",
		Fix: "Lengthen the period.",
	},
	{
		Name: "not-convertible", Severity: Info, check: checkNotConvertible,
		Cause: "KEDA can run the ScaledObject, but `bellows convert` [refuses it](keda.md#what-is-refused). " +
			"The rest of it is still checked.",
		Fix: "Keep it on KEDA, or take the alternative that the finding names.",
	},
	{
		Name: "keda-not-scaling", Severity: Error, Where: InCluster, check: checkKEDANotScaling,
		Cause: "KEDA reports that the ScaledObject is not ready, or has not looked at it for over a minute. It is a " +
			"warning while the fallback applies, and for information while the object is paused.",
		Fix: "`kubectl describe scaledobject NAME` has KEDA's own message, which may quote a password.",
	},
}

// notes returns what the conversion of a ScaledObject has noticed for some reasons.
func (s *subject) notes(reasons ...keda.Reason) []keda.Note {
	if s.conversion == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Concat(s.conversion.Refusals, s.conversion.Warnings), func(n keda.Note) bool {
		return !slices.Contains(reasons, n.Reason)
	})
}

func (s *subject) reportNotes(severity Severity, reason keda.Reason) {
	// Triggers often repeat one address.
	reported := map[string]bool{}
	for _, n := range s.notes(reason) {
		if reason != keda.UnqualifiedHost || !reported[n.Message] {
			s.reportNote(severity, n)
		}
		reported[n.Message] = true
	}
}

// reportNote bypasses reportAs, which would reword a note that already names the ScaledObject's fields.
func (s *subject) reportNote(severity Severity, n keda.Note) {
	s.add(Finding{
		Rule: s.rule.Name, Severity: severity, Object: s.Ref(), Namespace: s.Namespace, Message: n.Message, Fix: n.Fix,
	}, n.Field)
}

func reportsNotes(reason keda.Reason) func(*subject) {
	return func(s *subject) { s.reportNotes(s.rule.Severity, reason) }
}

func checkInvalidScaledObject(s *subject) {
	s.reportNotes(Error, keda.Invalid)
	s.reportNotes(Warning, keda.Mistake)
}

func checkUnknownTriggerKey(s *subject) {
	s.reportNotes(Warning, keda.MisspeltKey)
	s.reportNotes(Info, keda.UnknownKey)
}

func checkTriggerCannotWake(s *subject) {
	notes := s.notes(keda.CannotWake)
	wakers := len(s.Spec.Schedules)
	for _, m := range s.Spec.Metrics {
		if m.External != nil {
			wakers++
		}
	}
	if wakers > len(notes) {
		s.reportNotes(Info, keda.CannotWake)
	} else {
		s.reportNotes(Warning, keda.CannotWake)
	}
}

func checkNotConvertible(s *subject) {
	for _, n := range s.notes(keda.Unsupported, keda.Unknown) {
		n.Message = "`bellows convert` refuses it: " + n.Message
		s.reportNote(Info, n)
	}
}

func checkSeveralSeries(s *subject) {
	if s.conversion == nil {
		return
	}
	for _, q := range s.promQueries() {
		switch {
		case q.expr == nil:
		case addsDefaultToLabelled(q.expr):
			s.report(q.path,
				"the result has labels, so `or vector(…)` adds a second series to it, and the trigger fails",
				"Wrap the first part in sum or max, or write `or on() vector(…)`.")
		case keepsLabels(q.expr):
			s.reportAs(Info, q.path, "the query does not reduce its result to one series, so the trigger fails "+
				"as soon as two match, such as those of two pods", "Wrap it in sum or max, without by.")
		}
	}
}

// firstLookTimeout is how long KEDA may take to give a new ScaledObject a status.
const firstLookTimeout = time.Minute

func checkKEDANotScaling(s *subject) {
	k := s.cluster.snapshot.KEDAObjectOf(s.Object)
	if k == nil || s.conversion == nil {
		return
	}
	describe := fmt.Sprintf("Run `kubectl describe %s -n %s` for the cause.", k.Ref(), k.Namespace)
	switch ready := k.Condition("Ready"); {
	case isAdopted(k.ObjectMeta):
		// left-paused reports it if no Autoscaler scales in its place.
	case k.Paused():
		s.reportAs(Info, "", "an annotation has paused it, so KEDA follows no trigger",
			"Remove the annotation to resume.")
	case ready.Status == metav1.ConditionFalse:
		s.report("", "KEDA says that it is not ready: "+text.Line(ready.Reason, 100), describe)
	case k.Condition("Fallback").Status == metav1.ConditionTrue:
		s.reportAs(Warning, "", "a trigger keeps failing, so KEDA applies the fallback", describe)
	case k.HPA == nil && ready.Type == "" && s.cluster.snapshot.Time.Sub(k.CreationTimestamp.Time) > firstLookTimeout:
		s.report("", "KEDA has not looked at it, and has made no HPA", "Check that KEDA's operator is running, "+
			"and that it watches this namespace.")
	}
}
