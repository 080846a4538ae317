package zero

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Results records the outcomes of some requests.
type Results struct {
	mu sync.Mutex
	// ByPod counts the answers from each pod.
	ByPod map[string]int
	Sent  int
	Lost  []error
}

// Err is nil if no request was lost.
func (r *Results) Err() error {
	if len(r.Lost) > 0 {
		return fmt.Errorf("%d of %d requests were lost: %w",
			len(r.Lost), r.Sent, errors.Join(r.Lost[:min(len(r.Lost), 5)]...))
	}
	return nil
}

// Burst makes n concurrent requests, with a gap between their starts, and waits for the answers.
func (w *Workload) Burst(ctx context.Context, n int, gap time.Duration, r *Results) {
	var requests sync.WaitGroup
	for i := range n {
		requests.Go(func() {
			pod, err := w.Ask(ctx, i)
			r.mu.Lock()
			defer r.mu.Unlock()
			r.Sent++
			if err != nil {
				r.Lost = append(r.Lost, err)
				return
			}
			if r.ByPod == nil {
				r.ByPod = map[string]int{}
			}
			r.ByPod[pod]++
		})
		time.Sleep(gap)
	}
	requests.Wait()
}

// Writes reports each change of the workload's count, until ctx ends.
func (w *Workload) Writes(ctx context.Context) (<-chan Write, error) {
	events, err := w.rig.Client.AppsV1().Deployments(namespace).Watch(ctx, metav1.ListOptions{
		FieldSelector:   "metadata.name=" + w.Name,
		ResourceVersion: "0",
	})
	if err != nil {
		return nil, err
	}
	writes := make(chan Write, 10_000)
	go func() {
		last := int32(-1)
		for event := range events.ResultChan() {
			if d, ok := event.Object.(*appsv1.Deployment); ok && *d.Spec.Replicas != last {
				last = *d.Spec.Replicas
				writes <- Write{last, time.Now()}
			}
		}
	}()
	return writes, nil
}

// Write is a replica count, and when it was seen.
type Write struct {
	Replicas int32
	Seen     time.Time
}

// Cycle sends requests at random moments around those of falling asleep, until the
// workload has slept and woken some number of times.
func (w *Workload) Cycle(ctx context.Context, cycles int, random *rand.Rand, r *Results) error {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(cycles+2)*time.Minute)
	defer cancel()
	writes, err := w.Writes(ctx)
	upTo := func(most time.Duration) time.Duration { return time.Duration(random.Int64N(int64(most))) }
	for round, slept := 0, 0; slept < cycles && err == nil; round++ {
		err = w.until(ctx, "behind the activator", func() (bool, error) {
			slices, err := w.Slices(ctx)
			return len(slices) == len(w.IPs) && len(slices[0].Endpoints) > 0, err
		})
		switch round % 4 {
		case 0: // From before the slice has spread until the pod has gone.
			time.Sleep(upTo(3 * routingDelay))
		case 1: // Just as the count is written.
			time.Sleep(routingDelay - 100*time.Millisecond + upTo(150*time.Millisecond))
		case 2: // As the pod's endpoint is withdrawn.
			time.Sleep(routingDelay + upTo(300*time.Millisecond))
		case 3:
			err = errors.Join(err, w.WaitUntilAsleep(ctx))
		}
		w.Burst(ctx, 8, upTo(60*time.Millisecond), r)
		// If the old pod has answered them all, the workload sleeps on. This wakes it.
		for err == nil && w.Replicas(ctx) == 0 {
			w.Burst(ctx, 1, 100*time.Millisecond, r)
			err = ctx.Err()
		}
		// Requests at any time of its waking, until the activator has left.
		err = errors.Join(err, w.until(ctx, "rid of the activator", func() (bool, error) {
			w.Burst(ctx, 4, upTo(50*time.Millisecond), r)
			slices, err := w.Slices(ctx)
			return len(slices) == 0, err
		}))
		w.Burst(ctx, 8, 30*time.Millisecond, r)
		for len(writes) > 0 {
			if (<-writes).Replicas == 0 {
				slept++
			}
		}
	}
	return err
}
