package past

import (
	"context"
	"fmt"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/simulate/series"
	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
)

const requestsMetric = "kube_pod_container_resource_requests"

// podCurves is what kube-state-metrics and cAdvisor recorded of the workload's pods. Prometheus adds the pods up, so
// the answers are as small for a thousand as for one.
type podCurves struct {
	ready, running, pending series.Curve
	// usage has the Ready pods' mean for each resource metric, in the unit of its target.
	usage map[usageKey]series.Curve
	// measured counts the pods that have a rate of CPU. A new pod has none until its second scrape.
	measured series.Curve
	// todaysRequests says that a utilization is a share of today's requests, for want of those of the time.
	todaysRequests bool
}

type usageKey struct {
	resource, container string
	targetType          decide.TargetType
}

func usageKeyOf(m *decide.Metric) usageKey { return usageKey{m.Name, m.Container, m.TargetType} }

func (r *Record) readPods(ctx context.Context, times promapi.Range) (err error) {
	pods := r.Server.Pods(r.Subject.Object.Namespace, r.Pods)
	ready := pods.Select("kube_pod_status_ready", `condition="true"`)
	terminating := pods.Select("kube_pod_deletion_timestamp")
	for curve, state := range map[*series.Curve]string{
		&r.pods.ready:   ready,
		&r.pods.running: pods.Select("kube_pod_status_phase", `phase="Running"`),
		&r.pods.pending: pods.Select("kube_pod_status_phase", `phase="Pending"`),
	} {
		if *curve, err = r.Server.Curve(ctx, fmt.Sprintf("sum(%s unless %s)", state, terminating), times); err != nil {
			return err
		}
	}

	notCounted := fmt.Sprintf("(%s == 0 or %s)", ready, terminating)
	r.pods.usage = map[usageKey]series.Curve{}
	for key, m := range r.resourceMetrics() {
		usage := fmt.Sprintf("(%s unless on (pod) %s)", usageOf(pods, key), notCounted)
		if r.pods.usage[key], err = r.readUsage(ctx, pods, usage, &m, times); err != nil {
			return err
		}
		if key.resource == decide.CPU && r.pods.measured.Empty() {
			if r.pods.measured, err = r.Server.Curve(ctx, "count(count by (pod) "+usage+")", times); err != nil {
				return err
			}
		}
	}
	return nil
}

// resourceMetrics returns the metrics of CPU and memory that the replay may need.
func (r *Record) resourceMetrics() map[usageKey]decide.Metric {
	metrics := map[usageKey]decide.Metric{}
	for _, f := range r.frames {
		if f.kind == autoscalerFrame {
			continue
		}
		for _, m := range r.policyAt(f).Metrics {
			if m.IsResource(decide.CPU) || m.IsResource(decide.Memory) {
				metrics[usageKeyOf(&m)] = m
			}
		}
	}
	return metrics
}

func usageOf(pods series.Pods, key usageKey) string {
	if key.resource == decide.CPU {
		// Like metrics-server, this takes the rate between the last two samples. The second operand ends the series
		// with its container, and not five minutes later.
		return pods.SelectContainers("(irate(%s[5m]) and %[1]s)", series.CPUUsage, key.container)
	}
	return pods.SelectContainers("%s", series.WorkingSet, key.container)
}

// readUsage returns the mean of the containers' usage, in the unit of a metric's target.
func (r *Record) readUsage(
	ctx context.Context, pods series.Pods, usage string, m *decide.Metric, times promapi.Range,
) (series.Curve, error) {
	mean := fmt.Sprintf("avg(sum by (pod) %s)", usage)
	if m.TargetType != decide.Utilization {
		return r.Server.Curve(ctx, mean, times)
	}
	requests := pods.SelectContainers("%s", requestsMetric, m.Container, series.Equal("resource", m.Name))
	share := fmt.Sprintf("100 * sum(%s and %s) / sum(%[2]s and %[1]s)", usage, requests)
	curve, err := r.Server.Curve(ctx, share, times)
	if err != nil || !curve.Empty() || r.Resources == nil {
		return curve, err
	}
	today := r.Resources(ctx)
	if today == nil {
		return curve, nil
	}
	request, failure := today.Request(m)
	if failure != nil || request == 0 {
		return curve, nil
	}
	curve, err = r.Server.Curve(ctx, fmt.Sprintf("100 * %s / %g", mean, float64(request)/1000), times)
	r.pods.todaysRequests = r.pods.todaysRequests || !curve.Empty()
	return curve, err
}

// usageAt returns what cAdvisor shows for a metric, in the engine's unit.
func (c *podCurves) usageAt(m *decide.Metric, t time.Time) (figure int64, found bool) {
	if !m.Source.IsResource() {
		return 0, false
	}
	value, found := c.usage[usageKeyOf(m)].At(t)
	if m.TargetType == decide.Utilization {
		// The controller rounds a utilization down. The addend keeps a rate of 59.9999… from losing a percent.
		return int64(min(value+1e-6, maxReplicas)), found
	}
	return toFigure(m.TargetType, value), found
}

// podCounts are the workload's pods at one time, without those that were terminating.
type podCounts struct{ ready, running, pending int32 }

func (c *podCurves) countsAt(t time.Time) (counts podCounts, found bool) {
	ready, found := c.ready.At(t)
	running, _ := c.running.At(t)
	pending, _ := c.pending.At(t)
	return podCounts{toReplicas(ready), toReplicas(max(running, ready)), toReplicas(pending)}, found
}
