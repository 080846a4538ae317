package history

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/simulate/trace"
)

// Record is what Prometheus has on one workload of a fleet. All its series have one value for each step, or are nil
// if Prometheus has nothing.
type Record struct {
	Start time.Time
	Step  time.Duration
	// CPU is the usage of all pods together, in cores.
	CPU ByName
	// HottestCPU is the usage of the busiest pod, as a mean over about a quarter of an hour.
	HottestCPU ByName
	// Memory is the mean pod's working set, and PeakMemory the highest of any pod, in bytes.
	Memory, PeakMemory ByName
	// Throttled is the share of CFS periods in which a container was throttled.
	Throttled ByName
	// CPURequests are the median pod's, in cores.
	CPURequests ByName
	// Replicas is spec.replicas. If Counted is set, it is the number of pods that cAdvisor saw instead.
	Replicas Series
	Counted  bool
	// Startup is the time that the median pod took to become Ready, in seconds.
	Startup Series
	// MinReplicas, MaxReplicas and Targets are those of the HPA. Targets are by the metric's name.
	MinReplicas, MaxReplicas Series
	Targets                  ByName
	// Failing is the share of the time in which the autoscaler could not compute a count. A gap counts as 0.
	Failing Series

	Notes []string
	// Err is set if the CPU usage could not be read. The record then has nothing else.
	Err error
}

// Series has a value for each step, which is NaN where there was no sample.
type Series []float64

// ByName has a series for each container, or for each metric.
type ByName map[string]Series

// Slice returns the record of the steps from one up to another.
func (r *Record) Slice(from, to int) *Record {
	part := *r
	part.Start = r.Start.Add(time.Duration(from) * r.Step)
	for _, s := range []*Series{&part.Replicas, &part.Startup, &part.MinReplicas, &part.MaxReplicas, &part.Failing} {
		if *s != nil {
			*s = (*s)[from:to]
		}
	}
	for _, named := range []*ByName{
		&part.CPU, &part.HottestCPU, &part.Memory, &part.PeakMemory, &part.Throttled, &part.CPURequests, &part.Targets,
	} {
		whole := *named
		*named = ByName{}
		for name, s := range whole {
			(*named)[name] = s[from:to]
		}
	}
	return &part
}

// Trace converts a series that starts with the record and has no gaps.
func (r *Record) Trace(s Series) *trace.Trace {
	step := int(r.Step / time.Second)
	t := &trace.Trace{Start: r.Start, Seconds: len(s) * step}
	for i, value := range s {
		if i == 0 || value != s[i-1] {
			t.Points = append(t.Points, trace.Point{At: i * step, Value: value})
		}
	}
	return t
}

// Sum adds up the series whose names are wanted. It has a gap only where all of them do, and is nil if there are none.
func (b ByName) Sum(wanted func(name string) bool) (sum Series) {
	// The order is fixed, so that rounding is too.
	for _, name := range slices.Sorted(maps.Keys(b)) {
		switch {
		case !wanted(name):
		case sum == nil:
			sum = slices.Clone(b[name])
		default:
			for i, value := range b[name] {
				if math.IsNaN(sum[i]) {
					sum[i] = value
				} else if !math.IsNaN(value) {
					sum[i] += value
				}
			}
		}
	}
	return sum
}

// Mean leaves the gaps out. It is NaN if there is nothing else.
func (s Series) Mean() float64 {
	var sum, count float64
	for _, value := range s {
		if !math.IsNaN(value) {
			sum += value
			count++
		}
	}
	return sum / count
}

// Quantile returns the value that a share of the others does not exceed, or NaN if there is none.
func (s Series) Quantile(share float64) float64 {
	known := slices.DeleteFunc(slices.Clone(s), math.IsNaN)
	if len(known) == 0 {
		return math.NaN()
	}
	slices.Sort(known)
	return known[int(math.Round(share*float64(len(known)-1)))]
}

// Filled returns a copy in which each gap has the value before it. A gap at the start has the value after it.
func (s Series) Filled() Series {
	filled := slices.Clone(s)
	last := 0.0
	if first := slices.IndexFunc(s, func(value float64) bool { return !math.IsNaN(value) }); first >= 0 {
		last = s[first]
	}
	for i, value := range filled {
		if math.IsNaN(value) {
			filled[i] = last
		}
		last = filled[i]
	}
	return filled
}
