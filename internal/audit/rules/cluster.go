package rules

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/manifest"
	"github.com/bellows-autoscaler/bellows/internal/snapshot"
)

// This file has the look-ups that the rules for a cluster share.

// replicas returns the workload's spec.replicas.
func (s *subject) replicas() int32 { return s.cluster.Observation.Replicas }

// decision returns what the autoscaler's own strategy decides right now.
func (s *subject) decision() *decide.Decision { return &s.cluster.Own.Decision }

// decidingProposal returns the largest proposal, or nil if the metrics did not decide.
func (s *subject) decidingProposal() *decide.Proposal {
	d := s.decision()
	if d.Outcome != decide.Computed {
		return nil
	}
	return &d.Proposals[d.Deciding]
}

// sizedByModel returns the controller's record of a metric that Adaptive sizes by what it has learned. It returns nil
// for a metric that follows its target. The status has the model only as it was last saved, so the decision that is
// computed here may still follow a target that the controller no longer uses.
func (s *subject) sizedByModel(index int) *v1alpha1.MetricDecision {
	recorded := snapshot.RecordedMetric(&s.Status, index)
	if s.plan.Strategy != decide.Adaptive || recorded == nil || recorded.Adaptive == nil || recorded.Replicas == nil {
		return nil
	}
	mode := decide.Mode(recorded.Adaptive.Mode)
	sameMetric := recorded.Name == narrate.MetricName(&s.plan.Metrics[index])
	if !sameMetric || mode != decide.Forecasting && mode != decide.KeepingWait {
		return nil
	}
	return recorded
}

// recommendation returns the replicas that a metric asks for, and its arithmetic. Without a reading, it asks for none.
func (s *subject) recommendation(index int) (replicas int32, arithmetic string) {
	if recorded := s.sizedByModel(index); recorded != nil {
		return *recorded.Replicas, recorded.Message
	}
	if p := &s.decision().Proposals[index]; p.Failure == nil || p.Partial {
		return p.Replicas, narrate.Proposal(p)
	}
	return 0, ""
}

// proposals yields what each metric asks for, under the autoscaler's own strategy and under Guarded.
func (s *subject) proposals(yield func(own, guarded *decide.Proposal) bool) {
	own := s.decision().Proposals
	guarded := s.cluster.Guarded.Decision.Proposals
	for i := range min(len(own), len(guarded)) {
		if !yield(&own[i], &guarded[i]) {
			return
		}
	}
}

// readsInCluster reports whether a metric is known to work, whatever its spec looks like.
func (s *subject) readsInCluster(m *decide.Metric) bool {
	if s.cluster == nil {
		return false
	}
	for i, p := range s.decision().Proposals {
		if m == &s.plan.Metrics[i] {
			return p.Failure == nil
		}
	}
	return false
}

// condition returns an empty condition if the status has none of the type.
func (s *subject) condition(
	conditionType autoscalingv2.HorizontalPodAutoscalerConditionType,
) *autoscalingv2.HorizontalPodAutoscalerCondition {
	if c := status.FindCondition(&s.Status, conditionType); c != nil {
		return c
	}
	return &autoscalingv2.HorizontalPodAutoscalerCondition{}
}

// inactiveSince returns a clause that says since when ScalingActive is False, or else "".
func (s *subject) inactiveSince() string {
	inactive := snapshot.InactiveCondition(&s.Status)
	if inactive == nil || inactive.LastTransitionTime.IsZero() {
		return ""
	}
	return "; scaling has been off since " + narrate.Moment(inactive.LastTransitionTime.Time)
}

// events returns those about an object in the autoscaler's namespace.
func (s *subject) events(kind, name string) []*corev1.Event {
	return s.cluster.snapshot.Events[snapshot.ObjectKey{Kind: kind, Namespace: s.Namespace, Name: name}]
}

// inNamespace returns the full name of an object in the autoscaler's namespace.
func (s *subject) inNamespace(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: s.Namespace, Name: name}
}

// reportRemarks reports the remarks on a topic that the engine makes under Guarded.
func (s *subject) reportRemarks(topic narrate.Topic, fix string, edits ...manifest.Edit) {
	for _, remark := range s.cluster.Guarded.Remarks {
		if remark.Topic == topic {
			s.report("", remark.Text, fix, edits...)
		}
	}
}

// reportRecordedRemarks reports the remarks on a topic from an Autoscaler's latest recorded
// decision. It is for the topics that only the controller can notice.
func (s *subject) reportRecordedRemarks(topic narrate.Topic, fix string) {
	if len(s.Status.Decisions) == 0 {
		return
	}
	for _, remark := range s.Status.Decisions[0].Remarks {
		if remark.Reason == string(topic) {
			s.report("spec.metrics", remark.Message, fix)
		}
	}
}
