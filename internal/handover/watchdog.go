package handover

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/scaledobject"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/shard"
)

// checksPerStalePeriod is how many times the Leases are read within StaleAfter.
const checksPerStalePeriod = 10

// Watchdog unparks every HPA, resumes every ScaledObject and wakes every sleeping workload of a shard whose Lease has
// not been renewed for some time. It leaves the Autoscalers in place, so that a controller that comes back takes over
// again. It shares no process, cache or metric source with the controller, and learns of the shards from the Leases.
type Watchdog struct {
	Client *Client
	Log    *slog.Logger
	// Namespace limits the watchdog to one namespace, unless it is empty.
	Namespace                 string
	LeaseNamespace, LeaseName string
	// StaleAfter is how long the Lease must go without a renewal.
	StaleAfter time.Duration

	// clocks is indexed by shard.
	clocks       []renewalClock
	sliceRemover *sliceRemover
	// blindSince is when the listing of Autoscalers and sleep records began to fail, if it does.
	blindSince time.Time
	lastErr    atomic.Pointer[error]
}

// renewalClock times the wait for the renewal of one Lease.
type renewalClock struct {
	// renewTime is the Lease's spec.renewTime as last read, and waitingSince is when the wait for the next renewal
	// began on the local clock. The two are never compared, so the leader's clock does not matter.
	renewTime, waitingSince time.Time
}

// Run watches the Lease until ctx ends.
func (w *Watchdog) Run(ctx context.Context) {
	w.Log.Info("watching the leader", "lease", w.LeaseNamespace+"/"+w.LeaseName, "staleAfter", w.StaleAfter.String())
	w.sliceRemover = w.Client.newSliceRemover("")
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := w.check(ctx)
		w.lastErr.Store(&err)
		if err != nil && ctx.Err() == nil {
			w.Log.Warn("the check failed, and will be repeated", "error", err)
		}
	}, w.StaleAfter/checksPerStalePeriod)
}

// Ready returns the error of the last check, if it failed.
func (w *Watchdog) Ready() error {
	if err := w.lastErr.Load(); err != nil {
		return *err
	}
	return nil
}

func (w *Watchdog) check(ctx context.Context) error {
	renewTimes, err := w.readRenewTimes(ctx)
	if err != nil {
		// The leader cannot renew while the API server is unreachable, so it gets the whole period again afterwards.
		for i := range w.clocks {
			w.clocks[i].waitingSince = time.Time{}
		}
		return err
	}
	if len(renewTimes) != len(w.clocks) {
		w.clocks = make([]renewalClock, len(renewTimes))
	}
	var stale []shard.Shard
	for _, s := range shard.All(len(w.clocks)) {
		clock := &w.clocks[s.Index]
		if !renewTimes[s.Index].Equal(clock.renewTime) {
			*clock = renewalClock{renewTime: renewTimes[s.Index]}
			// A controller is running. It may scale workloads to zero again and keep their slices, so the progress
			// made during an earlier outage does not apply to the next one.
			w.sliceRemover.forget(s)
		}
		if clock.waitingSince.IsZero() {
			clock.waitingSince = time.Now()
		}
		if time.Since(clock.waitingSince) >= w.StaleAfter {
			stale = append(stale, s)
		}
	}
	if len(stale) == 0 {
		w.blindSince = time.Time{}
		return nil
	}
	finished, err := w.failBack(ctx, scope{w.Namespace, stale})
	if finished {
		for _, s := range stale {
			w.clocks[s.Index].waitingSince = time.Now()
		}
	}
	return err
}

// readRenewTimes returns when each shard's Lease was renewed, or the zero time if it is missing or was never renewed.
func (w *Watchdog) readRenewTimes(ctx context.Context) ([]time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	api := w.Client.cluster.Client.CoordinationV1().Leases(w.LeaseNamespace)
	main, err := api.Get(ctx, w.LeaseName, metav1.GetOptions{})
	if err != nil {
		return make([]time.Time, 1), kube.IgnoreNotFound(err)
	}
	leases := []*coordinationv1.Lease{main}
	count := shard.CountIn(main)
	if count > 1 {
		if leases, err = w.Client.listShardLeases(ctx, w.LeaseNamespace, w.LeaseName); err != nil {
			return nil, err
		}
	}
	return shard.RenewTimes(w.LeaseName, count, leases), nil
}

