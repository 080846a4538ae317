// Package model runs the engine in virtual time against a model of a workload.
// docs/concepts/simulation.md states the model and its limits.
package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/simulate/trace"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

// Model describes the load, and how the workload's pods respond to it.
type Model struct {
	Load *trace.Trace
	// PodCapacity is the load that fills one pod.
	PodCapacity float64
	// CPUAtCapacity is the CPU that a fully loaded pod uses, in millicores. It is set when the load is CPU history.
	// If it is 0, such a pod uses its request.
	CPUAtCapacity int64
	// Startup is the time from a pod's creation until it serves.
	Startup time.Duration
	// StartupCPU is the share of its CPU request that a pod uses for StartupCPUFor after its creation, in addition
	// to the CPU for its load.
	StartupCPU    float64
	StartupCPUFor time.Duration
	// Queue lets load wait instead of going unserved, for at most MaxWait if set.
	Queue   bool
	MaxWait time.Duration
	// LateAfter is the wait beyond which queued load counts as late. If it is 0, none is counted.
	LateAfter time.Duration
	// Trouble is what keeps the pods from working off the queue.
	Trouble Trouble
	// Service says how long requests take, if their latency is modelled.
	Service Service
	// MetricSeries maps a metric's name to a series that it reads instead of the load. The series is the total over
	// all pods.
	MetricSeries map[string]*trace.Trace
	// Window, Delay and Period override the timing of every metric source, where they are set.
	Window, Delay, Period *time.Duration
	// InitialReplicas is nil to start with the replicas that the autoscaler recommends for the first load.
	InitialReplicas *int32
}

// Autoscaler is an autoscaler under one strategy, ready to be simulated.
type Autoscaler struct {
	Name string
	Plan *policy.Plan
	// Resources are those of the workload's pods.
	Resources *decide.PodResources
}

// timing says how a metric source averages and delays what it measures, in seconds. Once each period, the source
// reports the mean over a window that ended a delay ago.
type timing struct{ window, delay, period int }

// lag returns how many seconds into the past a reading can reach.
func (t timing) lag() int { return t.window + t.delay + t.period + 1 }

// sampledAt returns when the window of the sample that is offered at a second ended. Samples are offset by half a
// period, so that an evaluation finds them at their average age.
func (t timing) sampledAt(now int) int { return now - (now+t.period/2)%t.period - t.delay }

// seconds rounds a duration up to whole seconds.
func seconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }

func (m *Model) timingOf(query *source.Query) timing {
	usual := query.Timing()
	// A queue that is read directly has no window and no period, so it reports the last second.
	t := timing{
		window: max(seconds(usual.Window), 1),
		delay:  seconds(usual.Delay),
		period: max(seconds(usual.Period), 1),
	}
	override := func(field *int, with *time.Duration, least int) {
		if with != nil {
			*field = max(seconds(*with), least)
		}
	}
	override(&t.window, m.Window, 1)
	override(&t.delay, m.Delay, 0)
	override(&t.period, m.Period, 1)
	return t
}

// CanModel reports whether the model can derive a metric's value.
func (m *Model) CanModel(metric *decide.Metric) bool {
	isResource := metric.Source.IsResource()
	// If the load is CPU history, other metrics, such as requests per second, cannot be derived from it.
	followsLoad := metric.IsResource(decide.CPU) || !isResource && m.CPUAtCapacity == 0
	return followsLoad || m.MetricSeries[metric.Name] != nil
}

// CannotWake reports whether a worker could be woken by a metric that the model cannot derive. It is then kept awake.
func (m *Model) CannotWake(plan *policy.Plan) bool {
	return plan.Sleep != nil && slices.ContainsFunc(plan.Metrics, func(metric decide.Metric) bool {
		return !metric.Source.PerPod() && !m.CanModel(&metric)
	})
}

// request returns a pod's request for a metric's resource, in thousandths.
func (a *Autoscaler) request(metric *decide.Metric) int64 {
	request, _ := a.Resources.Request(metric)
	return request
}

