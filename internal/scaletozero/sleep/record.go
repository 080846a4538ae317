// Package sleep defines the record of a workload that an Autoscaler has scaled to zero.
//
// An Autoscaler's status says that it took its workload to zero, but the status is
// deleted with the object and rewritten when its target changes. So each sleep is
// also recorded in a Lease in Bellows's own namespace, out of any tenant's reach.
// The record is written before the zero, and deleted only after the workload is up.
package sleep

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/scaletozero/routing"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

const (
	// namespaceLabel holds the workload's namespace.
	namespaceLabel   = v1alpha1.GroupName + "/sleeper-in"
	recordAnnotation = v1alpha1.GroupName + "/sleeper"
	recordVersion    = 1
)

// Record is a workload that an Autoscaler has scaled to zero.
type Record struct {
	Version   int    `json:"version"`
	Namespace string `json:"namespace"`
	// Group, Kind and Name are the workload's.
	Group string `json:"group,omitempty"`
	Kind  string `json:"kind"`
	Name  string `json:"name"`

	Autoscaler    string    `json:"autoscaler"`
	AutoscalerUID types.UID `json:"autoscalerUID"`
	// Hold is the Autoscaler's, which is still obeyed when that has been deleted.
	Hold *decide.Hold `json:"hold,omitempty"`
	// ScaledObject names the one that the Autoscaler replaces, if any. Once resumed, it can wake the workload.
	ScaledObject string `json:"scaledObject,omitempty"`

	// ResourceVersion is that of the Lease that the record was read from, if any.
	ResourceVersion string `json:"-"`
}

// NewRecord describes an Autoscaler's sleeping workload.
func NewRecord(a *v1alpha1.Autoscaler, target workload.Target) *Record {
	// A hold that cannot be parsed is ignored here, as it is by the controller.
	hold, _ := autoscaler.HoldOf(a.Annotations)
	record := &Record{
		Version:   recordVersion,
		Namespace: target.Namespace, Group: target.Kind.Group, Kind: target.Kind.Kind, Name: target.Name,
		Autoscaler: a.Name, AutoscalerUID: a.UID, Hold: hold,
	}
	if ref := a.Spec.ScaledObjectRef; ref != nil {
		record.ScaledObject = ref.Name
	}
	return record
}

// FromStatus returns the workload whose sleep an Autoscaler's status is about,
// or nil if that cannot be told. ref is what the Autoscaler targets now, if anything.
func FromStatus(a *v1alpha1.Autoscaler, ref autoscalingv2.CrossVersionObjectReference) *Record {
	target, err := workload.TargetOf(a.Namespace, ref)
	if was := a.Status.Reference; err == nil && target.Name != "" && (was == "" || was == target.String()) {
		return NewRecord(a, target)
	}
	// The status names no API group, so only a built-in kind can be found from it.
	kind, name, _ := strings.Cut(a.Status.Reference, "/")
	for _, group := range []string{workload.Deployment.Group, workload.ReplicationController.Group} {
		if kind := (schema.GroupKind{Group: group, Kind: kind}); workload.BuiltIn(kind) {
			return NewRecord(a, workload.Target{Kind: kind, Namespace: a.Namespace, Name: name})
		}
	}
	return nil
}

// Target names the workload.
func (r *Record) Target() workload.Target {
	return workload.Target{Kind: schema.GroupKind{Group: r.Group, Kind: r.Kind}, Namespace: r.Namespace, Name: r.Name}
}

// ScaledObjectKey returns the key of the ScaledObject, if the record names one.
func (r *Record) ScaledObjectKey() (autoscaler.Key, bool) {
	key := autoscaler.Key{Kind: autoscaler.KindScaledObject, Namespace: r.Namespace, Name: r.ScaledObject}
	return key, r.ScaledObject != ""
}

// Equal reports whether two records have the same content. other may be nil.
func (r *Record) Equal(other *Record) bool {
	return other != nil && r.encode() == other.encode()
}

func (r *Record) encode() string {
	encoded, _ := json.Marshal(r) // It has nothing that could fail.
	return string(encoded)
}

// Decode returns nil for a Lease that holds no record of a known version.
func Decode(lease *coordinationv1.Lease) *Record {
	r := &Record{ResourceVersion: lease.ResourceVersion}
	err := json.Unmarshal([]byte(lease.Annotations[recordAnnotation]), r)
	if err != nil || r.Version != recordVersion || lease.Name != LeaseName(r.Target()) {
		return nil
	}
	return r
}

// LeaseName is the name of a workload's Lease.
func LeaseName(target workload.Target) string {
	digest := sha256.Sum256([]byte(target.Namespace + "/" + target.Kind.String() + "/" + target.Name))
	return fmt.Sprintf("bellows-sleeper-%x", digest[:12])
}

// Permissions lists some rights to the records in Bellows's namespace.
func Permissions(leaseNamespace string, verbs ...string) []kube.Permission {
	return []kube.Permission{{
		Verbs:     verbs,
		Group:     coordinationv1.GroupName,
		Resource:  "leases",
		Namespace: leaseNamespace,
	}}
}

// FromRoute returns the workload that an EndpointSlice's route names, or nil.
func FromRoute(namespace string, route *routing.Route) *Record {
	target, err := workload.TargetOf(namespace, route.Target)
	if err != nil || target.Name == "" {
		return nil
	}
	return NewRecord(&v1alpha1.Autoscaler{ObjectMeta: metav1.ObjectMeta{Name: route.Autoscaler}}, target)
}

// Lease returns the Lease that stores the record.
func (r *Record) Lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{
		Name:        LeaseName(r.Target()),
		Labels:      map[string]string{namespaceLabel: r.Namespace},
		Annotations: map[string]string{recordAnnotation: r.encode()},
	}}
}

// Leases returns a client for the records, kept in leaseNamespace, of the workloads in
// workloadNamespace. Either may be empty for all namespaces.
func Leases(cluster *kube.Cluster, leaseNamespace, workloadNamespace string) kube.Client[*coordinationv1.LeaseList] {
	selector := namespaceLabel
	if workloadNamespace != "" {
		selector += "=" + workloadNamespace
	}
	return kube.WithLabelSelector(cluster.Client.CoordinationV1().Leases(leaseNamespace), selector)
}
