package controller

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/status"
)

// object is one autoscaler during one term.
type object struct {
	term *term
	key  key
	uid  types.UID

	// memory belongs to the evaluation under way; there is never more than one.
	memory memory
	// expected is the count that the object last saw or wrote.
	expected atomic.Int32
	// publishing is held during a status write.
	publishing sync.Mutex

	mu sync.Mutex
	// record is the newest version known, from the watch or from a write.
	record      *record
	setup       *setup
	unsubscribe func()
	// unpublished is the status that is waiting to be written, if any.
	unpublished *status.Status
	// unparked holds the last few times that the followed HPA was un-parked.
	unparked []time.Time
	gauges   gauges
	schedule schedule
	stopped  bool
}

func newObject(t *term, r *record) *object {
	o := &object{term: t, key: r.key(), uid: r.UID, record: r, unsubscribe: func() {}}
	o.replan()
	o.memory.resumed = len(r.Status.Conditions) > 0
	o.memory.state, o.memory.savedAt = status.LoadState(r.Status.State, &o.setup.plan.Policy)
	if hold := o.setup.plan.Hold; o.key.kind == kindHPA && hold != nil && status.ShowsHold(&r.Status, hold) {
		// An HPA's status holds no state, but this much shows that a zero is a
		// person's later word and not something for the hold to end.
		o.memory.state.HoldApplied = hold.Until
	}
	return o
}

// adopt takes in a version of the object, unless a later one is known.
func (o *object) adopt(r *record) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stopped || r.UID != o.uid || kube.Newer(o.record.ResourceVersion, r.ResourceVersion) {
		return
	}
	seen := o.record.ResourceVersion == r.ResourceVersion
	if o.record = r; !seen && o.replan() {
		o.triggerLocked()
	}
}

// stop ends the object's evaluations and withdraws all that it registered.
func (o *object) stop() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stopped, o.unpublished = true, nil
	o.schedule.cancel()
	o.unsubscribe()
	o.term.claims[o.key.kind].Set(o.key.namespace, o.key.short(), nil)
}

// claim tells other autoscalers which pods this one selects.
func (o *object) claim(selector labels.Selector) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.stopped {
		o.term.claims[o.key.kind].Set(o.key.namespace, o.key.short(), selector)
	}
}

// snapshot is an object as an evaluation found it.
type snapshot struct {
	*setup
	record *record
	// status is the latest, whether or not it has been written.
	status *status.Status
}

func (o *object) snapshot() snapshot {
	o.mu.Lock()
	defer o.mu.Unlock()
	s := snapshot{record: o.record, setup: o.setup, status: o.unpublished}
	if s.status == nil {
		s.status = &o.record.Status
	}
	return s
}

// follows reports whether a decision made under the setup is still wanted.
func (o *object) follows(s *setup) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.stopped && o.setup == s && o.term.ctx.Err() == nil && !o.leftToStock()
}

func (o *object) leftToStock() bool { return o.key.kind == kindHPA && o.term.stock.active() }

// yield forgets what would be out of date after another controller's work.
func (o *object) yield() {
	o.memory = memory{resumed: true}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unpublished, o.gauges = nil, gauges{}
}

// overdue returns how long the object's evaluation has been due.
func (o *object) overdue(now time.Time) time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	return now.Sub(o.schedule.next.due)
}
