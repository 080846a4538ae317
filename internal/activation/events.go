package activation

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"

	"github.com/bellows-autoscaler/bellows/internal/kube"
)

// This file turns what the Keeper sees into work, and into evaluations.

const workers = 4

// Lead takes wishes from now on. The function that it returns carries them out
// until ctx ends.
func (k *Keeper) Lead(ctx context.Context, owners Owners) (run func()) {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[Service](50*time.Millisecond, 10*time.Second))
	k.mu.Lock()
	defer k.mu.Unlock()
	k.owners, k.queue, k.paths = owners, queue, map[Service]*path{}
	k.pool.excuse()
	k.reviewAll()
	return func() {
		var working sync.WaitGroup
		for range workers {
			working.Go(func() { k.work(ctx, queue) })
		}
		wait.UntilWithContext(ctx, k.sweep, time.Second)
		queue.ShutDown()
		working.Wait()
		k.mu.Lock()
		defer k.mu.Unlock()
		k.owners, k.queue, k.paths = nil, nil, nil
	}
}

func (k *Keeper) work(ctx context.Context, queue workqueue.TypedRateLimitingInterface[Service]) {
	for {
		key, closed := queue.Get()
		if closed || ctx.Err() != nil {
			return
		}
		if err := k.reconcile(ctx, key); err != nil {
			queue.AddRateLimited(key)
		} else {
			queue.Forget(key)
		}
		queue.Done(key)
	}
}

// sweep drops the replicas that have fallen silent.
func (k *Keeper) sweep(ctx context.Context) {
	blind := k.leases.Health() != nil
	k.mu.Lock()
	if blind {
		k.pool.excuse()
	}
	if k.pool.expire() {
		k.reviewAll()
	}
	dead := slices.Collect(maps.Values(k.pool.dead))
	k.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	for _, r := range dead {
		// A failure is tried again at the next sweep.
		_ = k.client.CoordinationV1().Leases(k.options.LeaseNamespace).Delete(ctx, r.name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &r.version}})
	}
}

func (k *Keeper) review(key Service) {
	if k.queue != nil && (k.paths[key] != nil || len(k.slices.Ours(key)) > 0) {
		k.queue.Add(key)
	}
}

// reviewAll follows a change of the activator's replicas.
func (k *Keeper) reviewAll() {
	for key := range k.slices {
		if len(k.slices.Ours(key)) > 0 {
			k.review(key)
		}
	}
}

func (k *Keeper) evaluate(key Service) {
	if p := k.paths[key]; p != nil && p.request != nil {
		k.owners.Evaluate(key.Namespace, p.request.Autoscaler)
	}
}

func (k *Keeper) serviceChanged(namespace string, before, after *corev1.Service) {
	k.Review(Service{Namespace: namespace, Name: cmp.Or(after, before).Name})
}

func (k *Keeper) sliceChanged(_ string, before, after *Slice) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, s := range []*Slice{before, after} {
		if s != nil && s.Route != nil {
			k.ports.note(s.Service, s.Ports)
		}
	}
	for _, key := range k.slices.Replace(before, after) {
		k.review(key)
	}
}

func (k *Keeper) reported(_ string, before, after *replica) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.pool.replace(before, after) {
		k.reviewAll()
	}
	if after == nil {
		return
	}
	for _, b := range after.Busy {
		key := Service{Namespace: b.Namespace, Name: b.Service}
		if p := k.paths[key]; p != nil {
			p.active = time.Now()
		}
		grew := before == nil || !slices.ContainsFunc(before.Busy, func(was Busy) bool {
			return was.Namespace == b.Namespace && was.Service == b.Service && was.Waiting >= b.Waiting
		})
		if b.Waiting > 0 && grew {
			k.evaluate(key)
		}
	}
}
