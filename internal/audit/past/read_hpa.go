package past

import (
	"context"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/simulate/history"
	"github.com/bellows-autoscaler/bellows/internal/simulate/series"
	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// The series of kube-state-metrics 2 about an HPA.
const (
	hpaLabel           = "horizontalpodautoscaler"
	hpaCurrentMetric   = "kube_horizontalpodautoscaler_status_current_replicas"
	hpaDesiredMetric   = "kube_horizontalpodautoscaler_status_desired_replicas"
	hpaMinMetric       = "kube_horizontalpodautoscaler_spec_min_replicas"
	hpaMaxMetric       = "kube_horizontalpodautoscaler_spec_max_replicas"
	hpaTargetMetric    = "kube_horizontalpodautoscaler_spec_target_metric"
	hpaValueMetric     = "kube_horizontalpodautoscaler_status_target_metric"
	hpaConditionMetric = "kube_horizontalpodautoscaler_status_condition"
)

// kube-state-metrics has a condition's status but not its reason, so these stand in for several reasons each.
const (
	reasonInactive = "ScalingInactive"
	reasonUnable   = "UnableToScale"
	reasonLimited  = "ScalingLimited"
)

var targetTypes = map[string]decide.TargetType{
	"utilization": decide.Utilization, "average": decide.AverageValue, "value": decide.Value,
}

func (r *Record) readHPA(ctx context.Context, times promapi.Range) ([]*frame, error) {
	hpa := r.Subject.HPA
	if hpa == nil {
		return nil, nil
	}
	name := series.Equal(hpaLabel, hpa.Name)
	request := series.Request{Namespace: hpa.Namespace, Own: []model.LabelName{hpaLabel}, Times: times}
	for _, metric := range []string{
		hpaCurrentMetric, hpaDesiredMetric, hpaMinMetric, hpaMaxMetric, hpaTargetMetric, hpaValueMetric,
	} {
		request.Metrics = append(request.Metrics, series.Metric{Name: metric, Matchers: []string{name}})
	}
	request.Metrics = append(request.Metrics,
		series.Metric{Name: hpaConditionMetric, Matchers: []string{name, `status="true"`}})
	count, _, builtIn := countMetric(hpa.Target())
	if builtIn {
		request.Metrics = append(request.Metrics, count)
	}
	targets, err := r.Server.Scrapes(ctx, request)
	return framesOf(hpaFrame, targets, r.Step, func(scrape *series.Scrape, f *frame) bool {
		var complete, hasCount bool
		f.current, _ = replicasIn(scrape, hpaCurrentMetric)
		f.desired, complete = replicasIn(scrape, hpaDesiredMetric)
		f.bounds = boundsIn(scrape, hpaMinMetric, hpaMaxMetric)
		f.metrics = r.hpaMetrics(scrape)
		conditions := conditionsIn(scrape)
		if f.replicas, hasCount = replicasIn(scrape, count.Name); !hasCount {
			f.replicas = f.desired
			// An evaluation that fails leaves desiredReplicas as it was.
			if conditions.stopped() {
				f.replicas = f.current
			}
		}
		f.hasConditions = len(conditions) > 0
		f.heldBy = conditions.heldBy(f)
		// An HPA that was never evaluated has zeros for counts.
		return complete && (hasCount || f.hasConditions || f.replicas > 0)
	}), err
}

// countMetric returns the series with a built-in workload's spec.replicas, and the label that names the workload.
func countMetric(target workload.Target) (metric series.Metric, label string, builtIn bool) {
	if !workload.BuiltIn(target.Kind) {
		return metric, "", false
	}
	metric.Name, label = history.ReplicasMetric(target.Kind)
	metric.Matchers = []string{series.Equal(label, target.Name)}
	return metric, label, true
}

func (r *Record) readWorkload(ctx context.Context, times promapi.Range) ([]*frame, error) {
	target := r.Subject.Object.Target()
	count, label, builtIn := countMetric(target)
	if !builtIn {
		return nil, nil
	}
	return r.readCount(ctx, count, label, times)
}

// readLaggingCount is for a server that keeps only how many pods there were, and not how many were asked for.
func (r *Record) readLaggingCount(ctx context.Context, times promapi.Range) (frames []*frame, err error) {
	if len(r.frames) > 0 {
		return nil, nil
	}
	if hpa := r.Subject.HPA; hpa != nil {
		current := series.Metric{Name: hpaCurrentMetric, Matchers: []string{series.Equal(hpaLabel, hpa.Name)}}
		frames, err = r.readCount(ctx, current, hpaLabel, times)
		// An HPA that was never evaluated has zeros for counts.
		if err != nil || slices.ContainsFunc(frames, func(f *frame) bool { return f.replicas > 0 }) {
			r.laggingCount = current.Name
			return frames, err
		}
	}
	count, label, builtIn := countMetric(r.Subject.Object.Target())
	if !builtIn {
		return nil, nil
	}
	count.Name = "kube_" + label + "_status_replicas"
	if frames, err = r.readCount(ctx, count, label, times); len(frames) > 0 {
		r.laggingCount = count.Name
	}
	return frames, err
}

// readCount makes frames of a count alone. label names the object that it is about.
func (r *Record) readCount(
	ctx context.Context, count series.Metric, label string, times promapi.Range,
) ([]*frame, error) {
	targets, err := r.Server.Scrapes(ctx, series.Request{
		Namespace: r.Subject.Object.Namespace,
		Metrics:   []series.Metric{count},
		Own:       []model.LabelName{model.LabelName(label)},
		Times:     times,
	})
	return framesOf(workloadFrame, targets, r.Step, func(scrape *series.Scrape, f *frame) bool {
		f.replicas, _ = replicasIn(scrape, count.Name)
		f.current, f.desired = f.replicas, f.replicas
		return true
	}), err
}

// conditions says of each recorded condition whether it was true.
type conditions map[autoscalingv2.HorizontalPodAutoscalerConditionType]bool

func conditionsIn(scrape *series.Scrape) conditions {
	all := conditions{}
	for _, sample := range scrape.Samples {
		if sample.Name == hpaConditionMetric {
			all[autoscalingv2.HorizontalPodAutoscalerConditionType(sample.Label("condition"))] = sample.Value == 1
		}
	}
	return all
}

func (c conditions) isFalse(condition autoscalingv2.HorizontalPodAutoscalerConditionType) bool {
	holds, found := c[condition]
	return found && !holds
}

func (c conditions) stopped() bool {
	return c.isFalse(autoscalingv2.AbleToScale) || c.isFalse(autoscalingv2.ScalingActive)
}

// heldBy goes in the order of an evaluation, since a condition that it does not reach keeps its old status.
func (c conditions) heldBy(f *frame) string {
	switch {
	case c.isFalse(autoscalingv2.AbleToScale):
		return reasonUnable
	case c.isFalse(autoscalingv2.ScalingActive) && f.replicas == 0:
		return status.ReasonScalingDisabled
	case c.isFalse(autoscalingv2.ScalingActive):
		return reasonInactive
	case !c[autoscalingv2.ScalingLimited]:
		return ""
	case f.bounds != nil && f.replicas >= f.bounds.max && f.bounds.min < f.bounds.max:
		return status.ReasonTooManyReplicas
	case f.bounds != nil && f.replicas <= f.bounds.min && f.bounds.min < f.bounds.max:
		return status.ReasonTooFewReplicas
	}
	return reasonLimited
}

// hpaMetrics returns the metrics of the HPA's spec as it was then, or nil if no target was recorded.
func (r *Record) hpaMetrics(scrape *series.Scrape) (metrics []metric) {
	for _, sample := range scrape.Samples {
		targetType, known := targetTypes[sample.Label("metric_target_type")]
		if sample.Name == hpaTargetMetric && known && sample.Value > 0 {
			m := r.likeToday(sample.Label("metric_name"), targetType)
			m.Target = max(toFigure(targetType, sample.Value), 1)
			metrics = append(metrics, metric{Metric: m})
		}
	}
	if metrics == nil {
		return nil
	}
	slices.SortStableFunc(metrics, func(a, b metric) int { return strings.Compare(a.Name, b.Name) })
	for _, sample := range scrape.Samples {
		for i := range metrics {
			m := &metrics[i]
			if sample.Name == hpaValueMetric && sample.Label("metric_name") == m.Name &&
				targetTypes[sample.Label("metric_target_type")] == m.TargetType {
				m.value = new(toFigure(m.TargetType, sample.Value))
			}
		}
	}
	return metrics
}

// likeToday supplies what kube-state-metrics leaves out of a metric, such as its type.
func (r *Record) likeToday(name string, targetType decide.TargetType) decide.Metric {
	for _, today := range r.hpaPlan.Metrics {
		if today.Name == name && today.TargetType == targetType {
			return today
		}
	}
	m := decide.Metric{Name: name, TargetType: targetType, Source: decide.Pods}
	switch {
	case targetType == decide.Value:
		m.Source = decide.External
	case targetType == decide.Utilization, name == decide.CPU, name == decide.Memory:
		m.Source = decide.Resource
	}
	return m
}
