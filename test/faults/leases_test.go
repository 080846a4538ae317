package faults

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/shard"
)

// mainLease is the name that the chart gives it.
const mainLease = "bellows"

// renewal is an accepted write by a controller to the main Lease or to a shard's.
type renewal struct {
	request
	holder, version string
	// roster lists the replicas that hold the main Lease together.
	roster string
	// shards is the number that the holder of the main Lease stands for.
	shards int
}

// change is an accepted write by a controller to a tenant's workload, HPA or Autoscaler.
type change struct {
	request
	resource, namespace string
}

// checkOneWriter judges each write since the last call by the Leases as the API server had them.
func (w *world) checkOneWriter() {
	for _, c := range w.audit.changes[w.checkedChanges:] {
		// The request may have been on its way while its sender moved on to another number of shards.
		problem := w.audit.missingLease(c, c.received)
		if problem != "" && w.audit.missingLease(c, c.received.Add(-time.Second)) != "" {
			w.Errorf("%s the guarantee of one writer: a replica wrote to %s in %s, but %s",
				clock(c.received), c.resource, c.namespace, problem)
		}
	}
	w.checkedChanges = len(w.audit.changes)
}

// missingLease says which Lease the sender of a change lacked at some time, or returns "".
func (a *audit) missingLease(c change, at time.Time) string {
	main, held := a.held(mainLease, c.process, at)
	if !held {
		return "it had no part in the main Lease"
	}
	name := shard.Of(c.namespace, main.shards).LeaseName(mainLease)
	own, held := a.held(name, c.process, at)
	if !held {
		return fmt.Sprint("it did not hold the Lease ", name)
	}
	unlisted := func(r renewal) bool {
		return !kube.IsNewerVersion(main.version, r.version) && r.done.Before(at) &&
			!strings.Contains(r.roster, own.holder)
	}
	if main.shards > 1 && slices.ContainsFunc(a.renewals[mainLease], unlisted) {
		return "it had left the group, or had been removed from it"
	}
	return ""
}

// held returns a process's last renewal of a Lease by some time, and whether the holder had stayed the same since.
func (a *audit) held(lease, process string, at time.Time) (own renewal, held bool) {
	for _, r := range a.renewals[lease] {
		if r.process == process && r.holder != "" && r.received.Before(at) && r.received.After(own.received) {
			own = r
		}
	}
	return own, own.holder != "" && !slices.ContainsFunc(a.renewals[lease], func(r renewal) bool {
		return r.holder != own.holder && kube.IsNewerVersion(r.version, own.version) && r.done.Before(at)
	})
}

// shardCounts returns each number of shards under which the main Lease has been held.
func (a *audit) shardCounts() (counts []int) {
	for _, r := range a.renewals[mainLease] {
		if r.holder != "" {
			counts = append(counts, r.shards)
		}
	}
	return slices.Compact(counts)
}
