package controller

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/controller/evaluate"
	"github.com/bellows-autoscaler/bellows/internal/controller/publish"
	"github.com/bellows-autoscaler/bellows/internal/kube"
)

// An HPA that is unparked unparkLimit times within unparkWindow is left to the stock
// controller for evaluate.UnparkPause. A ScaledObject that is resumed as often is left to KEDA.
const (
	unparkLimit  = 3
	unparkWindow = 15 * time.Minute
)

// worker keeps track of one autoscaler during one leadership. This file follows the
// object's versions, and worker_evaluate.go evaluates it.
type worker struct {
	leadership *leadership
	key        autoscaler.Key
	uid        types.UID
	schedule   schedule
	outbox     *publish.Outbox
	// expectedReplicas is the count that an evaluation last saw or wrote.
	expectedReplicas atomic.Int32

	// These two belong to the evaluation under way. There is never more than one.
	memory      evaluate.Memory
	decisionLog publish.DecisionLog

	mu sync.Mutex
	// object is the newest version that is known, from the watch or from a request.
	object *autoscaler.Object
	// watchBehindSince is since when the watch has shown an older version than object.
	watchBehindSince time.Time
	config           *evaluate.Config
	unsubscribe      func()
	// unparkedAt holds the last few times at which the followed HPA was unparked.
	unparkedAt []time.Time
	gauges     gauges
	stopped    bool
}

func newWorker(l *leadership, o *autoscaler.Object) *worker {
	w := &worker{leadership: l, key: o.Key(), uid: o.UID, object: o, unsubscribe: func() {}}
	w.schedule = schedule{
		work: w, epoch: l.started, shards: l.controller.shard.Count,
		inFlight: &l.evaluations, admission: &l.controller.admission,
	}
	w.outbox = l.publisher.NewOutbox(w.key, w)
	w.decisionLog = publish.DecisionLog{Logger: l.controller.log, Key: w.key, MayLog: w.outbox.MayLog}
	w.reconfigureLocked()
	w.memory = evaluate.LoadMemory(o, w.config)
	return w
}

// watched takes in a version of the object from the watch. If it is older than the known
// one, it is normally the echo of an earlier write, and the later ones are on their way.
func (w *worker) watched(o *autoscaler.Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !kube.IsNewerVersion(w.object.ResourceVersion, o.ResourceVersion) {
		w.setObjectLocked(o)
	} else if w.watchBehindSince.IsZero() {
		w.watchBehindSince = time.Now()
	}
}

// Written takes in the API server's answer to a request that was sent while known was the
// latest version. Its resourceVersion may be lower, since a restore of etcd sets them back.
func (w *worker) Written(answer, known *autoscaler.Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.object == known || !kube.IsNewerVersion(w.object.ResourceVersion, answer.ResourceVersion) {
		w.setObjectLocked(answer)
	}
}

func (w *worker) setObjectLocked(o *autoscaler.Object) {
	if w.stopped || o.UID != w.uid {
		return
	}
	isNew := w.object.ResourceVersion != o.ResourceVersion
	w.object = o
	w.watchBehindSince = time.Time{}
	if isNew && w.reconfigureLocked() {
		w.schedule.trigger()
	}
}

// Reread takes in the object as the API server has it now.
func (w *worker) Reread(ctx context.Context) (*autoscaler.Object, error) {
	known := w.Latest()
	live, err := w.leadership.controller.autoscalers.Fetch(ctx, w.key)
	if err == nil {
		w.Written(live, known)
	}
	return live, err
}

// rereadIfWatchIsBehind asks the API server when the watch has stayed behind the known
// version for too long. After a failure, the next evaluation asks again.
func (w *worker) rereadIfWatchIsBehind(ctx context.Context) {
	w.mu.Lock()
	since := w.watchBehindSince
	w.mu.Unlock()
	if !since.IsZero() && time.Since(since) > evaluate.CacheLag {
		_, _ = w.Reread(ctx)
	}
}

// Latest returns the newest version of the object that is known.
func (w *worker) Latest() *autoscaler.Object {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.object
}

// reconfigure takes in a change of the HPA or the ScaledObject that the object names.
func (w *worker) reconfigure() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped && w.reconfigureLocked() {
		w.schedule.trigger()
	}
}

// reconfigureLocked makes a new config if the object, its HPA or its ScaledObject has been
// edited, and reports whether it did.
func (w *worker) reconfigureLocked() bool {
	c := w.leadership.controller
	resolved := w.object.Resolve(c.autoscalers.Get)
	scaledObject := c.scaledObjects.Lookup(w.object)
	earlier := w.config
	if earlier != nil && earlier.Matches(resolved, scaledObject) {
		return false
	}
	w.config = evaluate.NewConfig(c.options.Planner, resolved, scaledObject)
	if earlier != nil && w.config.UnparkedSince(earlier) {
		w.unparkedAt = append(w.unparkedAt, time.Now())
		w.unparkedAt = w.unparkedAt[max(0, len(w.unparkedAt)-unparkLimit):]
	}
	w.outbox.ResetAllowance()

	// Subscribing first keeps what the old and the new queries have in common.
	unsubscribeEarlier := w.unsubscribe
	w.unsubscribe = c.sources.Subscribe(w.key.Namespace, w.config.Plan.Queries)
	unsubscribeEarlier()
	return true
}

func (w *worker) keepsBeingUnparkedLocked() bool {
	if len(w.unparkedAt) < unparkLimit {
		return false
	}
	last := w.unparkedAt[len(w.unparkedAt)-1]
	return last.Sub(w.unparkedAt[0]) < unparkWindow && time.Since(last) < evaluate.UnparkPause
}

// cadence gives autoscalers that can share a request for metrics the same cohort.
func (w *worker) cadence() (period time.Duration, cohort string) {
	w.mu.Lock()
	plan := w.config.Plan
	w.mu.Unlock()
	cohort = w.leadership.controller.sources.Cohort(w.key.Namespace, plan.Queries)
	return plan.SyncPeriod, cmp.Or(cohort, w.key.String())
}

// sources names the driver and the type of each metric.
func (w *worker) sources() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	var names strings.Builder
	for _, q := range w.config.Plan.Queries {
		names.WriteString(q.Driver + "/" + string(q.Source) + " ")
	}
	return names.String()
}

// stop ends the worker's evaluations and withdraws all that it registered.
func (w *worker) stop() {
	w.schedule.stop()
	w.outbox.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.unsubscribe()
	w.leadership.evaluator.Observer.Claim(w.key, nil)
}

// Claim tells other autoscalers which pods this one selects.
func (w *worker) Claim(selector labels.Selector) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stopped {
		w.leadership.evaluator.Observer.Claim(w.key, selector)
	}
}

// IsCurrent reports whether a decision made under the config is still wanted.
func (w *worker) IsCurrent(config *evaluate.Config) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.stopped && w.config == config && w.leadership.ctx.Err() == nil && !w.LeftToStock()
}

// LeftToStock reports whether the object is an HPA that the stock controller was seen to manage.
func (w *worker) LeftToStock() bool {
	return w.key.IsHPA() && w.leadership.controller.stock.activeIn(w.key.Namespace)
}

// shadows reports whether the object is an HPA that Bellows only compares itself with.
func (w *worker) shadows() bool {
	return w.key.IsHPA() && w.leadership.controller.options.HPA == HPAShadow
}
