package handover

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/scaletozero/sleep"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// Wake scales a sleeping workload up from zero, and deletes its record. Nothing else would wake it, because the stock
// controller treats zero replicas as a pause. This is the only replica count that the engine does not decide.
//
// The workload gets one replica, or the count of a hold that is in force. If a hold keeps it at zero, Wake keeps the
// record and returns the end of the hold. owner is the Autoscaler that has the name given in the record, or nil.
//
// A workload that KEDA has back stays at zero, since KEDA wakes it for work.
func (c *Client) Wake(
	ctx context.Context, record *sleep.Record, owner *v1alpha1.Autoscaler, report Report,
) (heldUntil time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()

	owned := statusIsAbout(owner, record)
	if owned && !status.Asleep(&owner.Status) {
		// The sleep is over, so if the workload is at zero, a person has paused it.
		return time.Time{}, c.DeleteSleepRecord(ctx, record)
	}
	if left, err := c.kedaWakes(ctx, record); err != nil {
		return time.Time{}, err
	} else if left {
		report(record.Kind, record.Namespace, record.Name, "is left for KEDA to wake")
		return time.Time{}, c.endSleep(ctx, record, owner, nil)
	}
	hold := record.Hold
	if owned {
		// A hold that cannot be parsed is ignored here, as it is by the controller.
		hold, _ = autoscaler.HoldOf(owner.Annotations)
	}
	replicas := int32(1)
	if hold != nil && time.Now().Before(hold.Until) {
		replicas = ptr.Deref(hold.Replicas, 0)
	} else {
		hold = nil
	}

	target := record.Target()
	stillAtZero, err := c.scaleFromZero(ctx, target, replicas, report)
	if err != nil {
		return time.Time{}, fmt.Errorf("wake %s in %s: %w", target, target.Namespace, err)
	}
	if stillAtZero {
		report(record.Kind, record.Namespace, record.Name, "stays at zero under a hold until "+
			narrate.Moment(hold.Until)+"; if Bellows is not running by then, scale it up by hand")
		return hold.Until, nil
	}
	return time.Time{}, c.endSleep(ctx, record, owner, hold)
}

// endSleep erases a sleep from the status and from the records. applied is the hold that set the count, or nil.
func (c *Client) endSleep(
	ctx context.Context, record *sleep.Record, owner *v1alpha1.Autoscaler, applied *decide.Hold,
) error {
	if statusIsAbout(owner, record) {
		if err := c.clearSleepInStatus(ctx, owner, applied); err != nil {
			return err
		}
	}
	return c.DeleteSleepRecord(ctx, record)
}

// statusIsAbout reports whether an Autoscaler is the one that wrote a record, and its status still describes the
// workload in that record.
func statusIsAbout(a *v1alpha1.Autoscaler, record *sleep.Record) bool {
	if a == nil || a.UID != record.AutoscalerUID {
		return false
	}
	return a.Status.Reference == "" || a.Status.Reference == record.Target().String()
}

// scaleFromZero sets the replica count of a workload if it exists and is at zero.
func (c *Client) scaleFromZero(
	ctx context.Context, target workload.Target, replicas int32, report Report,
) (stillAtZero bool, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		scale, err := c.scaler.Get(ctx, target)
		if err != nil || scale.Replicas > 0 {
			return err
		}
		if replicas == 0 {
			stillAtZero = true
			return nil
		}
		if _, err := c.scaler.Set(ctx, target, scale, replicas); err != nil {
			return err
		}
		report(target.Kind.Kind, target.Namespace, target.Name, "woken from zero")
		return nil
	})
	if errors.Is(err, workload.ErrNotFound) || errors.Is(err, kube.ErrNotServed) {
		return false, nil
	}
	return stillAtZero, err
}

// clearSleepInStatus makes a later scale to zero count as a person's pause.
func (c *Client) clearSleepInStatus(ctx context.Context, a *v1alpha1.Autoscaler, applied *decide.Hold) error {
	_, err := c.autoscalers.UpdateStatus(ctx, &a.ObjectMeta, status.WithSleepCleared(&a.Status, applied, time.Now()))
	// After a conflict, either a running controller updates the status itself, or the next call does.
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return fmt.Errorf("update the status of autoscaler %s/%s: %w", a.Namespace, a.Name, err)
}

// wakeWorkloadsOf wakes every workload that an Autoscaler has scaled to zero.
func (c *Client) wakeWorkloadsOf(
	ctx context.Context, a *v1alpha1.Autoscaler, records []*sleep.Record, report Report,
) error {
	sleeping, err := c.sleepingWorkloadsOf(ctx, a, records)
	errs := []error{err}
	for _, record := range sleeping {
		_, err := c.Wake(ctx, record, a, report)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// wakeOrphans wakes the recorded workloads whose Autoscalers have been deleted.
func (c *Client) wakeOrphans(ctx context.Context, found *inventory, report Report) error {
	var errs []error
	for _, record := range found.records {
		owner := found.autoscalerNamedIn(record)
		if owner == nil || owner.UID != record.AutoscalerUID {
			_, err := c.Wake(ctx, record, nil, report)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
