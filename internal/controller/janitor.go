package controller

import (
	"context"
	"slices"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/bellows-autoscaler/bellows/internal/status"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// janitor clears up after Autoscalers that have gone or stopped: it un-parks
// their HPAs and wakes their workloads. That needs no finalizer, since a parked
// HPA says so itself, and the watchdog stands in when no controller runs.
type janitor struct {
	term   *term
	chores workqueue.TypedRateLimitingInterface[chore]
}

type chore struct {
	// hpa is un-parked if nobody follows it, or regardless if forced.
	hpa    key
	forced bool
	// sleeper's workload is woken, and so is one that it has abandoned asleep.
	sleeper   *record
	abandoned workload.Target
}

// maxChoreTries covers about ten minutes of failures.
const maxChoreTries = 25

func newJanitor(t *term) *janitor {
	backOff := workqueue.NewTypedItemExponentialFailureRateLimiter[chore](100*time.Millisecond, 30*time.Second)
	return &janitor{term: t, chores: workqueue.NewTypedRateLimitingQueue(backOff)}
}

// notice looks at a change for something left behind.
func (j *janitor) notice(before, after *record) {
	if after != nil && after.Kind == kindHPA {
		if j.term.options.Autoscalers && (after.unfinished || after.original != nil && !j.wanted(after.key())) {
			j.chores.Add(chore{hpa: after.key()})
		}
		return
	}
	if before == nil || before.Kind == kindHPA || !before.scales() {
		return
	}
	hpa, follows := before.followed()
	unwanted := follows && !j.wanted(hpa)
	if unwanted {
		j.chores.Add(chore{hpa: hpa})
	}
	if unwanted || after == nil || after.UID != before.UID || !after.scales() {
		j.wake(before)
	}
}

// giveBack is for an Autoscaler that stands down.
func (j *janitor) giveBack(r *record, unpark bool) {
	if hpa, _ := r.followed(); unpark {
		j.chores.Add(chore{hpa: hpa, forced: true})
	}
	j.wake(r)
}

func (j *janitor) wake(r *record) {
	if status.Asleep(&r.Status) {
		j.chores.Add(chore{sleeper: r})
	}
}

func (j *janitor) wanted(hpa key) bool {
	return slices.ContainsFunc(j.term.directory.followersOf(hpa), (*record).scales)
}

// run works until the term's context ends.
func (j *janitor) run() {
	stop := context.AfterFunc(j.term.ctx, j.chores.ShutDown)
	defer stop()
	for {
		c, closed := j.chores.Get()
		if closed || j.term.ctx.Err() != nil {
			j.chores.ShutDown()
			return
		}
		err := j.do(c)
		if err != nil {
			j.term.log.Warn("cannot give a workload back", "error", err)
		}
		if err != nil && j.chores.NumRequeues(c) < maxChoreTries {
			j.chores.AddRateLimited(c)
		} else {
			j.chores.Forget(c)
		}
		j.chores.Done(c)
	}
}

func (j *janitor) do(c chore) error {
	t, report := j.term, j.term.reportHandover
	switch hpa := t.hpas.Get(c.hpa.namespace, c.hpa.name); {
	case c.sleeper != nil:
		return t.handover.Wake(t.ctx, &c.sleeper.Autoscaler.Autoscaler, report)
	case c.abandoned.Name != "":
		return t.handover.WakeWorkload(t.ctx, c.abandoned, report)
	case hpa == nil:
		return nil
	case !c.forced && j.wanted(c.hpa):
		return t.handover.Finish(t.ctx, c.hpa.namespace, c.hpa.name)
	case hpa.original == nil && !hpa.unfinished:
		// If a parking is still on its way, the watch will bring it here again.
		return nil
	}
	return t.handover.Unpark(t.ctx, c.hpa.namespace, c.hpa.name, report)
}
