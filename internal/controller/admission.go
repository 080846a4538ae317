package controller

import (
	"sync"
	"sync/atomic"
)

const (
	// manyEvaluations is how many may be under way at once, each taking about 40 KiB. It is reached only when a source
	// is slow, when a very large cohort falls due, or in the first round of a large fleet.
	manyEvaluations = 400
	// extraPerLane is how many more a lane may then start.
	extraPerLane = 2
)

// dueRound is an evaluation that has fallen due.
type dueRound interface {
	// lane is equal for the rounds that wait for the same requests.
	lane() string
	run()
}

// admission bounds the memory of the evaluations that are under way. A lane can always start some of its own, so an
// autoscaler waits only for those with which it shares its requests for metrics. It starts as soon as one of those
// ends, while their answer is still kept. The zero value is ready for use.
type admission struct {
	// running does not count the extra evaluations of lanes.
	running atomic.Int64

	mu sync.Mutex
	// lanes has those that run extra evaluations.
	lanes map[string]*lane
}

type lane struct {
	extra int
	// waiting is empty unless extra is at its limit.
	waiting []dueRound
}

// admit runs a round on the caller's goroutine if there is room. Otherwise the round waits without a goroutine.
func (a *admission) admit(round dueRound) {
	if a.reserve() {
		a.runReserved(round)
		return
	}
	name := round.lane()
	if !a.enter(name, round) {
		return
	}
	for ; round != nil; round = a.next(name) {
		round.run()
	}
}

func (a *admission) reserve() bool {
	if a.running.Add(1) <= manyEvaluations {
		return true
	}
	a.running.Add(-1)
	return false
}

func (a *admission) runReserved(round dueRound) {
	defer a.running.Add(-1)
	round.run()
}

// enter reports whether the round may run as an extra one. If not, it has been put in line.
func (a *admission) enter(name string, round dueRound) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	l := a.lanes[name]
	if l == nil {
		if a.lanes == nil {
			a.lanes = map[string]*lane{}
		}
		l = &lane{}
		a.lanes[name] = l
	}
	if l.extra == extraPerLane {
		l.waiting = append(l.waiting, round)
		return false
	}
	l.extra++
	return true
}

// next is called when an extra evaluation ends. It returns the round that takes its place, or nil, and starts as many
// others of the lane as there is room for.
func (a *admission) next(name string) dueRound {
	a.mu.Lock()
	defer a.mu.Unlock()
	l := a.lanes[name]
	if len(l.waiting) == 0 {
		l.extra--
		if l.extra == 0 {
			delete(a.lanes, name)
		}
		return nil
	}
	round := l.takeFirst()
	for len(l.waiting) > 0 && a.reserve() {
		go a.runReserved(l.takeFirst())
	}
	return round
}

func (l *lane) takeFirst() dueRound {
	round := l.waiting[0]
	l.waiting[0] = nil
	l.waiting = l.waiting[1:]
	return round
}
