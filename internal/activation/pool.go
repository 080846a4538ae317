package activation

import (
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// clockSkew is how old a report may look, when first seen, and still be current.
const clockSkew = time.Minute

// replica is one activator, by its last report.
type replica struct {
	Report
	name, version string
	renewed       time.Time
}

func trimLease(lease *coordinationv1.Lease) *replica {
	r := &replica{name: lease.Name, version: lease.ResourceVersion}
	if lease.Spec.RenewTime != nil && json.Unmarshal([]byte(lease.Annotations[reportAnnotation]), &r.Report) == nil {
		r.renewed = lease.Spec.RenewTime.Time
	}
	return r
}

func (r *replica) address(family discoveryv1.AddressType) (netip.Addr, bool) {
	i := slices.IndexFunc(r.Addresses, func(a netip.Addr) bool { return a.Is4() == (family == discoveryv1.AddressTypeIPv4) })
	if i < 0 {
		return netip.Addr{}, false
	}
	return r.Addresses[i], true
}

// pool is the activator's replicas. It goes by when their reports were seen to
// change, which keeps their clocks out of it.
type pool struct {
	live map[string]*replica
	seen map[string]time.Time
	// dead holds those whose Leases are still to be deleted.
	dead map[string]*replica
}

func newPool() pool {
	return pool{live: map[string]*replica{}, seen: map[string]time.Time{}, dead: map[string]*replica{}}
}

// replace reports whether the change matters to the slices.
func (p *pool) replace(before, after *replica) bool {
	if after == nil {
		p.forget(before.name)
		return true
	}
	if before != nil && before.version == after.version {
		return false
	}
	known := p.live[after.name]
	if p.forget(after.name); after.renewed.IsZero() || before == nil && time.Since(after.renewed) > clockSkew {
		p.dead[after.name] = after
		return known != nil
	}
	p.live[after.name], p.seen[after.name] = after, time.Now()
	return known == nil || known.Draining != after.Draining || !slices.Equal(known.Serving, after.Serving)
}

func (p *pool) forget(name string) {
	delete(p.live, name)
	delete(p.seen, name)
	delete(p.dead, name)
}

// excuse gives every replica time to report again, as after an outage.
func (p *pool) excuse() {
	for name := range p.seen {
		p.seen[name] = time.Now()
	}
}

// expire reports whether any replica has fallen silent.
func (p *pool) expire() (some bool) {
	for name, r := range p.live {
		if time.Since(p.seen[name]) > silentFor {
			p.forget(name)
			p.dead[name], some = r, true
		}
	}
	return some
}

// ready reports whether some replica could take on a Service of a family.
func (p *pool) ready(family discoveryv1.AddressType) bool {
	for _, r := range p.live {
		if _, has := r.address(family); has && !r.Draining {
			return true
		}
	}
	return false
}

// serving returns the addresses at which some ports are open. Replicas that are
// draining stay only if there is no other, since they still hold connections.
func (p *pool) serving(family discoveryv1.AddressType, ports map[string]uint16) []netip.Addr {
	var ready, draining []netip.Addr
	for _, r := range p.live {
		address, has := r.address(family)
		switch {
		case !has || slices.ContainsFunc(slices.Collect(maps.Values(ports)), func(port uint16) bool { return !r.Serving.Has(port) }):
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

// free reports whether every replica could open a port for a new Service.
func (p *pool) free(port uint16) bool {
	for _, r := range p.live {
		if !r.Range.Has(port) && !r.Draining || r.Serving.Has(port) || r.Resting.Has(port) {
			return false
		}
	}
	return len(p.live) > 0
}

// load returns a Service's waiting connections, and whether it has any at all.
func (p *pool) load(service Service) (waiting int32, busy bool) {
	for _, r := range p.live {
		for _, b := range r.Busy {
			if b.Service == service.Name && b.Namespace == service.Namespace {
				waiting, busy = waiting+b.Waiting, true
			}
		}
	}
	return waiting, busy
}
