package evaluate

import (
	"context"
	"errors"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// Scaler reads and writes the scale subresource on the API server.
type Scaler interface {
	Get(context.Context, workload.Target) (*workload.Scale, error)
	// Set fails with a conflict if the workload has changed since from was read.
	Set(ctx context.Context, target workload.Target, from *workload.Scale, replicas int32) (*workload.Scale, error)
}

// CacheLag is how long a cache may trail a write before the API server is asked which
// of the two is right.
const CacheLag = 2 * time.Second

// errSuperseded drops an evaluation whose object was edited, deleted or handed
// to someone else in the meantime, or whose workload is no longer idle.
var errSuperseded = errors.New("superseded")

// readScale prefers the cache. Acting on a stale entry is safe, because the
// write then fails with a conflict.
func (e *evaluation) readScale(ctx context.Context) (*workload.Scale, error) {
	memory := e.in.Memory
	scale := e.shared.Observer.Workloads.Scale(e.target)
	if scale == nil {
		return e.readLiveScale(ctx)
	}
	live := memory.liveScale
	cacheIsBehind := live != nil && live.UID == scale.UID &&
		kube.IsNewerVersion(live.ResourceVersion, scale.ResourceVersion)
	switch {
	case !cacheIsBehind:
		memory.liveScale = nil
	case time.Since(memory.liveScaleAt) > CacheLag:
		// Either the watch is slow, or a restore of etcd has set the versions back.
		return e.readLiveScale(ctx)
	default:
		scale = live
	}
	if e.Asleep && scale.Replicas > 0 {
		// This would erase the record of a sleep, and no conflict would stop that if
		// the cache were stale.
		return e.readLiveScale(ctx)
	}
	return scale, nil
}

func (e *evaluation) readLiveScale(ctx context.Context) (*workload.Scale, error) {
	scale, err := e.requestScale(ctx, func(ctx context.Context) (*workload.Scale, error) {
		return e.shared.Scaler.Get(ctx, e.target)
	})
	if err != nil {
		return nil, err
	}
	// The scale subresource does not say who wrote it, but the cached workload does.
	if cached := e.shared.Observer.Workloads.Scale(e.target); cached != nil && cached.Replicas == scale.Replicas {
		scale.Writer = cached.Writer
	}
	return scale, nil
}

// requestScale makes a request within the limit on those in flight, and remembers the answer.
func (e *evaluation) requestScale(
	ctx context.Context, request func(context.Context) (*workload.Scale, error),
) (scale *workload.Scale, err error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	err = e.shared.ScaleLimiter.Do(ctx, e.key.Namespace, e.key.String(), func(ctx context.Context) (err error) {
		scale, err = request(ctx)
		return err
	})
	if err == nil {
		e.in.Memory.liveScale = scale
		e.in.Memory.liveScaleAt = time.Now()
	}
	return scale, err
}

// write carries out the decision, on the version of the workload that it was made for.
func (e *evaluation) write(ctx context.Context, scale *workload.Scale) error {
	desired := e.Decision.Desired
	acts := e.Withheld == nil
	if desired == e.Decision.Current || !acts {
		return nil
	}
	if desired == 0 && (e.Policy.CanWake() || e.Decision.Outcome == decide.Held) {
		if err := e.announceSleep(ctx); err != nil {
			return notAttemptedError{err}
		}
	}
	e.DeletionCostErr = e.spareBusyPods(ctx, scale)
	_, err := e.requestScale(ctx, func(ctx context.Context) (*workload.Scale, error) {
		if e.superseded() {
			return nil, errSuperseded
		}
		e.in.Worker.ExpectReplicas(desired)
		return e.shared.Scaler.Set(ctx, e.target, scale, desired)
	})
	if err == nil && desired > 0 {
		e.Asleep = false
	}
	return err
}

// superseded checks the decision's premises once more, just before the write. Reading
// the metrics and waiting for the limiter may have taken seconds.
func (e *evaluation) superseded() bool {
	peers := e.shared.Autoscalers.PeersOf(e.in.Object, e.target)
	hasNewRival := len(peers.Conflicts) > len(e.conflicts) || peers.KEDAsHPA != ""
	return !e.in.Worker.IsCurrent(e.in.Config) || hasNewRival || e.noLongerIdle()
}

// notAttemptedError hides its cause from errors.As, so that a conflict on the status
// is not taken for one on the scale.
type notAttemptedError struct{ cause error }

func (e notAttemptedError) Error() string {
	return "record the scale to zero first: " + e.cause.Error()
}
