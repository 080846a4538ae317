package routing

import (
	"encoding/json"
	"math"
	"net/netip"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// A replica that is seen for the first time counts as live only if its renew time is this close to
// our clock. Any other must first be seen to renew its Lease.
const (
	maxReportAge  = time.Minute
	maxReportLead = time.Second
)

// replica is one activator pod, as its last report describes it.
type replica struct {
	Report
	name, version string
	// renewed is the Lease's renew time, or zero if the report cannot be read.
	renewed time.Time
}

func trimLease(lease *coordinationv1.Lease) *replica {
	r := &replica{name: lease.Name, version: lease.ResourceVersion}
	if lease.Spec.RenewTime == nil {
		return r
	}
	if err := json.Unmarshal([]byte(lease.Annotations[reportAnnotation]), &r.Report); err == nil {
		r.renewed = lease.Spec.RenewTime.Time
	}
	return r
}

func (r *replica) address(family discoveryv1.AddressType) (netip.Addr, bool) {
	i := slices.IndexFunc(r.Addresses, func(a netip.Addr) bool {
		return a.Is4() == (family == discoveryv1.AddressTypeIPv4)
	})
	if i < 0 {
		return netip.Addr{}, false
	}
	return r.Addresses[i], true
}

// serves reports whether the replica has all of the ports open.
func (r *replica) serves(ports map[string]uint16) bool {
	for _, port := range ports {
		if !r.Serving.Has(port) {
			return false
		}
	}
	return true
}

// pool is the activator's replicas. It judges them by when it saw their Leases renewed, so that
// their clocks do not matter.
type pool struct {
	// known has a replica for each Lease, and live has those that are taken to be running.
	known, live map[string]*replica
	// lastSeen is when each Lease was first seen, or last seen to be renewed.
	lastSeen map[string]time.Time
}

func newPool() pool {
	return pool{known: map[string]*replica{}, live: map[string]*replica{}, lastSeen: map[string]time.Time{}}
}

// record takes in a report, and returns whether the slices may have to change for it.
func (p *pool) record(r *replica) (changed bool) {
	previous := p.known[r.name]
	wasLive := p.live[r.name] != nil
	var isLive bool
	switch {
	case previous == nil:
		age := time.Since(r.renewed)
		isLive = age <= maxReportAge && age >= -maxReportLead
		p.lastSeen[r.name] = time.Now()
	case r.renewed.IsZero():
		// The report cannot be read, so the replica is not live.
	case r.renewed.Equal(previous.renewed):
		// The Lease was listed again, or edited by someone else.
		isLive = wasLive
	default:
		isLive = true
		p.lastSeen[r.name] = time.Now()
	}

	p.known[r.name] = r
	if !isLive {
		delete(p.live, r.name)
		return wasLive
	}
	p.live[r.name] = r
	return !wasLive || previous.Draining != r.Draining ||
		!slices.Equal(previous.Addresses, r.Addresses) || !slices.Equal(previous.Serving, r.Serving)
}

func (p *pool) forget(name string) {
	delete(p.known, name)
	delete(p.live, name)
	delete(p.lastSeen, name)
}

// resetTimeouts gives every live replica a full reportTimeout to report again, as after an outage.
func (p *pool) resetTimeouts() {
	for name := range p.live {
		p.lastSeen[name] = time.Now()
	}
}

// expire returns the replicas that have not reported in time, whose Leases are to be deleted, and
// whether any of them was live until now.
func (p *pool) expire() (expired []*replica, changed bool) {
	for name, r := range p.known {
		if time.Since(p.lastSeen[name]) > reportTimeout {
			expired = append(expired, r)
			changed = changed || p.live[name] != nil
			delete(p.live, name)
		}
	}
	return expired, changed
}

// unservedAddress returns an address in one of the slices at which no live replica has that slice's
// ports open.
func (p *pool) unservedAddress(managed []*Slice) (address netip.Addr, found bool) {
	for _, s := range managed {
		for _, address := range s.Ready {
			if !p.listensAt(address, s.Ports) {
				return address, true
			}
		}
	}
	return netip.Addr{}, false
}

func (p *pool) listensAt(address netip.Addr, ports map[string]uint16) bool {
	for _, r := range p.live {
		if slices.Contains(r.Addresses, address) && r.serves(ports) {
			return true
		}
	}
	return false
}

// hasReady reports whether some replica could accept a new Service of an address family.
func (p *pool) hasReady(family discoveryv1.AddressType) bool {
	for _, r := range p.live {
		if _, has := r.address(family); has && !r.Draining {
			return true
		}
	}
	return false
}

// addressesServing returns the addresses at which all of the ports are open. Draining replicas are
// included only if there is no other, since they can still hold connections.
func (p *pool) addressesServing(family discoveryv1.AddressType, ports map[string]uint16) []netip.Addr {
	var ready, draining []netip.Addr
	for _, r := range p.live {
		address, has := r.address(family)
		switch {
		case !has || !r.serves(ports):
		case r.Draining:
			draining = append(draining, address)
		default:
			ready = append(ready, address)
		}
	}
	if len(ready) == 0 {
		ready = draining
	}
	slices.SortFunc(ready, netip.Addr.Compare)
	return slices.Compact(ready)
}

// commonRange returns the ports that every replica which takes new Services can open. It is empty if there is none.
func (p *pool) commonRange() PortRange {
	common := PortRange{First: 1, Last: math.MaxUint16 - 1}
	hasReplica := false
	for _, r := range p.live {
		if !r.Draining {
			common.First = max(common.First, r.Range.First)
			common.Last = min(common.Last, r.Range.Last)
			hasReplica = true
		}
	}
	if !hasReplica {
		return PortRange{First: 1, Last: 0}
	}
	return common
}

// freePorts yields, lowest first, the ports that every replica could open for a new Service.
func (p *pool) freePorts(yield func(uint16) bool) {
	common := p.commonRange()
	for port := common.First; port <= common.Last; port++ {
		if !p.isTaken(port) && !yield(port) {
			return
		}
	}
}

func (p *pool) isTaken(port uint16) bool {
	for _, r := range p.live {
		if r.Serving.Has(port) || r.CoolingDown.Has(port) {
			return true
		}
	}
	return false
}

// load returns how many connections wait for a Service's pods, and whether it has any traffic at
// all.
func (p *pool) load(service Service) (waiting int32, busy bool) {
	for _, r := range p.live {
		for _, b := range r.Busy {
			if b.key() == service {
				waiting += b.Waiting
				busy = true
			}
		}
	}
	return waiting, busy
}
