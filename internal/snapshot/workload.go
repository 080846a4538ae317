package snapshot

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// Workload is a Deployment, StatefulSet, ReplicaSet or ReplicationController.
type Workload struct {
	Scale *workload.Scale
	// Labels are the workload's own. Like Template, they are nil for a ReplicaSet that has a controller.
	Labels map[string]string
	// Template is nil for a ReplicaSet that has a controller, such as a Deployment.
	Template *corev1.PodTemplateSpec
	// ReplicasManager is the zero value unless an applied manifest sets spec.replicas.
	ReplicasManager ReplicasManager
	// Owner is the workload's controller, such as Deployment/web, if it has one.
	Owner string
	// ReplicaFailure is the message of a Deployment's condition of that name, while it is true.
	ReplicaFailure string
}

// ReplicasManager is what sets a workload's spec.replicas each time it applies a manifest.
type ReplicasManager struct {
	Name string
	// ServerSide tells server-side apply from kubectl's client-side apply.
	ServerSide bool
}

func (s *Snapshot) addWorkload(obj kube.Object) {
	kind, scale := workload.ScaleOf(obj)
	w := &Workload{Scale: scale, ReplicasManager: replicasManagerOf(obj)}
	if owner := metav1.GetControllerOfNoCopy(obj); owner != nil {
		w.Owner = owner.Kind + "/" + owner.Name
	}
	switch o := obj.(type) {
	case *appsv1.Deployment:
		w.Template = &o.Spec.Template
		for _, c := range o.Status.Conditions {
			if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
				w.ReplicaFailure = c.Message
			}
		}
	case *appsv1.ReplicaSet:
		if w.Owner == "" {
			w.Template = &o.Spec.Template
		}
	case *appsv1.StatefulSet:
		w.Template = &o.Spec.Template
	case *corev1.ReplicationController:
		w.Template = o.Spec.Template
	}
	if w.Template != nil {
		w.Labels = obj.GetLabels()
	}
	s.Workloads[workload.Target{Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}] = w
}

// Template returns the pod template of a built-in workload or of a Rollout, or nil.
func (s *Snapshot) Template(target workload.Target) *corev1.PodTemplateSpec {
	rollout := s.Rollouts[types.NamespacedName{Namespace: target.Namespace, Name: target.Name}]
	if target.Kind == Rollout && rollout != nil {
		if rollout.Spec.WorkloadRef.Name == "" {
			return rollout.Spec.Template
		}
		target.Kind = workload.Deployment
		target.Name = rollout.Spec.WorkloadRef.Name
	}
	if w := s.Workloads[target]; w != nil {
		return w.Template
	}
	return nil
}

// HasOtherWorkload reports whether a selector matches the pods of a running workload beside the target.
func (s *Snapshot) HasOtherWorkload(target workload.Target, selector labels.Selector) bool {
	own := s.Template(target)
	for other, w := range s.Workloads {
		isRunning := w.Template != nil && w.Scale.Replicas > 0
		if other.Namespace == target.Namespace && isRunning && w.Template != own &&
			selector.Matches(labels.Set(w.Template.Labels)) {
			return true
		}
	}
	return false
}

func (s *Snapshot) addPod(pod *corev1.Pod) {
	s.Pods.Replace(pod.Namespace, nil, workload.TrimPod(pod))
	if pod.Status.Phase != corev1.PodPending {
		return
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			s.Unschedulable[nameOf(pod)] = c.Message
		}
	}
}

func (s *Snapshot) anyWorkloadAtZero() bool {
	for _, w := range s.Workloads {
		// A Deployment's old ReplicaSets are at zero too, but they have no Template here.
		if w.Scale.Replicas == 0 && w.Template != nil {
			return true
		}
	}
	return false
}

func replicasManagerOf(obj metav1.Object) ReplicasManager {
	for _, entry := range obj.GetManagedFields() {
		if appliesReplicas(&entry) {
			return ReplicasManager{Name: entry.Manager, ServerSide: true}
		}
	}
	var lastApplied struct {
		Spec struct {
			Replicas *int32 `json:"replicas"`
		} `json:"spec"`
	}
	err := json.Unmarshal([]byte(obj.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &lastApplied)
	if err == nil && lastApplied.Spec.Replicas != nil {
		return ReplicasManager{Name: "kubectl apply"}
	}
	return ReplicasManager{}
}

// appliesReplicas reports whether an entry of managedFields is a server-side apply that owns spec.replicas.
func appliesReplicas(entry *metav1.ManagedFieldsEntry) bool {
	if entry.Operation != metav1.ManagedFieldsOperationApply || entry.Subresource != "" || entry.FieldsV1 == nil {
		return false
	}
	var owned struct {
		Spec struct {
			Replicas *struct{} `json:"f:replicas"`
		} `json:"f:spec"`
	}
	err := json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned)
	return err == nil && owned.Spec.Replicas != nil
}
