package model

import (
	"cmp"
	"math"
	"math/bits"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/simulate/trace"
)

// metricSource models the pipeline of one metric. It records the true value each second, and reports it averaged
// and delayed.
type metricSource struct {
	timing
	perPod, isCPU bool
	series        *trace.Cursor
	// scale converts load into thousandths of the metric's unit.
	scale float64
	// limit caps a pod's reading. burst is added to a new pod's reading for burstFor seconds.
	limit, burst float64
	burstFor     int

	// sums is a ring buffer of the signal's running total at each second, so that the mean over a window is one
	// subtraction. For a per-pod metric, the signal is that of one Ready pod.
	sums    []float64
	samples []decide.Sample

	// queue is set for a metric that reads a queue's depth.
	queue *queueSource
}

// newSignal returns a source of one total, in the load's unit.
func newSignal(t timing) *metricSource {
	s := &metricSource{timing: t, scale: 1000, limit: math.Inf(1)}
	s.sums = make([]float64, 1<<bits.Len(uint(s.lag())))
	return s
}

func newMetricSource(m *Model, a *Autoscaler, index int) *metricSource {
	metric := &a.Plan.Metrics[index]
	query := &a.Plan.Queries[index]
	s := newSignal(m.timingOf(query))
	s.perPod = metric.Source.PerPod()
	s.queue = newQueueSource(m, metric, query)
	switch {
	case m.MetricSeries[metric.Name] != nil:
		s.series = new(m.MetricSeries[metric.Name].From(m.Load.Start))
	case metric.IsResource(decide.CPU):
		s.isCPU = true
		s.scale = float64(cmp.Or(m.CPUAtCapacity, a.request(metric))) / m.PodCapacity
		s.burst = m.StartupCPU * float64(a.request(metric))
		s.burstFor = seconds(m.StartupCPUFor)
		if limit := a.Resources.CPUCeiling(metric.Container); limit > 0 {
			s.limit = float64(limit)
		}
	case a.isRatio(metric):
		s.scale = 1000 / m.PodCapacity
		s.limit = 1000
	}
	return s
}

func (s *metricSource) sum(second int) *float64 { return &s.sums[second&(len(s.sums)-1)] }

// record adds the time from a second up to a later one, in which nothing changes. A CPU metric measures work, which is
// the load that the pods were given. Any other metric measures gauge, which is the offered load or the backlog.
func (s *metricSource) record(second, until int, work, gauge float64, ready int32) {
	switch {
	case s.series != nil:
		gauge = s.series.At(second)
	case s.isCPU:
		gauge = work
	}
	signal := gauge * s.scale
	if s.perPod {
		signal = min(signal/float64(max(ready, 1)), s.limit)
	}
	sum := *s.sum(second)
	for next := second + 1; next <= until; next++ {
		sum += signal
		*s.sum(next) = sum
	}
	s.queue.record(second, until, work)
}

// prefill records the same values for as far back as a reading at the start of the run can reach.
func (s *metricSource) prefill(work, gauge float64, ready int32) {
	*s.sum(-s.lag()) = 0
	for second := -s.lag(); second < 0; second++ {
		s.record(second, second+1, work, gauge, ready)
	}
	if s.queue != nil && s.queue.completions != nil {
		s.queue.completions.prefill(work, work, ready)
	}
}

// milli rounds a reading that is already in thousandths, and keeps it from overflowing.
func milli(reading float64) int64 { return int64(min(math.Round(reading), 1<<62)) }

// meanUpTo returns the signal's mean over the window that ends at a second.
func (s *metricSource) meanUpTo(to int) float64 {
	return (*s.sum(to) - *s.sum(to - s.window)) / float64(s.window)
}

// read returns what the source reports at a second.
func (s *metricSource) read(now int, pods *podSet) decide.Reading {
	to := s.sampledAt(now)
	from := to - s.window
	taken := pods.time(to)
	if !s.perPod {
		return decide.Reading{Total: milli(s.meanUpTo(to)), Time: taken}
	}

	s.samples = s.samples[:0]
	for _, group := range pods.groups {
		serving := min(max(group.created+pods.startup, from), to)
		amount := *s.sum(to) - *s.sum(serving)
		window := s.window
		sample := decide.Sample{Present: serving < to, Time: taken}
		if s.isCPU {
			// metrics-server measures a young container from its start, once it is 10 s old.
			window = min(window, to-group.created)
			sample.Present = window >= min(s.window, 10)
			amount += s.burst * float64(max(min(group.created+s.burstFor, to)-max(group.created, from), 0))
		}
		if sample.Present {
			sample.Value = milli(min(amount/float64(window), s.limit))
			sample.Window = time.Duration(window) * time.Second
		}
		s.samples = append(s.samples, sample)
	}
	return decide.Reading{Samples: s.samples}
}
