package handover

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
)

// ReleaseAll gives back every HPA and ScaledObject of a namespace, or of the cluster if that is empty, and stops the
// Autoscalers that took them over. It also wakes every sleeping workload, and takes the activator out of every Service.
// It continues after a failure.
func (c *Client) ReleaseAll(ctx context.Context, namespace string, report Report) error {
	in := allShardsIn(namespace)
	found, listErr := c.listInventory(ctx, in)
	scaledObjects, err := c.listScaledObjects(ctx, in, found.autoscalers)
	errs := []error{listErr, err}
	for _, a := range found.autoscalers {
		if !namesOneOf(a, scaledObjects) {
			errs = append(errs, c.releaseAutoscaler(ctx, a, found, report))
		}
	}
	errs = append(errs, c.unparkAll(ctx, in, report))
	errs = append(errs, c.releaseScaledObjects(ctx, scaledObjects, found, report))
	if listErr == nil {
		errs = append(errs, c.wakeOrphans(ctx, found, report))
		errs = append(errs, c.newSliceRemover("").removeAll(ctx, in, found, report))
	}
	return errors.Join(errs...)
}

func (c *Client) releaseAutoscaler(ctx context.Context, a *autoscaler.Object, found *inventory, report Report) error {
	// The workload is woken before its Autoscaler is deleted, since the status may be the only record of the sleep. If
	// a controller scales it to zero again in between, that controller wakes it when it sees the deletion.
	a, annotateErr := c.keepAwake(ctx, a, report)
	wakeErr := c.wakeWorkloadsOf(ctx, &a.Autoscaler, found.records, report)
	if err := errors.Join(annotateErr, wakeErr); err != nil {
		return err
	}
	if a.Spec.HPARef == nil || a.Spec.DryRun {
		return nil
	}
	_, err := c.stopAutoscaler(ctx, a, hasOwnSettings(a), report)
	return err
}

// keepAwake annotates an Autoscaler whose workload sleeps when it is idle, so that a running controller does not
// scale it to zero again. It returns the latest known version of the Autoscaler, even with an error.
func (c *Client) keepAwake(ctx context.Context, a *autoscaler.Object, report Report) (*autoscaler.Object, error) {
	if !policy.SleepsWhenIdle(&a.Spec) || metav1.HasAnnotation(a.ObjectMeta, v1alpha1.ReleasedAnnotation) {
		return a, nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, v1alpha1.ReleasedAnnotation)
	patched, err := c.autoscalers.Patch(ctx, a.Namespace, a.Name, patch)
	if err != nil {
		return a, fmt.Errorf("keep autoscaler %s/%s awake: %w", a.Namespace, a.Name, err)
	}
	report("autoscaler", a.Namespace, a.Name,
		"stays awake until its annotation "+v1alpha1.ReleasedAnnotation+" is removed")
	return patched, nil
}

// stopAutoscaler keeps an Autoscaler from taking over again, by deleting it. One with settings of its own is set to
// dryRun instead, so that they are not lost. It returns the latest known version of the Autoscaler, even with an error.
func (c *Client) stopAutoscaler(
	ctx context.Context, a *autoscaler.Object, ownSettings bool, report Report,
) (latest *autoscaler.Object, err error) {
	var message string
	if ownSettings {
		message = "set to dryRun, which keeps its settings"
		latest, err = c.autoscalers.Patch(ctx, a.Namespace, a.Name, []byte(`{"spec":{"dryRun":true}}`))
	} else {
		message = "deleted"
		err = c.autoscalers.Delete(ctx, a)
	}
	if err != nil {
		return a, fmt.Errorf("stop autoscaler %s/%s: %w", a.Namespace, a.Name, err)
	}
	report("autoscaler", a.Namespace, a.Name, message)
	return cmp.Or(latest, a), nil
}

// hasOwnSettings reports whether a spec has more than `bellows adopt` writes. One that cannot be decoded may have.
func hasOwnSettings(a *autoscaler.Object) bool {
	adopted := v1alpha1.AutoscalerSpec{HPARef: a.Spec.HPARef, Strategy: a.Spec.Strategy}
	return a.Invalid != nil || !equality.Semantic.DeepEqual(a.Spec, adopted)
}
