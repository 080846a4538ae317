package kubelet

import (
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
	"github.com/bellows-autoscaler/bellows/internal/quantity"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

const (
	// shortestWindow is the least time between two samples of a real kubelet. A rate over a shorter time is mostly
	// noise.
	shortestWindow = 10 * time.Second
	// longestWindow keeps a rate from spanning an outage, or the whole life of an old container.
	longestWindow = 2 * time.Minute
)

var errTooFewSamples = errors.New("its kubelet has not reported enough samples yet")

// node is the state of the polling of one kubelet.
type node struct {
	name string
	// firstPollDone is closed once the first request has ended.
	firstPollDone chan struct{}
	// reader.mu guards pollUntil.
	pollUntil time.Time

	mu   sync.Mutex
	err  error
	last *page
}

type container struct {
	started time.Time
	memory  point
	// cpu is the history of the CPU counter. It ends with the latest point that was accepted, and starts with the last
	// point that is at least shortestWindow older. advanced is when the kubelet first reported the latest point.
	cpu      []point
	advanced time.Time
	// behind says that the last page had an earlier timestamp than the latest point.
	behind bool
}

// point is a measurement, with the kubelet's own timestamp.
type point struct {
	value float64
	time  time.Time
}

// record takes ownership of a page. After a failure the history is kept, but the node gives no samples until a request
// succeeds.
func (n *node) record(latest *page, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.err = err
	if err != nil {
		latest.release()
		return
	}
	for name, c := range latest.containers {
		c.carryOver(n.last.container(name), latest.read)
	}
	n.last.release()
	n.last = latest
}

func (n *node) release() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.last.release()
}

// carryOver puts the container's history from the previous page before its new point.
func (c *container) carryOver(before *container, now time.Time) {
	if len(c.cpu) == 0 {
		return
	}
	latest := c.cpu[0]
	c.advanced = now
	var history []point
	if before != nil && before.started.Equal(c.started) && len(before.cpu) > 0 {
		last := before.cpu[len(before.cpu)-1]
		switch {
		case decide.InFuture(last.time, now) != decide.InFuture(latest.time, now):
			// The node's clock has jumped, so the two times cannot be compared.
		case latest.time.After(last.time):
			if latest.value >= last.value {
				history = before.cpu
			}
		case latest.time.Equal(last.time) || now.Sub(before.advanced) < longestWindow:
			// Ignore a timestamp that has not advanced. If it went back, a rate that started from it would be too low
			// once the clock recovers.
			c.cpu = before.cpu
			c.advanced = before.advanced
			c.behind = latest.time.Before(last.time)
			return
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
	if len(c.cpu) == 0 || c.behind {
		return sample, false
	}
	first := c.cpu[0]
	last := c.cpu[len(c.cpu)-1]
	sample.Time = last.time
	sample.Window = last.time.Sub(first.time)
	if sample.Window < shortestWindow {
		return sample, false
	}
	// The value is rounded up, like a reading from the metrics API.
	sample.Value = quantity.Times(1000, (last.value-first.value)/sample.Window.Seconds())
	return sample, true
}

// sample returns a pod's usage, which is known only if that of every container that the query covers is known.
func (n *node) sample(q *source.Query, namespace string, pod *decide.Pod) (sum decide.Sample, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.err != nil {
		return sum, n.err
	}
	if n.last.overflowed[namespace] {
		return sum, limiter.ErrNoMemory
	}
	now := time.Now()
	for _, spec := range pod.Resources.Containers {
		c := n.last.container(containerName{namespace, pod.Name, spec.Name})
		if spec.Role == decide.Init || q.Source == decide.ContainerResource && spec.Name != q.Container {
			continue
		}
		if c == nil {
			return sum, errTooFewSamples
		}
		part, known := c.usage(q.Name)
		// The kubelet may still list an earlier pod of the same name.
		if !known || part.Time.Before(pod.Started) {
			return sum, errTooFewSamples
		}
		sum.Value = decide.SaturatingAdd(sum.Value, part.Value)
		if q.Source == decide.Resource && !pod.Resources.Requested(spec.Name, q.Name) {
			sum.Unrequested = decide.SaturatingAdd(sum.Unrequested, part.Value)
		}
		// The sample has the oldest timestamp of its containers. A timestamp in the future takes precedence, so that
		// the engine can reject it.
		older := part.Time.Before(sum.Time) && !decide.InFuture(sum.Time, now)
		if sum.Time.IsZero() || older || decide.InFuture(part.Time, now) {
			sum.Time = part.Time
			sum.Window = part.Window
		}
	}
	if sum.Time.IsZero() {
		return sum, errTooFewSamples
	}
	return sum, nil
}
