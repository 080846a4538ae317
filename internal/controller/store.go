package controller

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/handover"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/observe"
	"github.com/bellows-autoscaler/bellows/internal/scaletozero/sleep"
	"github.com/bellows-autoscaler/bellows/internal/shard"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// autoscalerStore holds the HPAs and the Autoscalers, and hides which API serves each.
type autoscalerStore struct {
	observe.Index
	cluster     *kube.Cluster
	client      *client.Client
	hpaStrategy v1alpha1.Strategy
	hpas        *kube.Informer[autoscaler.Object]
	autoscalers *kube.Informer[autoscaler.Object]
}

// newAutoscalerStore calls changed for each change, after the index has been updated.
func newAutoscalerStore(
	cluster *kube.Cluster, options *Options, changed func(before, after *autoscaler.Object),
) *autoscalerStore {
	s := &autoscalerStore{cluster: cluster, client: client.New(cluster), hpaStrategy: options.HPAStrategy}
	hpas := cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(options.Namespace)
	s.hpas = kube.NewInformer("horizontalpodautoscalers", hpas, &autoscaler.HPA{}, s.fromHPA)
	autoscalers := s.client.Raw(options.Namespace)
	s.autoscalers = kube.NewInformer("autoscalers", autoscalers, &unstructured.Unstructured{}, autoscaler.Decode)

	onChange := func(_ string, before, after *autoscaler.Object) {
		s.Update(before, after)
		changed(before, after)
	}
	s.hpas.OnChange = onChange
	s.autoscalers.OnChange = onChange
	return s
}

func (s *autoscalerStore) fromHPA(hpa *autoscaler.HPA) *autoscaler.Object {
	return autoscaler.FromHPA(hpa, s.hpaStrategy)
}

// Get returns the cached object, or nil.
func (s *autoscalerStore) Get(key autoscaler.Key) *autoscaler.Object {
	if key.IsHPA() {
		return s.hpas.Get(key.Namespace, key.Name)
	}
	return s.autoscalers.Get(key.Namespace, key.Name)
}

// followedHPA returns the cached HPA that an object's hpaRef names, or nil.
func (s *autoscalerStore) followedHPA(o *autoscaler.Object) *autoscaler.Object {
	if key, follows := o.FollowedKey(); follows {
		return s.Get(key)
	}
	return nil
}

func (s *autoscalerStore) all() []*autoscaler.Object {
	return append(s.hpas.All(), s.autoscalers.All()...)
}

// Fetch reads an object from the API server.
func (s *autoscalerStore) Fetch(ctx context.Context, key autoscaler.Key) (*autoscaler.Object, error) {
	if !key.IsHPA() {
		return s.client.Get(ctx, key.Namespace, key.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	hpas := s.cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(key.Namespace)
	hpa, err := hpas.Get(ctx, key.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return s.fromHPA(hpa), nil
}

// updateStatus fails with a conflict unless the object is still at the given version.
func (s *autoscalerStore) updateStatus(
	ctx context.Context, o *autoscaler.Object, next *status.Status,
) (*autoscaler.Object, error) {
	if !o.IsHPA() {
		return s.client.UpdateStatus(ctx, &o.ObjectMeta, next)
	}
	hpa := &autoscaler.HPA{
		ObjectMeta: o.ObjectMeta,
		Spec:       autoscaler.HPASpec(&o.Spec),
		Status:     next.HorizontalPodAutoscalerStatus,
	}
	hpas := s.cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(o.Namespace)
	// Encoding a Quantity as protobuf stores its text in it, while the next evaluation may be reading it.
	hpa, err := hpas.UpdateStatus(ctx, hpa.DeepCopy(), metav1.UpdateOptions{FieldManager: kube.FieldManager})
	if err != nil {
		return nil, err
	}
	return s.fromHPA(hpa), nil
}

// sleepRecordStore holds the records of sleeping workloads. If the options name no
// namespace for them, it is always empty and saves nothing.
type sleepRecordStore struct {
	namespace string
	informer  *kube.Informer[sleep.Record]
	handover  *handover.Client
}

func newSleepRecordStore(
	cluster *kube.Cluster, options *Options, s shard.Shard, client *handover.Client,
) *sleepRecordStore {
	// The records of all shards are in one namespace, so the cluster's client cannot tell them apart.
	decodeOwn := func(lease *coordinationv1.Lease) *sleep.Record {
		if record := sleep.Decode(lease); record != nil && s.Has(record.Namespace) {
			return record
		}
		return nil
	}
	leases := sleep.Leases(cluster, options.SleepRecordsIn, options.Namespace)
	return &sleepRecordStore{
		namespace: options.SleepRecordsIn,
		informer:  kube.NewInformer("leases", leases, &coordinationv1.Lease{}, decodeOwn),
		handover:  client,
	}
}

func (s *sleepRecordStore) enabled() bool { return s.namespace != "" }

// Get returns the cached record of a workload, or nil.
func (s *sleepRecordStore) Get(target workload.Target) *sleep.Record {
	if !s.enabled() {
		return nil
	}
	return s.informer.Get(s.namespace, sleep.LeaseName(target))
}

// All returns every cached record.
func (s *sleepRecordStore) All() []*sleep.Record { return s.informer.All() }

// Save stores a record in place of any earlier one of the same workload.
func (s *sleepRecordStore) Save(ctx context.Context, record *sleep.Record) error {
	if !s.enabled() {
		return nil
	}
	return s.handover.SaveSleepRecord(ctx, record)
}

// Delete removes a record, unless a later sleep has replaced it.
func (s *sleepRecordStore) Delete(ctx context.Context, record *sleep.Record) error {
	return s.handover.DeleteSleepRecord(ctx, record)
}
