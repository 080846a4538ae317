package handover

import (
	"context"
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/scaletozero/sleep"
	"github.com/bellows-autoscaler/bellows/internal/shard"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// scope is the part of a cluster that a release or the watchdog works on.
type scope struct {
	// namespace is empty for all namespaces.
	namespace string
	// An API server cannot select by shards, so each listing drops what skips rejects.
	shards []shard.Shard
}

func allShardsIn(namespace string) scope { return scope{namespace, []shard.Shard{shard.Whole}} }

// skips reports whether a namespace is in none of the scope's shards.
func (in scope) skips(namespace string) bool {
	return !slices.ContainsFunc(in.shards, func(s shard.Shard) bool { return s.Has(namespace) })
}

// inventory holds the objects that tell which workloads are asleep.
type inventory struct {
	autoscalers []*autoscaler.Object
	records     []*sleep.Record
}

// listInventory fails if either list does: without the Autoscalers every record would look orphaned, and without the
// records a hold could be missed. With an error, it returns the Autoscalers that it has listed so far.
func (c *Client) listInventory(ctx context.Context, in scope) (*inventory, error) {
	// A sleep is in the status before it has a record. In this order, no listed status is older than a listed record.
	records, err := c.listSleepRecords(ctx, in.namespace)
	if err != nil {
		return &inventory{}, err
	}
	autoscalers, err := c.autoscalers.List(ctx, in.namespace)
	if err != nil {
		err = fmt.Errorf("list Autoscalers: %w", err)
	}
	autoscalers = slices.DeleteFunc(autoscalers, func(a *autoscaler.Object) bool { return in.skips(a.Namespace) })
	records = slices.DeleteFunc(records, func(record *sleep.Record) bool { return in.skips(record.Namespace) })
	return &inventory{autoscalers: autoscalers, records: records}, err
}

// autoscalerNamedIn returns the Autoscaler that has the name given in a record, or nil.
func (inv *inventory) autoscalerNamedIn(record *sleep.Record) *autoscaler.Object {
	for _, a := range inv.autoscalers {
		if a.Namespace == record.Namespace && a.Name == record.Autoscaler {
			return a
		}
	}
	return nil
}

// showsAsleep reports whether a record or a status says that Bellows has a workload at zero.
func (inv *inventory) showsAsleep(target workload.Target) bool {
	return hasRecordOf(inv.records, target) || slices.ContainsFunc(inv.autoscalers, func(a *autoscaler.Object) bool {
		return a.Target() == target && status.Asleep(&a.Status)
	})
}

func hasRecordOf(records []*sleep.Record, target workload.Target) bool {
	return slices.ContainsFunc(records, func(record *sleep.Record) bool { return record.Target() == target })
}

// sleepingWorkloadsOf returns the workloads that an Autoscaler has scaled to zero, according to the records and to its
// status. A sleep that an older release began is only in the status. With an error, it still returns the records.
func (c *Client) sleepingWorkloadsOf(
	ctx context.Context, a *v1alpha1.Autoscaler, records []*sleep.Record,
) ([]*sleep.Record, error) {
	own := slices.DeleteFunc(slices.Clone(records), func(record *sleep.Record) bool {
		return record.Namespace != a.Namespace || record.AutoscalerUID != a.UID
	})
	if !status.Asleep(&a.Status) {
		return own, nil
	}
	ref := a.Spec.ScaleTargetRef
	if a.Spec.HPARef != nil {
		hpa, err := c.autoscalers.GetHPA(ctx, a.Namespace, a.Spec.HPARef.Name)
		if err != nil {
			return own, fmt.Errorf("read hpa %s/%s: %w", a.Namespace, a.Spec.HPARef.Name, err)
		}
		if hpa != nil {
			ref = hpa.Spec.ScaleTargetRef
		}
	}
	fromStatus := sleep.FromStatus(a, ref)
	if fromStatus != nil && !hasRecordOf(own, fromStatus.Target()) {
		own = append(own, fromStatus)
	}
	return own, nil
}
