package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/scaledobject"
)

// CheckReleasable returns an error for an Autoscaler that has nothing to give back, and no workload to keep awake.
func CheckReleasable(target client.Found) error {
	a := target.Autoscaler
	if a != nil && a.Spec.HPARef == nil && target.ScaledObject == nil && !policy.SleepsWhenIdle(&a.Spec) {
		return fmt.Errorf("autoscaler/%s has no hpaRef, so there is no HPA to give back: delete it to stop it", a.Name)
	}
	return nil
}

// Release gives each target's HPA or ScaledObject back, and stops the Autoscalers that took it over. For a target that
// has neither, it wakes the workload, keeps it awake and takes the activator out of its Service. The targets must
// pass CheckReleasable, and are in one namespace unless that is empty. It continues after a failure.
func (c *Client) Release(
	ctx context.Context, namespace string, targets []client.Found, report Report,
) (failures []error) {
	found, listErr := c.listInventory(ctx, allShardsIn(namespace))
	report = report.oneAtATime()
	errs := make([]error, len(targets))
	var (
		waits         sync.WaitGroup
		scaledObjects []*scaledobject.Object
	)
	for i, target := range targets {
		switch a := target.Autoscaler; {
		case target.ScaledObject != nil:
			scaledObjects = append(scaledObjects, target.ScaledObject)
		case a == nil:
			errs[i] = c.releaseHPA(ctx, target.HPA.Namespace, target.HPA.Name, found, report)
		case a.Spec.HPARef != nil:
			errs[i] = c.releaseHPA(ctx, a.Namespace, a.Spec.HPARef.Name, found, report)
		case listErr == nil:
			// This waits for a pod, which may take minutes.
			waits.Go(func() { errs[i] = c.releaseSleeper(ctx, a, found, report) })
		}
	}
	kedaErr := c.releaseScaledObjects(ctx, scaledObjects, found, report)
	if listErr == nil {
		kedaErr = errors.Join(kedaErr, c.wakeOrphans(ctx, found.withRecordsOf(scaledObjects), report))
	}
	waits.Wait()
	return slices.DeleteFunc(append(errs, kedaErr, listErr), func(err error) bool { return err == nil })
}

func (c *Client) releaseHPA(ctx context.Context, namespace, name string, found *inventory, report Report) error {
	var errs []error
	for _, a := range found.autoscalers {
		if a.Namespace == namespace && a.Follows(name) {
			errs = append(errs, c.releaseAutoscaler(ctx, a, found, report))
		}
	}
	return errors.Join(append(errs, c.Unpark(ctx, namespace, name, report))...)
}

func (c *Client) releaseSleeper(ctx context.Context, a *autoscaler.Object, found *inventory, report Report) error {
	if err := c.releaseAutoscaler(ctx, a, found, report); err != nil || a.Spec.Activation == nil {
		return err
	}
	own := &inventory{autoscalers: []*autoscaler.Object{a}, records: found.records}
	return c.newSliceRemover(a.Name).removeAll(ctx, allShardsIn(a.Namespace), own, report)
}

// oneAtATime returns a Report that may be called from several goroutines.
func (report Report) oneAtATime() Report {
	var mu sync.Mutex
	return func(kind, namespace, name, message string) {
		mu.Lock()
		defer mu.Unlock()
		report(kind, namespace, name, message)
	}
}
