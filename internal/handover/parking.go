package handover

import (
	"context"
	"errors"
	"fmt"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/kube"
)

// Park disables an HPA's scaling and records its earlier settings. One patch does both, so an HPA is never disabled
// without that record.
func (c *Client) Park(ctx context.Context, namespace, name string) error {
	_, err := c.patchHPA(ctx, namespace, name, parkingPatch)
	return err
}

// Finish removes Bellows from an HPA's managedFields, where an interrupted Park or Unpark has left it.
func (c *Client) Finish(ctx context.Context, namespace, name string) error {
	_, err := c.patchHPA(ctx, namespace, name, func(*autoscaler.HPA) *hpaPatch { return nil })
	return kube.IgnoreNotFound(err)
}

// Unpark restores the spec of a parked HPA. It is not an error if the HPA is missing or not parked.
func (c *Client) Unpark(ctx context.Context, namespace, name string, report Report) error {
	changed, err := c.patchHPA(ctx, namespace, name, unparkingPatch)
	if changed {
		report("hpa", namespace, name, "given back to the stock controller")
	}
	if kube.IgnoreNotFound(err) != nil {
		return fmt.Errorf("unpark hpa %s/%s: %w", namespace, name, err)
	}
	return nil
}

// unparkAll unparks the HPAs in a scope. It continues after a failure.
func (c *Client) unparkAll(ctx context.Context, in scope, report Report) error {
	nameIfParked := func(hpa *autoscaler.HPA) *types.NamespacedName {
		parked := autoscaler.HasParkingAnnotation(&hpa.ObjectMeta) || autoscaler.HandoverUnfinished(hpa)
		if parked && !in.skips(hpa.Namespace) {
			return &types.NamespacedName{Namespace: hpa.Namespace, Name: hpa.Name}
		}
		return nil
	}
	var errs []error
	hpas := c.cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(in.namespace)
	parked, err := kube.ListAll(ctx, hpas, nameIfParked)
	if err != nil {
		// The HPAs on the pages before the failure can still be given back.
		errs = append(errs, fmt.Errorf("list HPAs: %w", err))
	}
	for _, hpa := range parked {
		errs = append(errs, c.Unpark(ctx, hpa.Namespace, hpa.Name, report))
	}
	return errors.Join(errs...)
}

func parkingPatch(hpa *autoscaler.HPA) *hpaPatch {
	if autoscaler.Parked(hpa) {
		return nil
	}
	disabled := rulesPatch{SelectPolicy: autoscalingv2.DisabledPolicySelect}
	return newHPAPatch(&behaviorPatch{ScaleUp: disabled, ScaleDown: disabled}, new(autoscaler.ParkingAnnotation(hpa)))
}

func unparkingPatch(hpa *autoscaler.HPA) *hpaPatch {
	if !autoscaler.HasParkingAnnotation(&hpa.ObjectMeta) {
		return nil
	}
	behavior := autoscaler.UnparkedSpec(hpa).Behavior
	if behavior == nil {
		return newHPAPatch(nil, nil)
	}
	return newHPAPatch(&behaviorPatch{
		ScaleUp:   rulesPatch{SelectPolicy: autoscaler.SelectPolicy(behavior.ScaleUp)},
		ScaleDown: rulesPatch{SelectPolicy: autoscaler.SelectPolicy(behavior.ScaleDown)},
	}, nil)
}