// failBack gives everything back and wakes every sleeping workload. It has not finished while the activator is still in
// a Service whose pods are starting, or if anything failed.
func (w *Watchdog) failBack(ctx context.Context, in scope) (finished bool, err error) {
	c := w.Client
	// Permissions are checked each time, since a chart upgrade can grant them without restarting the watchdog.
	allowed, err := c.UseSleepRecords(ctx, w.LeaseNamespace)
	if err != nil {
		return false, err
	}
	if !allowed {
		w.Log.Warn("cannot wake the workloads of deleted Autoscalers without permission to list and delete Leases: "+
			"upgrade the chart", "namespace", w.LeaseNamespace)
	}

	unparkErr := c.unparkAll(ctx, in, w.report)
	found, err := c.listInventory(ctx, in)
	if err != nil {
		return false, errors.Join(unparkErr, err, w.resumeWhileBlind(ctx, in, found))
	}
	w.blindSince = time.Time{}
	errs := []error{unparkErr, w.resumeScaledObjects(ctx, in, found)}
	for _, a := range found.autoscalers {
		errs = append(errs, c.wakeWorkloadsOf(ctx, &a.Autoscaler, found.records, w.report))
	}
	errs = append(errs, c.wakeOrphans(ctx, found, w.report))
	slicesRemoved, err := w.sliceRemover.pass(ctx, in, found, false, w.report)
	err = errors.Join(append(errs, err)...)
	return slicesRemoved && err == nil, err
}

// resumeWhileBlind is for an incomplete inventory, in which a hold could be missing. It waits for a whole one for
// StaleAfter. After that, workloads that nothing scales are the greater risk.
func (w *Watchdog) resumeWhileBlind(ctx context.Context, in scope, found *inventory) error {
	if w.blindSince.IsZero() {
		w.blindSince = time.Now()
	}
	if time.Since(w.blindSince) < w.StaleAfter {
		return nil
	}
	return w.resumeScaledObjects(ctx, in, found)
}

// resumeScaledObjects leaves out those whose workloads a hold keeps at zero, which KEDA would not respect. The first
// failBack after the hold resumes them.
func (w *Watchdog) resumeScaledObjects(ctx context.Context, in scope, found *inventory) error {
	all, err := w.Client.listScaledObjects(ctx, in, found.autoscalers)
	all = slices.DeleteFunc(all, func(o *scaledobject.Object) bool {
		return slices.ContainsFunc(found.autoscalers, func(a *autoscaler.Object) bool {
			return o.IsReplacedBy(a) && isHeldAtZero(a)
		})
	})
	return errors.Join(err, w.Client.resumeAll(ctx, all, found, w.report))
}

func isHeldAtZero(a *autoscaler.Object) bool {
	hold, _ := autoscaler.HoldOf(a.Annotations)
	return hold != nil && time.Now().Before(hold.Until) && ptr.Deref(hold.Replicas, a.Status.CurrentReplicas) == 0
}

func (w *Watchdog) report(kind, namespace, name, message string) {
	w.Log.Warn("no controller is leading: "+message, "kind", kind, "namespace", namespace, "name", name)
}

// Permissions lists what the watchdog always needs. It needs to patch HPAs only where the controller may do so too.
func (w *Watchdog) Permissions() []kube.Permission {
	return []kube.Permission{
		{
			Verbs:     []string{"get"},
			Group:     coordinationv1.GroupName,
			Resource:  "leases",
			Namespace: w.LeaseNamespace,
			Name:      w.LeaseName,
		},
		{
			Verbs:     []string{"get", "list"},
			Group:     autoscalingv2.GroupName,
			Resource:  "horizontalpodautoscalers",
			Namespace: w.Namespace,
		},
	}
}