// isRatio reports whether a metric is one series over another, such as the part
// of a pool that is in use.
func (a *Autoscaler) isRatio(metric *decide.Metric) bool {
	i := slices.Index(a.Plan.Metrics, *metric)
	return i >= 0 && a.Plan.Queries[i].IsRatio()
}

// ReadsLoad reports whether a metric is a pod's share of the load, in the load's own unit.
func (m *Model) ReadsLoad(a *Autoscaler, metric *decide.Metric) bool {
	return m.CanModel(metric) && !metric.IsResource(decide.CPU) && m.MetricSeries[metric.Name] == nil &&
		metric.TargetType != decide.Value && !m.Queue && !a.isRatio(metric)
}

// ReadingAtCapacity returns a metric's value on a fully loaded pod, in the unit of its target. It returns 0 for a
// metric that does not follow a pod's share of the load.
func (m *Model) ReadingAtCapacity(a *Autoscaler, metric *decide.Metric) float64 {
	switch {
	case !m.CanModel(metric), m.MetricSeries[metric.Name] != nil, metric.TargetType == decide.Value:
		return 0
	case metric.IsResource(decide.CPU):
		atCapacity := float64(cmp.Or(m.CPUAtCapacity, a.request(metric)))
		if metric.TargetType == decide.Utilization {
			return 100 * atCapacity / float64(a.request(metric))
		}
		return atCapacity
	case m.Queue:
		return 0
	case a.isRatio(metric):
		return 1000
	}
	return 1000 * m.PodCapacity
}

// MaxReading returns the highest value that a metric can have, such as CPU at its limit, in the unit of its target.
// It returns 0 if there is no such limit.
func (m *Model) MaxReading(a *Autoscaler, metric *decide.Metric) float64 {
	atCapacity := m.ReadingAtCapacity(a, metric)
	switch {
	case atCapacity > 0 && metric.IsResource(decide.CPU):
		limit := a.Resources.CPUCeiling(metric.Container)
		return atCapacity * float64(limit) / float64(cmp.Or(m.CPUAtCapacity, a.request(metric)))
	case a.isRatio(metric):
		return atCapacity
	}
	return 0
}

// Check returns an error if an autoscaler cannot be simulated.
func (m *Model) Check(a *Autoscaler) error {
	modelled := len(a.Plan.Metrics) == 0
	for i := range a.Plan.Metrics {
		metric := &a.Plan.Metrics[i]
		if metric.Invalid != "" {
			return fmt.Errorf("metric %d: %s", i+1, metric.Invalid)
		}
		if !m.CanModel(metric) {
			continue
		}
		modelled = true
		needsRequest := metric.TargetType == decide.Utilization ||
			metric.IsResource(decide.CPU) && m.CPUAtCapacity == 0 && m.MetricSeries[metric.Name] == nil
		request, failure := a.Resources.Request(metric)
		if needsRequest && (request == 0 || failure != nil && metric.TargetType == decide.Utilization) {
			fix := "give the workload, with requests, in -f"
			if metric.IsResource(decide.CPU) {
				fix += ", or pass --cpu-request"
			}
			return fmt.Errorf("its %s metric needs each container's request: %s", metric.Name, fix)
		}
	}
	if !modelled {
		return errors.New("none of its metrics follows the load: give one a series to read with --metric NAME=COLUMN")
	}
	return nil
}

// PodsNeeded returns the fewest pods that can serve a load.
func (m *Model) PodsNeeded(load float64) float64 {
	// With --peak-pods N, a rounding error must not make the peak need N+1 pods.
	const rounding = 1e-9
	return math.Ceil(load / m.PodCapacity * (1 - rounding))
}

// FloorPodHours returns the cost of having exactly enough pods at every second.
func (m *Model) FloorPodHours() (podHours float64) {
	second := 0
	for load, seconds := range m.Load.Spans() {
		_, slower := m.Service.releaseAt(second)
		podHours += m.PodsNeeded(load*slower) * float64(seconds) / 3600
		second += seconds
	}
	return podHours
}
