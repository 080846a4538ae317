package handover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/scaletozero/routing"
	"github.com/bellows-autoscaler/bellows/internal/scaletozero/sleep"
	"github.com/bellows-autoscaler/bellows/internal/shard"
)

// podStartTimeout is how long a release leaves the activator in a Service whose pods are not ready. It must stay below
// the five minutes that Helm gives an uninstall hook.
const podStartTimeout = 2 * time.Minute

// sliceRemover takes the activator out of Services by deleting the EndpointSlices that route to it. That takes several
// passes, since the activator holds a Service's connections until its pods are ready. It is not safe for concurrent
// use.
type sliceRemover struct {
	client *Client
	// autoscalerName selects the slices of one Autoscaler, unless it is empty.
	autoscalerName string
	// pending holds the slices that the last pass left in place.
	pending map[types.UID]removalProgress
}

type removalProgress struct {
	namespace string
	// woken keeps a workload from being woken twice, which could override a person's pause.
	woken bool
	// endpointsReadySince is zero while the Service has no ready pod.
	endpointsReadySince time.Time
}

func (c *Client) newSliceRemover(autoscalerName string) *sliceRemover {
	return &sliceRemover{client: c, autoscalerName: autoscalerName}
}

// forget drops the progress that was made in a shard.
func (r *sliceRemover) forget(s shard.Shard) {
	maps.DeleteFunc(r.pending, func(_ types.UID, progress removalProgress) bool { return s.Has(progress.namespace) })
}

// removeAll makes passes until no slice is left. After podStartTimeout it no longer waits for pods.
func (r *sliceRemover) removeAll(ctx context.Context, in scope, found *inventory, report Report) error {
	deadline := time.Now().Add(podStartTimeout)
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		force := time.Now().After(deadline)
		return r.pass(ctx, in, found, force, report)
	})
}

// pass wakes the workloads of orphaned slices, and deletes each slice whose Service has had a ready pod for the routing
// delay. With force, it deletes every slice. finished reports whether none is left.
func (r *sliceRemover) pass(
	ctx context.Context, in scope, found *inventory, force bool, report Report,
) (finished bool, err error) {
	managed, err := r.listSlices(ctx, in, found)
	if err != nil {
		return false, err
	}
	var errs []error
	pending := map[types.UID]removalProgress{}
	for _, slice := range managed {
		progress := r.pending[slice.Object.UID]
		progress.namespace = slice.Service.Namespace
		if !progress.woken {
			err := r.wakeIfOrphaned(ctx, slice, found, report)
			errs = append(errs, err)
			progress.woken = err == nil
		}
		deleted, err := r.deleteIfDue(ctx, slice, &progress, force)
		errs = append(errs, err)
		if deleted {
			report("service", slice.Service.Namespace, slice.Service.Name,
				"no longer routes "+string(slice.Family)+" traffic to the activator")
		} else {
			pending[slice.Object.UID] = progress
		}
	}
	r.pending = pending
	return len(pending) == 0, errors.Join(errs...)
}

func (r *sliceRemover) listSlices(ctx context.Context, in scope, found *inventory) ([]*routing.Slice, error) {
	api := r.client.cluster.Client.DiscoveryV1().EndpointSlices(in.namespace)
	managed, err := kube.ListAll(ctx, kube.WithLabelSelector(api, routing.ManagedSliceSelector), routing.TrimSlice)
	if apierrors.IsForbidden(err) && len(r.pending) == 0 && !slices.ContainsFunc(found.autoscalers, usesActivator) {
		// An installation without activation has no permission to list EndpointSlices, and has created none.
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("list the activator's EndpointSlices: %w", err)
	}
	return slices.DeleteFunc(managed, func(slice *routing.Slice) bool {
		ofAnother := r.autoscalerName != "" && slice.Route.Autoscaler != r.autoscalerName
		return ofAnother || in.skips(slice.Service.Namespace)
	}), nil
}

func usesActivator(a *autoscaler.Object) bool {
	able := status.FindCondition(&a.Status, v1alpha1.AbleToSleep)
	return able != nil && able.Status == corev1.ConditionTrue
}

// wakeIfOrphaned wakes the workload of a slice that has neither an Autoscaler nor a record. Other workloads are woken
// from one of those, because only they tell of a hold.
func (r *sliceRemover) wakeIfOrphaned(
	ctx context.Context, slice *routing.Slice, found *inventory, report Report,
) error {
	record := sleep.FromRoute(slice.Service.Namespace, slice.Route)
	if record == nil || found.autoscalerNamedIn(record) != nil || hasRecordOf(found.records, record.Target()) {
		return nil
	}
	_, err := r.client.Wake(ctx, record, nil, report)
	return err
}

// deleteIfDue notes in progress whether the slice's Service has a ready pod, and deletes the slice if it is time to.
func (r *sliceRemover) deleteIfDue(
	ctx context.Context, slice *routing.Slice, progress *removalProgress, force bool,
) (deleted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	service := slice.Service
	api := r.client.cluster.Client.DiscoveryV1().EndpointSlices(service.Namespace)
	selector := discoveryv1.LabelServiceName + "=" + service.Name
	ofService, err := kube.ListAll(ctx, kube.WithLabelSelector(api, selector), routing.TrimSlice)
	if err != nil {
		return false, fmt.Errorf("list the EndpointSlices of Service %s: %w", service, err)
	}
	ready := routing.Slices{service: ofService}.HasReadyPods(service)
	if !ready {
		progress.endpointsReadySince = time.Time{}
	} else if progress.endpointsReadySince.IsZero() {
		progress.endpointsReadySince = time.Now()
	}
	due := ready && time.Since(progress.endpointsReadySince) >= slice.Route.RoutingDelay.Duration
	if !due && !force {
		return false, nil
	}
	if err := kube.IgnoreNotFound(api.Delete(ctx, slice.Name, metav1.DeleteOptions{})); err != nil {
		return false, fmt.Errorf("delete EndpointSlice %s/%s: %w", service.Namespace, slice.Name, err)
	}
	return true, nil
}
