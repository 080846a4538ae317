package kubelet

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/decide"
	"github.com/bellows-autoscaler/bellows/internal/exposition"
	"github.com/bellows-autoscaler/bellows/internal/quantity"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

const (
	cpuSeries    = "container_cpu_usage_seconds_total"
	memorySeries = "container_memory_working_set_bytes"
	startSeries  = "container_start_time_seconds"

	// shortestWindow is the least time between two of a real kubelet's samples.
	// Over less, a rate is mostly noise.
	shortestWindow = 10 * time.Second
	// longestWindow keeps a rate from reaching back over an outage, or over the
	// whole life of an old container.
	longestWindow = 2 * time.Minute
)

var (
	names     = exposition.Names{cpuSeries: true, memorySeries: true, startSeries: true}
	errNotYet = errors.New("its kubelet has not given enough samples yet")
)

// node is what one kubelet has told.
type node struct {
	name string
	// asked is closed once the first request has ended.
	asked chan struct{}
	// wantedUntil is guarded by the reader's lock.
	wantedUntil time.Time

	mu   sync.Mutex
	err  error
	pods map[podName]map[string]*container
}

type podName struct{ namespace, name string }

type container struct {
	started time.Time
	memory  point
	// cpu ends with the latest point, and starts with the last that is a window before it.
	cpu []point
}

// point has the kubelet's own timestamp.
type point struct {
	value float64
	time  time.Time
}

// record keeps the history through a failure, but serves nothing from it.
func (n *node) record(page []exposition.Series, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.err = err; err != nil {
		return
	}
	before := n.pods
	n.pods = containersOn(page)
	for pod, containers := range n.pods {
		for name, c := range containers {
			c.follow(before[pod][name])
		}
	}
}

func containersOn(page []exposition.Series) map[podName]map[string]*container {
	pods, now := map[podName]map[string]*container{}, time.Now()
	for i := range page {
		s := &page[i]
		pod, name := podName{s.Label("namespace"), s.Label("pod")}, s.Label("container")
		if pods[pod] == nil {
			pods[pod] = map[string]*container{}
		}
		if pods[pod][name] == nil {
			pods[pod][name] = &container{}
		}
		switch c, p := pods[pod][name], (point{s.Value, cmp.Or(s.Time, now)}); {
		case !source.Finite(s.Value) || s.Value <= 0:
			// A kubelet gives 0 for a container that it cannot measure.
		case s.Name == cpuSeries:
			c.cpu = []point{p}
		case s.Name == memorySeries:
			c.memory = p
		default:
			c.started = time.Unix(int64(min(s.Value, math.MaxUint32)), 0)
		}
	}
	return pods
}

// follow puts the container's history before its new point.
func (c *container) follow(before *container) {
	if len(c.cpu) == 0 {
		return
	}
	latest := c.cpu[0]
	var history []point
	if before != nil && before.started.Equal(c.started) && len(before.cpu) > 0 {
		switch last := before.cpu[len(before.cpu)-1]; {
		case !latest.time.After(last.time):
			c.cpu = before.cpu
			return
		case latest.value >= last.value:
			history = before.cpu
		}
	} else if !c.started.IsZero() {
		history = []point{{time: c.started}}
	}
	history = slices.DeleteFunc(history, func(p point) bool { return latest.time.Sub(p.time) > longestWindow })
	for len(history) > 1 && latest.time.Sub(history[1].time) >= shortestWindow {
		history = history[1:]
	}
	history = append(history, latest)
	c.cpu = history
}

func (c *container) usage(resource string) (sample decide.Sample, known bool) {
	if resource == decide.Memory {
		return decide.Sample{Value: source.Milli(c.memory.value), Time: c.memory.time}, c.memory.value > 0
	}
	if len(c.cpu) == 0 {
		return sample, false
	}
	first, last := c.cpu[0], c.cpu[len(c.cpu)-1]
	if sample.Time, sample.Window = last.time, last.time.Sub(first.time); sample.Window < shortestWindow {
		return sample, false
	}
	// Rounded up, as a reading from the metrics API is.
	sample.Value = quantity.Times(1000, (last.value-first.value)/sample.Window.Seconds())
	return sample, true
}

// sample is known only if the usage of every container that it covers is.
func (n *node) sample(q *source.Query, namespace string, pod *decide.Pod) (sum decide.Sample, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.err != nil {
		return sum, n.err
	}
	for _, spec := range pod.Shape.Containers {
		name, c := spec.Name, n.pods[podName{namespace, pod.Name}][spec.Name]
		if spec.Role == decide.Init || q.Source == decide.ContainerResource && name != q.Container {
			continue
		} else if c == nil {
			return sum, errNotYet
		}
		part, known := c.usage(q.Name)
		// An earlier pod of this name may still be listed.
		if !known || part.Time.Before(pod.Started) {
			return sum, errNotYet
		}
		if sum.Value = decide.Add(sum.Value, part.Value); q.Source == decide.Resource && !pod.Shape.Requested(name, q.Name) {
			sum.Unrequested = decide.Add(sum.Unrequested, part.Value)
		}
		if sum.Time.IsZero() || part.Time.Before(sum.Time) {
			sum.Time, sum.Window = part.Time, part.Window
		}
	}
	if sum.Time.IsZero() {
		return sum, errNotYet
	}
	return sum, nil
}
