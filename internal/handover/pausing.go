package handover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/scaledobject"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/scaletozero/sleep"
)

// resumeTimeout is how long KEDA may take to resume before a sleeping workload is woken without it.
const resumeTimeout = 10 * time.Second

// Pause tells KEDA to stop scaling for a ScaledObject. One patch sets the pause and its record, so Bellows's pause is
// never taken for a person's.
func (c *Client) Pause(ctx context.Context, scaledObject autoscaler.Key) error {
	_, err := c.annotateScaledObject(ctx, scaledObject, scaledobject.Pause)
	return err
}

// FinishPause removes what is left over from an interrupted Pause or Resume, or from a pause that somebody has removed.
func (c *Client) FinishPause(ctx context.Context, scaledObject autoscaler.Key) error {
	_, err := c.annotateScaledObject(ctx, scaledObject, scaledobject.DropStaleRecord)
	return kube.IgnoreNotFound(err)
}

// Resume undoes Pause. It is not an error if the ScaledObject is missing, or if Bellows has not paused it.
func (c *Client) Resume(ctx context.Context, scaledObject autoscaler.Key, report Report) error {
	changed, err := c.annotateScaledObject(ctx, scaledObject, scaledobject.Resume)
	if changed {
		report("scaledobject", scaledObject.Namespace, scaledObject.Name, "given back to KEDA")
	}
	if kube.IgnoreNotFound(err) != nil {
		return fmt.Errorf("resume scaledobject %s/%s: %w", scaledObject.Namespace, scaledObject.Name, err)
	}
	return nil
}

// listScaledObjects returns none if it may not list them, as in an installation without adoption. That is an error only
// if one of the Autoscalers shows that it has paused one.
func (c *Client) listScaledObjects(
	ctx context.Context, in scope, autoscalers []*autoscaler.Object,
) ([]*scaledobject.Object, error) {
	all, err := scaledobject.List(ctx, c.cluster, in.namespace)
	all = slices.DeleteFunc(all, func(o *scaledobject.Object) bool { return in.skips(o.Key.Namespace) })
	if err == nil || apierrors.IsForbidden(err) && !slices.ContainsFunc(autoscalers, hasPausedScaledObject) {
		return all, nil
	}
	return all, fmt.Errorf("list ScaledObjects: %w", err)
}

func hasPausedScaledObject(a *autoscaler.Object) bool {
	adopted := status.FindCondition(&a.Status, v1alpha1.Adopted)
	return adopted != nil && adopted.Reason == status.ReasonScaledObjectPaused
}

// resumeAll resumes those of the ScaledObjects that Bellows has paused, and gives KEDA time to take the sleeping
// workloads on. It continues after a failure.
func (c *Client) resumeAll(
	ctx context.Context, scaledObjects []*scaledobject.Object, found *inventory, report Report,
) error {
	var (
		errs     []error
		sleeping []autoscaler.Key
	)
	for _, o := range scaledObjects {
		if o.Recorded || o.HandoverUnfinished {
			errs = append(errs, c.Resume(ctx, o.Key, report))
		}
		if found.showsAsleep(o.Target) {
			sleeping = append(sleeping, o.Key)
		}
	}
	c.AwaitKEDA(ctx, sleeping...)
	return errors.Join(errs...)
}

// AwaitKEDA waits a short time for KEDA to be in charge of some ScaledObjects again, so that Wake can leave their
// workloads asleep.
func (c *Client) AwaitKEDA(ctx context.Context, scaledObjects ...autoscaler.Key) {
	_ = wait.PollUntilContextTimeout(ctx, client.PollPeriod(1), resumeTimeout, true,
		func(ctx context.Context) (bool, error) {
			for len(scaledObjects) > 0 {
				o, err := scaledobject.Get(ctx, c.cluster, scaledObjects[0].Namespace, scaledObjects[0].Name)
				inCharge := false
				if err == nil && o != nil {
					inCharge, err = c.kedaIsInCharge(ctx, o)
				}
				if err != nil || o != nil && !inCharge {
					return apierrors.IsForbidden(err), nil
				}
				scaledObjects = scaledObjects[1:]
			}
			return true, nil
		})
}

// kedaIsInCharge reports whether KEDA has resumed, or would have but for a person's pause.
func (c *Client) kedaIsInCharge(ctx context.Context, o *scaledobject.Object) (bool, error) {
	if o.PausedByOthers || o.PausedByBellows || o.HPAName == "" {
		return o.PausedByOthers, nil
	}
	hpa, err := c.autoscalers.GetHPA(ctx, o.Key.Namespace, o.HPAName)
	return hpa != nil, err
}

// kedaWakes reports whether a sleeping workload is KEDA's again. To wake it then would make Bellows a second writer.
func (c *Client) kedaWakes(ctx context.Context, record *sleep.Record) (bool, error) {
	key, replaced := record.ScaledObjectKey()
	if !replaced {
		return false, nil
	}
	o, err := scaledobject.Get(ctx, c.cluster, key.Namespace, key.Name)
	if err != nil && !apierrors.IsForbidden(err) {
		return false, fmt.Errorf("read scaledobject %s/%s: %w", key.Namespace, key.Name, err)
	}
	if o == nil || o.Target != record.Target() {
		return false, nil
	}
	return c.kedaIsInCharge(ctx, o)
}

// annotateScaledObject is patchHPA for the annotations of a ScaledObject. It gives up their ownership for the same
// reason: a manifest may set KEDA's annotation to false.
func (c *Client) annotateScaledObject(
	ctx context.Context, key autoscaler.Key, changesFor func(*unstructured.Unstructured) scaledobject.Changes,
) (changed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	api := c.cluster.Dynamic.Resource(scaledobject.Resource).Namespace(key.Namespace)
	// KEDA answers each change with several writes of the status, so conflicts are common.
	backOff := wait.Backoff{Steps: 8, Duration: 10 * time.Millisecond, Factor: 1.6, Jitter: 0.1}
	err = retry.RetryOnConflict(backOff, func() error {
		u, err := api.Get(ctx, key.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if changes := changesFor(u); changes != nil && !changed {
			u, err = patchMetadata(ctx, api, u, metadataPatch{Annotations: changes})
			if err != nil {
				return err
			}
			changed = true
		}
		if entries := u.GetManagedFields(); autoscaler.HasHandoverEntry(entries) {
			_, err = patchMetadata(ctx, api, u, metadataPatch{ManagedFields: withoutHandoverEntry(entries)})
		}
		return err
	})
	return changed, err
}

// patchMetadata fails with a conflict if the object has changed since it was read.
func patchMetadata(
	ctx context.Context, api dynamic.ResourceInterface, u *unstructured.Unstructured, patch metadataPatch,
) (*unstructured.Unstructured, error) {
	patch.ResourceVersion = u.GetResourceVersion()
	body, err := json.Marshal(map[string]metadataPatch{"metadata": patch})
	if err != nil {
		return nil, err
	}
	options := metav1.PatchOptions{FieldManager: autoscaler.HandoverFieldManager}
	return api.Patch(ctx, u.GetName(), types.MergePatchType, body, options)
}
