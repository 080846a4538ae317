package queue

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/connection"
)

// watchExpiry is how long a queue's history outlasts the period in which it should have been read again.
const watchExpiry = 5 * time.Minute

// reader implements source.Reader.
type reader[S connection.Settings, C any] struct {
	protocol *Protocol[S, C]
	servers  *connection.Directory[S, C]
	answers  *source.Shared[string, *sample]
	memory   *limiter.Budget

	mu      sync.Mutex
	watches map[watchKey]*watch[C]
	swept   time.Time
}

type watchKey struct{ namespace, query string }

// watch is the history of one queue, for one namespace.
type watch[C any] struct {
	// server and expires are guarded by the reader's lock.
	server  *connection.Connection[C]
	expires time.Time
	// memory accounts for what the probe retains, until the watch is forgotten.
	memory   *limiter.Reservation
	newProbe func() Probe[C]

	// reading is a lock that a caller can stop waiting for. It guards the fields below.
	reading            chan struct{}
	probe              Probe[C]
	arrived, completed counter
	// asked is when the server last answered: with latest, or else with refusal.
	asked   time.Time
	latest  *sample
	refusal error
}

// Read implements source.Reader.
func (r *reader[S, C]) Read(
	ctx context.Context, query *source.Query, target *source.ScaleTarget,
) (decide.Reading, error) {
	q := query.Compiled.(*compiled[S, C])
	reading, err := r.read(ctx, q, target)
	if err != nil {
		return decide.Reading{}, fmt.Errorf("%s %s: %w", r.protocol.Name, &q.Server, err)
	}
	return reading, nil
}

func (r *reader[S, C]) read(
	ctx context.Context, q *compiled[S, C], target *source.ScaleTarget,
) (decide.Reading, error) {
	server, err := r.servers.Get(target.Namespace, &q.Server)
	if err != nil {
		return decide.Reading{}, err
	}
	key, w := r.watchFor(q, server, target)
	s, err := r.answers.Do(ctx, target, source.SharedRequest[string, *sample]{
		Request: source.Request{
			Source:     strings.ToLower(r.protocol.Name),
			Owner:      target.Owner(),
			Limiter:    server.Limiter,
			LimiterKey: key,
		},
		Key:  key,
		Keep: target.Period,
		Fetch: func(ctx context.Context, call *source.Call) (*sample, error) {
			return w.read(ctx, call.Task, q.MinInterval)
		},
	})
	if err != nil {
		return decide.Reading{}, err
	}
	return q.reading(s)
}

// watchFor returns the history of a query's queue, and its key. The history starts over if the connection has changed,
// since it may lead to another server now.
func (r *reader[S, C]) watchFor(
	q *compiled[S, C], server *connection.Connection[C], target *source.ScaleTarget,
) (string, *watch[C]) {
	key := watchKey{target.Namespace, q.key}
	var autoscaler types.NamespacedName
	if q.PerAutoscaler {
		autoscaler = types.NamespacedName{Namespace: target.Namespace, Name: path.Base(target.Autoscaler)}
		key.query += autoscaler.Name
	}

	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.swept) > watchExpiry {
		r.swept = now
		for key, w := range r.watches {
			if now.After(w.expires) {
				r.forget(key)
			}
		}
	}
	w := r.watches[key]
	if w == nil || w.server != server {
		r.forget(key)
		w = &watch[C]{
			server:   server,
			memory:   r.memory.NewReservation(target.Namespace),
			newProbe: func() Probe[C] { return q.NewProbe(autoscaler) },
			reading:  make(chan struct{}, 1),
		}
		w.probe = w.newProbe()
		r.watches[key] = w
	}
	if expires := now.Add(target.Period + watchExpiry); expires.After(w.expires) {
		w.expires = expires
	}
	return key.query, w
}

// forget is called with the reader's lock held.
func (r *reader[S, C]) forget(key watchKey) {
	if w := r.watches[key]; w != nil {
		w.memory.Release()
		delete(r.watches, key)
	}
}

func (w *watch[C]) read(ctx context.Context, task *limiter.Task, minInterval time.Duration) (*sample, error) {
	select {
	case w.reading <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer func() { <-w.reading }()
	// The interval is shortened by a tenth, so that jitter in a period equal to it does not skip every other request.
	if time.Since(w.asked) < minInterval-minInterval/10 {
		return w.latest, w.refusal
	}

	s := &sample{time: time.Now()}
	err := w.server.Read(ctx, func(client C) (err error) {
		s.Answer, err = w.probe(ctx, client, task)
		return err
	})
	if err != nil {
		// A request that is refused is billed and throttled like any other.
		if step := source.FailedStep(err); step == decide.StepLogin || step == decide.StepQueue {
			w.remember(s.time, nil, err)
		}
		return nil, err
	}
	if err := w.memory.Resize(s.Retained); err != nil {
		w.probe = w.newProbe()
		// Shrinking always succeeds.
		_ = w.memory.Resize(0)
		return nil, err
	}
	s.arrivalRate = w.arrived.add(s.time, s.Arrived)
	s.completionRate = w.completed.add(s.time, s.Completed)
	s.rateWindow = cmp.Or(w.completed.window(s.time), w.arrived.window(s.time))
	w.remember(s.time, s, nil)
	return s, nil
}

func (w *watch[C]) remember(asked time.Time, latest *sample, refusal error) {
	w.asked = asked
	w.latest = latest
	w.refusal = refusal
}

// Cohort implements source.Grouper. Autoscalers are grouped by their first query.
func (*reader[S, C]) Cohort(namespace string, queries []source.Query) string {
	return namespace + " " + queries[0].Compiled.(*compiled[S, C]).key
}

// Close implements source.Reader.
func (r *reader[S, C]) Close() {
	r.answers.Close()
	r.servers.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	for key := range r.watches {
		r.forget(key)
	}
}
