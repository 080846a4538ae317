package routing

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/guard"
)

// actions are the requests that bring one Service's slices up to date.
type actions struct {
	// wake is the route of an orphaned slice, whose workload is to be scaled up.
	wake   *Route
	write  []*discoveryv1.EndpointSlice
	delete []*Slice
	// err is why the desired state cannot be reached.
	err error
}

// update adds a write, unless the slice already has the wanted ports, endpoints, labels and route.
func (a *actions) update(current, wanted *discoveryv1.EndpointSlice) {
	next := current.DeepCopy()
	next.Ports = wanted.Ports
	next.Endpoints = wanted.Endpoints
	next.Labels = labels.Merge(next.Labels, wanted.Labels)
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, routeAnnotation, wanted.Annotations[routeAnnotation])
	if !equality.Semantic.DeepEqual(next, current) {
		a.write = append(a.write, next)
	}
}

// plan compares a Service's managed slices with its desired state. It makes no request.
func (c *SliceController) plan(key Service, state *serviceState) actions {
	managed := c.managedSlices(key, state)
	if state.request != nil && !c.owners.Claims(key, state.request.Autoscaler) {
		*state = serviceState{deleted: state.deleted}
	}
	if state.desired == Attach {
		return c.planAttach(key, state, managed)
	}
	if len(managed) == 0 {
		state.endpointsReadySince = time.Time{}
		if state.request == nil && len(c.slices.Managed(key)) == 0 {
			delete(c.states, key)
		}
		return actions{}
	}

	route := managed[0].Route
	orphaned := state.request == nil && !c.owners.Claims(key, route.Autoscaler)
	if orphaned && state.desired == undecided {
		state.desired = DetachWhenReady
		state.desiredSince = time.Now()
	}
	if orphaned && !state.woken {
		return actions{wake: route, write: c.planRefresh(managed).write}
	}
	if c.mayDetach(key, state, route) {
		return actions{delete: managed}
	}
	return c.planRefresh(managed)
}

// planRefresh brings the endpoints and labels of slices up to date, and keeps their ports and routes.
func (c *SliceController) planRefresh(managed []*Slice) (todo actions) {
	for _, s := range managed {
		wanted := s.Object.DeepCopy()
		wanted.Endpoints = readyEndpoints(c.pool.addressesServing(s.Family, s.Ports))
		wanted.Labels = sliceLabels(s.Service.Name)
		todo.update(s.Object, wanted)
	}
	return todo
}

// mayDetach reports whether the slices can be deleted now. If that is only a matter of time, it
// queues the Service for then.
//
// It waits a routing delay, so that the pods' own endpoints reach every proxy. That also outlasts
// the stale endpoint of a pod that was removed just before the workload woke.
func (c *SliceController) mayDetach(key Service, state *serviceState, route *Route) bool {
	if !c.slices.HasReadyPods(key) {
		state.endpointsReadySince = time.Time{}
	} else if state.endpointsReadySince.IsZero() || state.endpointsReadySince.Before(state.desiredSince) {
		state.endpointsReadySince = time.Now()
	}
	var due time.Time
	switch {
	case state.desired != DetachWhenReady:
		return state.desired == DetachNow
	case !state.endpointsReadySince.IsZero():
		due = state.endpointsReadySince.Add(c.options.RoutingDelay)
	case state.request == nil:
		// An orphaned slice does not wait forever for a workload that does not come up.
		due = state.desiredSince.Add(route.MaxWait.Duration)
	default:
		return false
	}
	remaining := time.Until(due)
	if remaining > 0 {
		c.queue.AddAfter(key, remaining)
	}
	return remaining <= 0
}

// planAttach wants one slice for each of the Service's address families. A slice has no endpoints
// at first: an activator replica is listed once it reports that the ports are open.
func (c *SliceController) planAttach(key Service, state *serviceState, managed []*Slice) (todo actions) {
	service := c.services.Get(key.Namespace, key.Name)
	canAttach := c.options.Namespaces.Allow(key.Namespace) &&
		CheckService(service, state.request.Spec) == nil &&
		c.checkSlices(state.request, service, state) == nil
	if !canAttach {
		state.routedSince = time.Time{}
		c.requestEvaluation(key)
		return c.planRefresh(managed)
	}
	ports, err := c.portsFor(key, state, service, managed)
	if err != nil {
		state.routedSince = time.Time{}
		return actions{write: c.planRefresh(managed).write, err: err}
	}
	state.ports = ports

	_, hasUnserved := c.pool.unservedAddress(managed)
	routed := !hasUnserved
	repairable := true
	route := newRoute(state.request, service, c.options.RoutingDelay)
	for _, ipFamily := range service.Spec.IPFamilies {
		family := discoveryv1.AddressType(ipFamily)
		wanted := newSlice(service, family, route)
		wanted.Ports = endpointPorts(WakingPorts(service, state.request.Spec), ports)
		wanted.Endpoints = readyEndpoints(c.pool.addressesServing(family, ports))
		repairable = repairable && len(wanted.Endpoints) > 0 && c.pool.hasReady(family)

		i := slices.IndexFunc(managed, func(s *Slice) bool { return s.Name == wanted.Name })
		if i < 0 {
			todo.write = append(todo.write, wanted)
			routed = false
			continue
		}
		current := managed[i]
		managed = slices.Delete(managed, i, i+1)
		todo.update(current.Object, wanted)
		isLabelled := current.Object.Labels[discoveryv1.LabelServiceName] == service.Name
		routed = routed && repairable && isLabelled && len(current.Ready) > 0 && maps.Equal(current.Ports, ports)
	}
	// The slices that are left are for families that the Service does not have.
	todo.delete = managed
	c.recordRouted(key, state, routed, repairable)
	return todo
}

// recordRouted has the Autoscaler evaluated when its workload may scale to zero, or must wake. The
// workload need not wake if the next write repairs the slices, as when one of two replicas has died.
func (c *SliceController) recordRouted(key Service, state *serviceState, routed, repairable bool) {
	wasRouted := !state.routedSince.IsZero()
	switch {
	case routed && !wasRouted:
		state.routedSince = time.Now()
		owners := c.owners
		autoscaler := state.request.Autoscaler
		time.AfterFunc(c.options.RoutingDelay, func() {
			guard.Run(task, func() { owners.Evaluate(key.Namespace, autoscaler) })
		})
	case !routed && wasRouted:
		state.routedSince = time.Time{}
		state.desiredSince = time.Now()
		if !repairable {
			c.requestEvaluation(key)
		}
	}
}

// portsFor returns the activator's port for each waking port of the Service, and keeps those that
// it already has. It trusts the ports in a slice only while it remembers none, since an edited
// slice could lead to another Service's pods.
func (c *SliceController) portsFor(
	key Service, state *serviceState, service *corev1.Service, managed []*Slice,
) (map[string]uint16, error) {
	current := state.ports
	if current == nil && len(managed) > 0 {
		current = managed[0].Ports
	}
	ports := map[string]uint16{}
	for _, port := range WakingPorts(service, state.request.Spec) {
		number := current[port.Name]
		if number == 0 {
			var err error
			number, err = c.ports.allocate(key, port.Name, c.pool.commonRange(), c.freePorts)
			if err != nil {
				return nil, err
			}
		}
		ports[port.Name] = number
	}
	c.ports.markUsed(key, ports)
	return ports, nil
}
