package wait

import "math"

// podRate is how many messages a busy pod completes in a second.
type podRate struct {
	// mean is a weighted mean of measurements, and weight is what remains of their weights.
	mean, weight float64
	// evidence grows with each measurement. The rate is known once it reaches 1.
	evidence float64
}

const (
	// rateMemory and messageMemory are the seconds, and at least the messages, over which completions are averaged.
	rateMemory    = 300
	messageMemory = 300
	// enoughMessages is how many completions make a first rate.
	enoughMessages = 20
	// A pod that seems more than nearlyFull for probeTime seconds, and never falls behind, is taken to be faster than
	// was learned. Otherwise pods that a release has made faster would never get to show it.
	nearlyFull = 0.85
	probeTime  = 3600

	// A change of the pods is the share of them that came or went, and its weight is the square of that. Changes below
	// leastChange show nothing. A weight of enoughChange makes a first rate, and one of changeMemory is remembered.
	leastChange  = 0.05
	enoughChange = 0.5
	changeMemory = 10
)

func (r *podRate) known() bool { return r.evidence >= 1 && r.mean > 0 }

// add fades the earlier measurements, and takes in another.
func (r *podRate) add(rate, weight, fade float64) {
	r.weight = r.weight*fade + weight
	r.mean += (rate - r.mean) * divide(weight, r.weight)
}

// observe learns from a window whose completions are known. Without a backlog they give only a lower bound.
func (r *podRate) observe(window *span, elapsed float64) {
	rate := window.perPod()
	podSeconds := window.pods() * elapsed
	switch {
	case window.wasBusy() && (rate > 0 || r.mean > 0), r.known() && rate > r.mean:
		messages := max(rate, r.mean) * podSeconds
		r.add(rate, podSeconds, max(fading(elapsed, rateMemory), fading(messages, messageMemory)))
		r.evidence = min(r.evidence+rate*podSeconds/enoughMessages, 1)
	case r.known() && rate > nearlyFull*r.mean && window.busy == 0:
		r.mean /= fading(elapsed, probeTime)
	}
}

// replace forgets the earlier measurements, in favour of one window's.
func (r *podRate) replace(window *span) {
	r.mean = window.perPod()
	r.weight = window.served
}

// infer learns from the depth alone: from how fast a backlog shrinks, and from how its slope bends between two spans
// when pods have come or gone. share is the part of the later span that is new.
func (r *podRate) infer(before, after *span, share float64) {
	if !after.wasBusy() {
		return
	}
	added := after.pods() - before.pods()
	change := math.Abs(added) / max(after.pods(), before.pods())
	if before.seconds >= after.seconds/2 && (before.wasBusy() || before.served == 0) && change >= leastChange {
		rate := (before.slope() - after.slope()) / added
		if r.known() {
			// The load may have changed at the same moment, by any amount.
			rate = min(max(rate, 0), 2*r.mean)
		}
		weight := change * change * share
		r.add(rate, weight, fading(weight, changeMemory))
		r.evidence = min(r.evidence+weight/enoughChange, 1)
	}
	// The pods complete at least what the backlog loses. A rate that is too low only asks for too many of them.
	r.mean = max(r.mean, -after.growth/after.served, 0)
	if -after.growth >= enoughMessages {
		r.evidence = 1
	}
}
