package routing

import (
	"errors"
	"iter"
	"time"
)

// portAllocator holds the activator ports that this leader has allocated or seen in use. The
// activators' reports cover the ports of earlier leaders.
type portAllocator map[uint16]allocation

type allocation struct {
	service  Service
	portName string
	lastUsed time.Time
}

func (a allocation) isReserved() bool { return time.Since(a.lastUsed) < PortCooldown }

var errNoPort = errors.New("the activator has no free port: widen its --ports")

func (a portAllocator) markUsed(service Service, ports map[string]uint16) {
	for name, port := range ports {
		a[port] = allocation{service, name, time.Now()}
	}
}

// allocate returns the port that the Service's port had before, which needs no cooldown, unless the activators can no
// longer open it. Otherwise it returns the first of the candidates that is not reserved.
func (a portAllocator) allocate(
	service Service, portName string, canOpen PortRange, candidates iter.Seq[uint16],
) (uint16, error) {
	for port, previous := range a {
		if previous.service == service && previous.portName == portName && previous.isReserved() && canOpen.Has(port) {
			return port, nil
		}
	}
	for port := range candidates {
		if !a[port].isReserved() {
			a[port] = allocation{service, portName, time.Now()}
			return port, nil
		}
	}
	return 0, errNoPort
}
