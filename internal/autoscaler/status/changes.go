package status

import (
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
)

// NeedsImmediateWrite reports whether next differs from the stored status in something that a noisy metric cannot
// change: the replica count, the bounds, the generation, a sleep or an applied hold.
func NeedsImmediateWrite(stored, next *Status) bool {
	return stored.CurrentReplicas != next.CurrentReplicas ||
		!ptr.Equal(stored.ObservedGeneration, next.ObservedGeneration) ||
		!ptr.Equal(stored.MinReplicas, next.MinReplicas) ||
		!ptr.Equal(stored.MaxReplicas, next.MaxReplicas) ||
		!stored.LastScaleTime.Equal(next.LastScaleTime) ||
		len(stored.Conditions) == 0 ||
		Asleep(stored) != Asleep(next) ||
		recordsNeverAwake(stored) != recordsNeverAwake(next) ||
		holdApplied(stored) != holdApplied(next)
}

// holdApplied returns the end of the last applied hold, or 0. The next leader needs it to recognise a person's pause.
func holdApplied(s *Status) int64 {
	if s.State == nil || s.State.HoldApplied == nil {
		return 0
	}
	return s.State.HoldApplied.UnixMicro()
}

// ChangedMaterially reports whether next differs from the stored status in more than metric values and messages: in the
// desired replica count, in a condition's status or reason for being false, in which metrics fail, or by the end of
// a long idle time.
func ChangedMaterially(stored, next *Status) bool {
	return stored.DesiredReplicas != next.DesiredReplicas ||
		!slices.EqualFunc(stored.Conditions, next.Conditions, sameCondition) ||
		!slices.EqualFunc(stored.CurrentMetrics, next.CurrentMetrics, sameMetricType) ||
		endsLongIdleTime(stored.State, next.State)
}

// Outdates reports whether the stored status would now mislead a reader: a figure has moved by more than the
// tolerance, a condition has another cause, or the decision has other grounds.
func (d Draft) Outdates(stored *Status) bool {
	return ChangedMaterially(stored, d.Status) || figuresMoved(stored, d.Result) ||
		!slices.EqualFunc(stored.Conditions, d.Conditions, sameCause) ||
		len(stored.Decisions) > 0 && d.Result.ReadErr == nil && !sameGrounds(&stored.Decisions[0], d.Result)
}

// sameCause compares the messages only of failures. The others quote figures, as that of ScalingLimited always may.
// The stored message may end with the time of its figures, which a draft lacks.
func sameCause(stored, next apiCondition) bool {
	failure := next.Status == corev1.ConditionFalse && next.Type != autoscalingv2.ScalingLimited
	return stored.Reason == next.Reason && (!failure || strings.HasPrefix(stored.Message, next.Message))
}

// sameGrounds compares what `doctor` and `explain` act on: what holds the count, the remarks, and each metric's mode.
func sameGrounds(stored *v1alpha1.Decision, r *Result) bool {
	sameMode := func(a v1alpha1.MetricDecision, b decide.Proposal) bool {
		return a.Adaptive == nil || b.Adaptive == nil || a.Adaptive.Mode == string(b.Adaptive.Mode)
	}
	return stored.HeldBy == r.LimitReason() && sameRemarks(stored.Remarks, r.Remarks) &&
		slices.EqualFunc(stored.Metrics, r.Decision.Proposals, sameMode)
}

// sameRemarks ignores the remarks on where a reading lies beside its target, which the least noise turns on and off.
func sameRemarks(stored []v1alpha1.Remark, next []narrate.Remark) bool {
	var before, after []narrate.Topic
	for _, remark := range stored {
		before = append(before, narrate.Topic(remark.Reason))
	}
	for _, remark := range next {
		after = append(after, remark.Topic)
	}
	followsNoise := func(t narrate.Topic) bool { return t == narrate.BlockedByTolerance || t == narrate.NoPodToSpare }
	return slices.Equal(slices.DeleteFunc(before, followsNoise), slices.DeleteFunc(after, followsNoise))
}

// longIdleTime is long enough that a queue which is empty between two messages does not reach it.
const longIdleTime = 30 * time.Second

// endsLongIdleTime reports whether work has interrupted an idle time that the next leader would otherwise go on with.
func endsLongIdleTime(stored, next *v1alpha1.State) bool {
	return stored != nil && stored.IdleSince != nil && next != nil && next.IdleSince == nil &&
		loadTime(stored.Time).Sub(stored.IdleSince.Time) >= longIdleTime
}

// sameMetricType also detects a metric that starts or stops failing, since the entry of a failed metric has no type.
func sameMetricType(a, b autoscalingv2.MetricStatus) bool { return a.Type == b.Type }

func sameCondition(a, b apiCondition) bool {
	return a.Type == b.Type && a.Status == b.Status && (a.Status == corev1.ConditionTrue || a.Reason == b.Reason)
}
