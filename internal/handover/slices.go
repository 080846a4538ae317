package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/activation"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/objects"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// podPatience is how long a release lets the activator hold connections for pods
// that are starting. Helm gives a hook five minutes.
const podPatience = 2 * time.Minute

// WakeRoute wakes the workload behind a slice whose Autoscaler is gone.
func (c *Client) WakeRoute(ctx context.Context, namespace string, route *activation.Route, report Report) error {
	target, err := workload.TargetOf(namespace, route.Target)
	if err != nil || target.Name == "" {
		return nil //nolint:nilerr // A route that names no workload has none to wake.
	}
	return c.WakeWorkload(ctx, target, report)
}

// keepAwake stops a running controller from putting a workload back to sleep.
func (c *Client) keepAwake(ctx context.Context, a *objects.Autoscaler, report Report) (*objects.Autoscaler, error) {
	if _, released := a.Annotations[v1alpha1.ReleasedAnnotation]; released || a.Spec.Activation == nil {
		return a, nil
	}
	patched, err := c.autoscalers.Patch(ctx, a.Namespace, a.Name, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, v1alpha1.ReleasedAnnotation))
	if err != nil {
		return a, fmt.Errorf("keep autoscaler %s/%s awake: %w", a.Namespace, a.Name, err)
	}
	report("autoscaler", a.Namespace, a.Name, "stays awake until its annotation "+v1alpha1.ReleasedAnnotation+" is removed")
	return patched, nil
}

// ourSlices returns those of one Autoscaler, or of all. Where activation was never
// installed there is no right to list them, and there are none.
func (c *Client) ourSlices(ctx context.Context, namespace, autoscaler string) ([]*activation.Slice, error) {
	all, err := kube.ListAll(ctx, kube.Labelled(c.cluster.Client.DiscoveryV1().EndpointSlices(namespace), activation.OurSlices), activation.TrimSlice)
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return slices.DeleteFunc(all, func(s *activation.Slice) bool { return autoscaler != "" && s.Route.Autoscaler != autoscaler }), err
}

// departure is how far the removal of a slice has come.
type departure struct {
	// woken keeps a person's later pause from being overridden.
	woken bool
	// staffed is since when the Service has had pods.
	staffed time.Time
}

// clearSlices wakes the workloads of slices that have no Autoscaler, and removes
// those whose Service has had pods for the routing delay, or with force all. It
// returns how many are left, and is not safe for concurrent use.
func (c *Client) clearSlices(ctx context.Context, namespace, autoscaler string, known []*objects.Autoscaler, force bool, report Report) (left int, err error) {
	ours, err := c.ourSlices(ctx, namespace, autoscaler)
	failures, leaving := []error{err}, map[types.UID]departure{}
	for _, s := range ours {
		d := c.leaving[s.Object.UID]
		if !d.woken && !slices.ContainsFunc(known, func(a *objects.Autoscaler) bool {
			return a.Namespace == s.Service.Namespace && a.Name == s.Route.Autoscaler
		}) {
			err := c.WakeRoute(ctx, s.Service.Namespace, s.Route, report)
			failures, d.woken = append(failures, err), err == nil
		}
		removed, err := c.removeSlice(ctx, s, &d, force)
		if failures = append(failures, err); removed {
			report("service", s.Service.Namespace, s.Service.Name, "no longer leads to the activator over "+string(s.Family))
		} else {
			leaving[s.Object.UID] = d
		}
	}
	c.leaving = leaving
	return len(leaving), errors.Join(failures...)
}

func (c *Client) removeSlice(ctx context.Context, s *activation.Slice, d *departure, force bool) (removed bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	api := c.cluster.Client.DiscoveryV1().EndpointSlices(s.Service.Namespace)
	siblings, err := kube.ListAll(ctx, kube.Labelled(api, discoveryv1.LabelServiceName+"="+s.Service.Name), activation.TrimSlice)
	if err != nil {
		return false, err
	}
	if !(activation.Slices{s.Service: siblings}).HasPods(s.Service) {
		d.staffed = time.Time{}
	} else if d.staffed.IsZero() {
		d.staffed = time.Now()
	}
	if !force && (d.staffed.IsZero() || time.Since(d.staffed) < s.Route.RoutingDelay.Duration) {
		return false, nil
	}
	err = kube.IgnoreNotFound(api.Delete(ctx, s.Name, metav1.DeleteOptions{}))
	return err == nil, err
}

// withdrawActivator leaves no slice behind, but first gives the pods time to start.
func (c *Client) withdrawActivator(ctx context.Context, namespace, autoscaler string, known []*objects.Autoscaler, report Report) error {
	deadline := time.Now().Add(podPatience)
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		left, err := c.clearSlices(ctx, namespace, autoscaler, known, time.Now().After(deadline), report)
		return left == 0, err
	})
}

// ReleaseSleeper wakes the workload of an Autoscaler with activation for good.
func (c *Client) ReleaseSleeper(ctx context.Context, a *objects.Autoscaler, report Report) error {
	a, err := c.keepAwake(ctx, a, report)
	if err == nil {
		err = c.Wake(ctx, &a.Autoscaler, report)
	}
	if err != nil {
		return err
	}
	return c.withdrawActivator(ctx, a.Namespace, a.Name, []*objects.Autoscaler{a}, report)
}
