package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
)

// AutoscalerFor returns the Autoscaler that adopts an HPA.
func AutoscalerFor(hpa *autoscaler.HPA, strategy v1alpha1.Strategy) *v1alpha1.Autoscaler {
	return &v1alpha1.Autoscaler{
		TypeMeta:   autoscaler.TypeMeta(),
		ObjectMeta: metav1.ObjectMeta{Namespace: hpa.Namespace, Name: hpa.Name},
		Spec:       v1alpha1.AutoscalerSpec{HPARef: &v1alpha1.HPAReference{Name: hpa.Name}, Strategy: strategy},
	}
}

// PlanAdoption returns an Autoscaler for each HPA that can be adopted, and the reason for each that cannot. If one of
// the existing Autoscalers already follows an HPA, it is returned instead of a new one, and has a UID.
func PlanAdoption(
	hpas []*autoscaler.HPA, existing []*autoscaler.Object, strategy v1alpha1.Strategy,
) (planned []*v1alpha1.Autoscaler, refused []error) {
	byNamespace := map[string][]*autoscaler.Object{}
	for _, a := range existing {
		byNamespace[a.Namespace] = append(byNamespace[a.Namespace], a)
	}
	for _, hpa := range hpas {
		if a, err := followerFor(hpa, strategy, byNamespace[hpa.Namespace]); err != nil {
			refused = append(refused, err)
		} else {
			planned = append(planned, a)
		}
	}
	return planned, refused
}

func followerFor(
	hpa *autoscaler.HPA, strategy v1alpha1.Strategy, inNamespace []*autoscaler.Object,
) (*v1alpha1.Autoscaler, error) {
	if owner := autoscaler.OwnedBy(&hpa.ObjectMeta); owner != "" {
		cure := "replace that with an Autoscaler instead"
		if key, byKEDA := autoscaler.FromHPA(hpa, strategy).OwningScaledObject(); byKEDA {
			cure = "run `bellows adopt " + key.Ref() + " -n " + key.Namespace + "` instead"
		}
		return nil, fmt.Errorf("hpa/%s in %s belongs to %s, which would undo the takeover: %s",
			hpa.Name, hpa.Namespace, owner, cure)
	}
	var follower *autoscaler.Object
	for _, a := range inNamespace {
		if a.Follows(hpa.Name) && (follower == nil || !a.Spec.DryRun) {
			follower = a
		}
	}
	switch {
	case follower != nil:
		return &follower.Autoscaler, nil
	case slices.ContainsFunc(inNamespace, func(a *autoscaler.Object) bool { return a.Name == hpa.Name }):
		return nil, fmt.Errorf("autoscaler/%s in %s exists and does not follow hpa/%[1]s: delete it, "+
			"or write an Autoscaler with hpaRef under another name", hpa.Name, hpa.Namespace)
	}
	return AutoscalerFor(hpa, strategy), nil
}

// Adopt stores the Autoscalers of a plan, and returns them as they were stored. It continues after a failure.
func (c *Client) Adopt(
	ctx context.Context, planned []*v1alpha1.Autoscaler,
) (stored []*v1alpha1.Autoscaler, failures []error) {
	installed, err := client.Installed(ctx, c.cluster)
	if err == nil && !installed {
		err = errors.New("the Autoscaler kind is not installed: install the chart with adoption.enabled=true")
	}
	if err != nil {
		return nil, []error{err}
	}
	for _, a := range planned {
		if current, err := c.startAutoscaler(ctx, a); err != nil {
			failures = append(failures, fmt.Errorf("write autoscaler %s/%s: %w", a.Namespace, a.Name, err))
		} else {
			stored = append(stored, &current.Autoscaler)
		}
	}
	return stored, failures
}

// startAutoscaler creates a new Autoscaler, or ends the dry run of an existing one.
func (c *Client) startAutoscaler(ctx context.Context, a *v1alpha1.Autoscaler) (*autoscaler.Object, error) {
	switch {
	case a.Spec.ScaledObjectRef != nil:
		return c.storeReplacement(ctx, a)
	case a.UID == "":
		return c.autoscalers.Create(ctx, a)
	case a.Spec.DryRun:
		return c.endDryRun(ctx, a)
	}
	return &autoscaler.Object{Autoscaler: *a}, nil
}

func (c *Client) endDryRun(ctx context.Context, a *v1alpha1.Autoscaler) (*autoscaler.Object, error) {
	return c.autoscalers.Patch(ctx, a.Namespace, a.Name, []byte(`{"spec":{"dryRun":null}}`))
}

// AdoptedKey returns the key of the HPA or the ScaledObject that a planned Autoscaler takes over.
func AdoptedKey(a *v1alpha1.Autoscaler) autoscaler.Key {
	o := &autoscaler.Object{Autoscaler: *a}
	if key, replaces := o.ReplacedKey(); replaces {
		return key
	}
	key, _ := o.FollowedKey()
	return key
}
