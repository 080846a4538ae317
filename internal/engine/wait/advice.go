package wait

import (
	"math"
	"time"
)

// Advice is the number of pods that keeps the wait, with the figures that it follows from.
type Advice struct {
	// Ready says that the pods' rate is known, and that they complete a message within maxWait.
	Ready bool `json:"-"`
	// Settled says that the queue has been watched for some seconds since a restart.
	Settled bool `json:"-"`
	// PodRate is 0 until it is known.
	PodRate  float64 `json:"podRate,omitempty"`
	Arrivals float64 `json:"arrivals,omitempty"`
	Need
	// Replicas is the need in whole pods, and Steadied is the count once small and recent changes are left out.
	Replicas float64 `json:"-"`
	Steadied float64 `json:"-"`
	// Overdue is the number of messages that have waited too long by now, and Late their share of about a day's.
	Overdue float64 `json:"overdue,omitempty"`
	Late    float64 `json:"late,omitempty"`
	// Punctual is how long no message has been overdue.
	Punctual time.Duration `json:"-"`

	// State is how the consumers fare. Unless they are Healthy, no more than Limit pods are of use.
	State State   `json:"state,omitempty"`
	Limit float64 `json:"-"`
	// Base and Tried are what fewer pods and more pods completed, if they are Bottlenecked.
	Base  Throughput `json:"base,omitzero"`
	Tried Throughput `json:"tried,omitzero"`
}

// Need is a number of pods, in its three parts.
type Need struct {
	// ForArrivals keep up with the arrivals.
	ForArrivals float64 `json:"forArrivals,omitempty"`
	// ForBacklog work off the backlog in time. It is negative while the queue has room to grow.
	ForBacklog float64 `json:"forBacklog,omitempty"`
	// InReserve are kept for a rise of the load.
	InReserve float64 `json:"inReserve,omitempty"`
}

func (n Need) pods() float64 { return max(n.ForArrivals+n.ForBacklog+n.InReserve, 0) }

// need returns the pods that work off, within the time to drain, the backlog that there will be once new pods serve.
func (m *Model) need(o *Observation, h *horizons) Need {
	rate := m.rate.mean
	if m.watch.state == Slowed {
		// A trial needs more pods to be asked for.
		rate /= trialGrowth
	}
	// A pod that is starting is, on average, halfway there.
	capacity := rate * (o.Ready + max(o.Replicas-o.Ready, 0)/2)
	shortage := max(m.level-capacity, 0)
	mayStand := m.level * min(h.slack, h.drain)
	backlog := o.Depth + shortage*max(h.startup-h.slack, 0) - mayStand
	return Need{
		ForArrivals: divide(m.level, rate),
		ForBacklog:  divide(backlog/h.drain, rate),
		InReserve:   divide(m.reserve.rate(h), rate),
	}
}

// wholePods rounds a need up, but not for a sliver of a pod, which a fading mean would ask for without end.
func wholePods(need float64) float64 { return max(math.Ceil(need-0.02), 0) }

// Advise returns the advice for the reading that the model has just learned from.
func (m *Model) Advise(o *Observation) Advice {
	h := o.horizons()
	a := Advice{
		Settled:  m.isSettled(),
		Overdue:  m.overdue,
		Late:     min(divide(m.reserve.late, m.reserve.arrived), 1),
		Punctual: time.Duration((m.history.last().time - m.lastOverdue) * float64(time.Second)),
	}
	if !m.rate.known() {
		return a
	}
	a.PodRate = m.rate.mean
	a.Ready = a.PodRate*h.maxWait >= 1
	a.Arrivals = m.level
	a.Need = m.need(o, &h)
	a.Replicas = wholePods(a.pods())
	if o.Depth > 0 {
		a.Replicas = max(a.Replicas, 1)
	}
	a.Steadied = m.steady(o, &h, a.Replicas)
	a.State = m.watch.state
	a.Limit = m.watch.limit
	if a.State == Bottlenecked {
		a.Base = m.watch.base
		a.Tried = m.watch.tried
	}
	return a
}

// isTooMuchFor reports whether a number of pods would not work off the queue in time.
func (m *Model) isTooMuchFor(pods float64, o *Observation, h *horizons) bool {
	return o.Depth > h.drain*m.rate.mean*pods
}

// smallChange is the share of the count by which the need may differ without a change.
const smallChange = 0.1

// steady returns the count to move to. It rises at once, but not by a little while there is time to spare. It falls
// to the highest recent need, once that is clearly lower.
func (m *Model) steady(o *Observation, h *horizons, needed float64) float64 {
	current := o.Replicas
	highest := max(wholePods(m.history.highestNeed(h.hold)), needed)
	switch {
	case needed > current*(1+smallChange), needed > current && m.isTooMuchFor(current, o, h):
		return needed
	case highest < current*(1-smallChange):
		return highest
	}
	return current
}
