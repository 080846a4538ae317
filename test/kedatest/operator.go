// Package kedatest stands in for KEDA's operator, for Deployments with one trigger.
//
// It does what KEDA's documentation says. It makes an HPA for each ScaledObject, and itself scales between zero and
// one. Under a pause it does neither, and paused-replicas sets a count. Where the documentation is silent, it does what
// KEDA 2.20.2 was seen to do, and a comment says so.
package kedatest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/scaledobject"
	"github.com/bellows-autoscaler/bellows/internal/keda"
	"github.com/bellows-autoscaler/bellows/internal/kube"
)

// Operator looks after the ScaledObjects of one namespace. It is not safe for concurrent use.
type Operator struct {
	Cluster   *kube.Cluster
	Namespace string
	// Read returns the value of a ScaledObject's trigger. The HPA asks for a pod for each unit of the external metric
	// that has the ScaledObject's name, which the test must serve.
	Read func(name string) int

	lastActive map[types.UID]time.Time
	pinnedAt   map[types.UID]string
	changed    bool
}

// Sync makes one pass over the ScaledObjects, and reports whether it changed anything.
func (o *Operator) Sync(ctx context.Context) (changed bool, err error) {
	if o.lastActive == nil {
		o.lastActive = map[types.UID]time.Time{}
		o.pinnedAt = map[types.UID]string{}
	}
	o.changed = false
	all, err := kube.ListAll(ctx, o.Cluster.Dynamic.Resource(scaledobject.Resource).Namespace(o.Namespace),
		func(u *unstructured.Unstructured) *unstructured.Unstructured { return u })
	for _, u := range all {
		object := &keda.ScaledObject{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, object); err != nil {
			return o.changed, err
		}
		_, isPinned := object.Annotations[keda.PausedReplicasAnnotation]
		if isPinned || object.Annotations[keda.PausedAnnotation] == "true" {
			err = errors.Join(err, o.pause(ctx, object))
		} else {
			err = errors.Join(err, o.run(ctx, object))
		}
	}
	return o.changed, err
}

// pause deletes the HPA, and says so in the condition Paused, as KEDA was seen to do. KEDA was also seen to write the
// count of paused-replicas only once.
func (o *Operator) pause(ctx context.Context, object *keda.ScaledObject) error {
	hpas := o.Cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(o.Namespace)
	if _, err := hpas.Get(ctx, object.HPAName(), metav1.GetOptions{}); err == nil {
		o.changed = true
		if err := hpas.Delete(ctx, object.HPAName(), metav1.DeleteOptions{}); err != nil {
			return err
		}
	}
	pinned := object.Annotations[keda.PausedReplicasAnnotation]
	if replicas, err := strconv.Atoi(pinned); err == nil && o.pinnedAt[object.UID] != pinned {
		if err := o.scale(ctx, object, replicas); err != nil {
			return err
		}
	}
	o.pinnedAt[object.UID] = pinned
	return o.setPaused(ctx, object, metav1.ConditionTrue)
}

// run keeps the HPA, and scales between zero and one. KEDA was seen to count the cooldown from the last activity before
// a pause, however long that lasted. Under paused-scale-in it was seen to set the condition Paused, and keep the HPA.
func (o *Operator) run(ctx context.Context, object *keda.ScaledObject) error {
	delete(o.pinnedAt, object.UID)
	isActive := o.Read(object.Name) > 0
	paused := metav1.ConditionFalse
	if object.Annotations[keda.PausedScaleInAnnotation] == "true" {
		paused = metav1.ConditionTrue
	}
	if err := errors.Join(o.createHPA(ctx, object), o.setPaused(ctx, object, paused)); err != nil {
		return err
	}
	deployments := o.Cluster.Client.AppsV1().Deployments(o.Namespace)
	deployment, err := deployments.Get(ctx, object.Spec.ScaleTargetRef.Name, metav1.GetOptions{})
	if err != nil {
		return kube.IgnoreNotFound(err)
	}
	if isActive {
		o.lastActive[object.UID] = time.Now()
	}
	cooldown := time.Duration(ptr.Deref(object.Spec.CooldownPeriod, 300)) * time.Second
	switch atZero := *deployment.Spec.Replicas == 0; {
	case atZero && isActive:
		return o.scale(ctx, object, 1)
	case !atZero && !isActive && paused == metav1.ConditionFalse && time.Since(o.lastActive[object.UID]) >= cooldown:
		return o.scale(ctx, object, 0)
	}
	return nil
}

// scale patches the Deployment, so that a test can tell its writes from Bellows's updates of the scale.
func (o *Operator) scale(ctx context.Context, object *keda.ScaledObject, replicas int) error {
	o.changed = true
	_, err := o.Cluster.Client.AppsV1().Deployments(o.Namespace).Patch(ctx, object.Spec.ScaleTargetRef.Name,
		types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas), metav1.PatchOptions{})
	return err
}

func (o *Operator) createHPA(ctx context.Context, object *keda.ScaledObject) error {
	hpas := o.Cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(o.Namespace)
	if _, err := hpas.Get(ctx, object.HPAName(), metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	o.changed = true
	_, err := hpas.Create(ctx, &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{
			Name:            object.HPAName(),
			Labels:          map[string]string{keda.NameLabel: object.Name},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(object, Kind.GroupVersionKind)},
		},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: object.Spec.ScaleTargetRef.Reference(),
			MaxReplicas:    ptr.Deref(object.Spec.MaxReplicaCount, 100),
			Behavior:       object.Spec.Advanced.HPA.Behavior,
			Metrics: []autoscalingv2.MetricSpec{{
				Type: autoscalingv2.ExternalMetricSourceType,
				External: &autoscalingv2.ExternalMetricSource{
					Metric: autoscalingv2.MetricIdentifier{Name: object.Name},
					Target: autoscalingv2.MetricTarget{
						Type:         autoscalingv2.AverageValueMetricType,
						AverageValue: resource.NewQuantity(1, resource.DecimalSI),
					},
				},
			}},
		},
	}, metav1.CreateOptions{})
	return err
}

// setPaused leaves hpaName in the status while there is no HPA, as KEDA was seen to do.
func (o *Operator) setPaused(ctx context.Context, object *keda.ScaledObject, paused metav1.ConditionStatus) error {
	if object.Condition("Paused").Status == paused {
		return nil
	}
	o.changed = true
	patch, err := json.Marshal(map[string]keda.Status{
		"status": {HPAName: object.HPAName(), Conditions: []keda.Condition{{Type: "Paused", Status: paused}}},
	})
	if err != nil {
		return err
	}
	_, err = o.Cluster.Dynamic.Resource(scaledobject.Resource).Namespace(o.Namespace).Patch(ctx, object.Name,
		types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
