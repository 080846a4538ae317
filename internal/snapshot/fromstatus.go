package snapshot

import (
	"cmp"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/quantity"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// This file rebuilds the engine's inputs from an autoscaler's status.

const (
	// maxSyntheticPods keeps an absurd replica count from using up memory.
	maxSyntheticPods = 10_000
	// maxQuoteLength is how many characters of a status message go into a reading.
	maxQuoteLength = 400
)

// InactiveCondition returns the ScalingActive condition if it is False, or else nil.
func InactiveCondition(s *status.Status) *autoscalingv2.HorizontalPodAutoscalerCondition {
	active := status.FindCondition(s, autoscalingv2.ScalingActive)
	if active == nil || active.Status != corev1.ConditionFalse {
		return nil
	}
	return active
}

// MetricFailure returns the ScalingActive condition if the controller could not read a metric, or else nil.
func MetricFailure(s *status.Status) *autoscalingv2.HorizontalPodAutoscalerCondition {
	inactive := InactiveCondition(s)
	if inactive == nil {
		return nil
	}
	for _, metricType := range []decide.MetricSourceType{
		decide.Resource, decide.ContainerResource, decide.Pods, decide.Object, decide.External,
	} {
		if inactive.Reason == status.FailureReason(&decide.Proposal{Metric: decide.Metric{Source: metricType}}) {
			return inactive
		}
	}
	return nil
}

// RecordedMetric returns the latest decision's entry for a metric. It returns nil if there
// is none, as for any HPA.
func RecordedMetric(s *status.Status, index int) *v1alpha1.MetricDecision {
	if len(s.Decisions) == 0 || index >= len(s.Decisions[0].Metrics) {
		return nil
	}
	return &s.Decisions[0].Metrics[index]
}

// reportedMetric is a metric as a status reports it. A status lists the metrics in the spec's order.
type reportedMetric struct {
	metric *decide.Metric
	index  int
	status *status.Status
}

type reportedValue struct {
	// milli is the value or the average, in thousandths.
	milli int64
	// percent is the average utilization, if there is one.
	percent int64
}

func (r reportedMetric) value() (value reportedValue, found bool) {
	if r.index >= len(r.status.CurrentMetrics) {
		return reportedValue{}, false
	}
	current := status.CurrentValue(&r.status.CurrentMetrics[r.index])
	amount := cmp.Or(current.Value, current.AverageValue)
	if amount == nil {
		return reportedValue{}, false
	}
	value = reportedValue{milli: quantity.Milli(*amount), percent: int64(ptr.Deref(current.AverageUtilization, 0))}
	// The stock controller reports the smallest int64 as the average of a total over no pods.
	return value, value.milli > math.MinInt64
}

// reading returns a reading that comes to the status's value. Every pod gets the same sample.
func (r reportedMetric) reading(obs *decide.Observation, now time.Time) decide.Reading {
	value, found := r.value()
	failure := MetricFailure(r.status)
	switch {
	case !found && failure != nil:
		return decide.Reading{Error: "the controller says: " + text.Line(failure.Message, maxQuoteLength)}
	case !found:
		return decide.Reading{Error: "you may not read it, and the status has no value for it", Denied: true}
	case r.metric.TargetType == decide.Value:
		return decide.Reading{Total: value.milli}
	case !r.metric.Source.PerPod():
		return decide.Reading{Total: quantity.Times(value.milli, float64(max(obs.StatusReplicas, 1)))}
	}
	samples := make([]decide.Sample, len(obs.Pods))
	for i, pod := range obs.Pods {
		unreadyAndForeign := obs.Foreign[pod.Owner] != "" && pod.Ready != decide.Ready
		if pod.Phase != decide.Running || pod.Waiting != nil || unreadyAndForeign {
			continue
		}
		samples[i] = decide.Sample{Present: true, Value: value.milli, Time: now}
		// The status's average is rounded down, and could come to one percent less than its utilization.
		request, failure := pod.Resources.Request(r.metric)
		if failure == nil && r.metric.TargetType == decide.Utilization {
			samples[i].Value = quantity.Times(request, float64(value.percent)/100)
		}
	}
	return decide.Reading{Samples: samples}
}

// controllerReading is reading for a metric that only the controller can read. If the metric
// failed, an Autoscaler's recorded decision gives the cause.
func (r reportedMetric) controllerReading(obs *decide.Observation, now time.Time) decide.Reading {
	recorded := RecordedMetric(r.status, r.index)
	if recorded != nil && recorded.Replicas == nil {
		return decide.Reading{
			Error:      text.Line(narrate.FailureCause(recorded.Message), maxQuoteLength),
			FailedStep: decide.ReadStep(recorded.FailedStep),
		}
	}
	reading := r.reading(obs, now)
	if reading.Denied {
		reading.Error = "the controller has not reported on it yet"
	} else if recorded != nil {
		reading.Queue = QueueOf(recorded.Queue)
	}
	return reading
}

// QueueOf returns the figures that a status has recorded of a queue, or nil if it has none.
func QueueOf(recorded *v1alpha1.QueueStatus) *decide.Queue {
	if recorded == nil {
		return nil
	}
	milli := func(amount *resource.Quantity) *int64 {
		if amount == nil {
			return nil
		}
		return new(quantity.Milli(*amount))
	}
	q := &decide.Queue{
		Waiting:        milli(recorded.Waiting),
		InFlight:       milli(recorded.InFlight),
		ArrivalRate:    milli(recorded.ArrivalRate),
		CompletionRate: milli(recorded.CompletionRate),
		Parallelism:    recorded.Parallelism,
	}
	if recorded.OldestAge != nil {
		q.OldestAge = &recorded.OldestAge.Duration
	}
	return q
}

// SyntheticPods returns identical Ready pods, with requests that fit the status's values.
func SyntheticPods(plan *policy.Plan, s *status.Status, replicas int32) []*decide.Pod {
	resources := &decide.PodResources{}
	for i, m := range plan.Metrics {
		request := decide.Amounts{{Resource: m.Name, Milli: 1000}}
		value, _ := reportedMetric{metric: &m, index: i, status: s}.value()
		if value.milli > 0 && value.percent > 0 {
			request[0].Milli = quantity.Times(value.milli, 100/float64(value.percent))
		}
		container := slices.IndexFunc(resources.Containers, func(c decide.Container) bool {
			return c.Name == m.Container
		})
		switch {
		case m.Container == "":
			resources.Requests = append(resources.Requests, request...)
		case container >= 0:
			resources.Containers[container].Requests = append(resources.Containers[container].Requests, request...)
		default:
			resources.Containers = append(resources.Containers, decide.Container{Name: m.Container, Requests: request})
		}
	}
	longAgo := time.Unix(0, 0).UTC()
	pod := &decide.Pod{
		Name:         "assumed",
		Phase:        decide.Running,
		Ready:        decide.Ready,
		Started:      longAgo,
		ReadyChanged: longAgo,
		Resources:    resources,
	}
	return slices.Repeat([]*decide.Pod{pod}, int(min(max(replicas, 0), maxSyntheticPods)))
}
