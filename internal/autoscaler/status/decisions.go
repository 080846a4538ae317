package status

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/quantity"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// maxDecisions is the most entries that status.decisions has.
const maxDecisions = 5

// DescribeDecision returns a result as an entry of an Autoscaler's status.decisions.
func DescribeDecision(r *Result) v1alpha1.Decision {
	d := &r.Decision
	described := v1alpha1.Decision{
		Time:            wholeSeconds(r.Time),
		CurrentReplicas: d.Current,
		DesiredReplicas: d.Desired,
		Scaled:          r.Scaled(),
		HeldBy:          r.LimitReason(),
		Message:         r.Message(),
	}
	for i := range d.Proposals {
		described.Metrics = append(described.Metrics, describeMetric(r, &d.Proposals[i]))
	}
	for _, s := range d.Causes() {
		step := v1alpha1.DecisionStep{
			Rule:    string(s.Rule),
			From:    s.From,
			To:      s.To,
			Message: narrate.Step(d, &s),
		}
		if !s.Until.IsZero() {
			step.Until = new(wholeSeconds(s.Until))
		}
		described.Steps = append(described.Steps, step)
	}
	for _, remark := range r.Remarks {
		described.Remarks = append(described.Remarks, v1alpha1.Remark{
			Reason:  string(remark.Topic),
			Message: remark.Text,
		})
	}
	return described
}

func describeMetric(r *Result, p *decide.Proposal) v1alpha1.MetricDecision {
	m := v1alpha1.MetricDecision{
		Name:       narrate.MetricName(&p.Metric),
		ReadFrom:   p.From,
		FailedStep: string(p.FailedStep),
		Queue:      describeQueue(p.Queue),
		Message:    narrate.Proposal(p),
	}
	if p.Failure == nil {
		m.Replicas = new(p.Replicas)
		m.GrowsAbove, m.ShrinksAt = narrate.Thresholds(r.Policy, r.Decision.Current, p)
	}
	if details := p.Adaptive; details != nil {
		m.Adaptive = &v1alpha1.AdaptiveDecision{Mode: string(details.Mode), Wait: describeWait(p.Wait)}
		m.Adaptive.Latency = describeLatency(p)
		if details.Age > 0 {
			m.Adaptive.Load = inTenths(details.Load)
			m.Adaptive.Forecast = inTenths(details.Forecast)
			m.Adaptive.Headroom = inTenths(details.Headroom)
		}
		// A pod that is beyond its learned capacity is slow, but still serves.
		if details.Age > 0 && p.Latency == nil {
			m.Adaptive.Unserved = text.Percent(details.Unserved)
		}
	}
	for _, g := range p.SetAside {
		m.SetAside = append(m.SetAside, v1alpha1.PodGroup{Reason: string(g.Class), Count: g.Count, Names: g.Names})
	}
	return m
}

// inTenths returns a number of pods as a quantity with one decimal place.
func inTenths(pods float64) *resource.Quantity {
	return quantity.FromMilli(100*quantity.Times(10, pods), false)
}

// withDecision returns the latest decision, followed by the earlier ones that changed the replica count. To keep the
// status small, those lose their metrics and remarks. Their steps still show the deciding metric's arithmetic.
func withDecision(earlier []v1alpha1.Decision, latest v1alpha1.Decision) []v1alpha1.Decision {
	if len(earlier) > 0 && !latest.Scaled && equalButForTime(latest, &earlier[0]) {
		return earlier
	}
	decisions := []v1alpha1.Decision{latest}
	for _, d := range earlier {
		if d.Scaled && len(decisions) < maxDecisions {
			d.Metrics = nil
			d.Remarks = nil
			decisions = append(decisions, d)
		}
	}
	return decisions
}

// equalButForTime reports whether a decision differs from a stored one only in its time, and in the figures of its
// queues, which are as of that time.
func equalButForTime(latest v1alpha1.Decision, stored *v1alpha1.Decision) bool {
	latest.Time = stored.Time
	latest.Metrics = slices.Clone(latest.Metrics)
	for i := range min(len(latest.Metrics), len(stored.Metrics)) {
		m, was := &latest.Metrics[i], &stored.Metrics[i]
		// The first release's CRD prunes readFrom, which would make every decision differ from the stored one.
		if stored.Metrics[0].ReadFrom == "" {
			m.ReadFrom = was.ReadFrom
		}
		if sameButForFigures(m.Queue, was.Queue) {
			m.Queue = was.Queue
		}
	}
	return equality.Semantic.DeepEqual(&latest, stored)
}
