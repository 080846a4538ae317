package activator

import (
	"container/list"
	"context"
	"errors"
	"net"
	"net/netip"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/activation"
	"github.com/bellows-autoscaler/bellows/internal/outbound"
)

const (
	// dialTimeout is short, since another try costs little and may find another pod.
	dialTimeout = time.Second
	// The pause after a failed dial doubles from firstRetry up to longestRetry.
	firstRetry, longestRetry = 25 * time.Millisecond, time.Second
	// releaseTick is how often a part of the backlog is let go.
	releaseTick = 20 * time.Millisecond
)

// service is one Service's connections. The activator's lock guards it.
type service struct {
	*Activator
	key   activation.Service
	route *activation.Route
	ports map[uint16]*port

	// backends holds the ready pods' addresses, by the port's name.
	backends map[string][]netip.AddrPort
	pods     int
	turn     int
	// held is the connections that found no pod, oldest first. releasing says that
	// a goroutine is letting them go.
	held      list.List
	releasing bool

	// Of its open connections, waiting have no pod yet, and passing have one.
	open, waiting, passing int
	// used says that some have come since the last report.
	used bool
}

// holding is an entry of the backlog.
type holding struct {
	port     string
	released chan struct{}
}

// findBackends takes the pods of one address family: a pod is in a slice of each.
func (s *service) findBackends(all []*activation.Slice) {
	s.backends, s.pods = map[string][]netip.AddrPort{}, 0
	for _, own := range s.options.Addresses {
		for _, slice := range all {
			for _, address := range slice.Ready {
				if slice.Route != nil || address.Is4() != own.Is4() {
					break
				}
				for name, number := range slice.Ports {
					s.backends[name] = append(s.backends[name], netip.AddrPortFrom(address, number))
				}
				s.pods++
			}
		}
		if s.pods > 0 {
			break
		}
	}
	if s.pods > 0 && s.held.Len() > 0 && !s.releasing {
		s.releasing = true
		go s.release()
	}
}

// release lets the backlog go at a pace that grows with the ready pods, so that
// the first of them does not get all of it.
func (s *service) release() {
	ticker := time.NewTicker(releaseTick)
	defer ticker.Stop()
	for allowed := 1.0; s.releaseSome(&allowed); {
		<-ticker.C
	}
}

func (s *service) releaseSome(allowed *float64) (more bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*allowed = min(*allowed, 1) + s.options.ReleaseRate*float64(s.pods)*releaseTick.Seconds()
	for entry := s.held.Front(); entry != nil && *allowed >= 1; {
		h, next := entry.Value.(*holding), entry.Next()
		if len(s.backends[h.port]) > 0 {
			s.held.Remove(entry)
			close(h.released)
			*allowed--
		}
		entry = next
	}
	s.releasing = s.pods > 0 && s.held.Len() > 0
	return s.releasing
}

// admit takes a place for a connection. A Service gets no more than are left for
// all the others, so no number of flooded ones can fill the activator.
func (s *service) admit() (leave func(), admitted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open >= min(s.options.MaxPerService, s.options.MaxConnections-s.connections) {
		s.telemetry.ended(s.key, outcomeRefused)
		return nil, false
	}
	s.open, s.connections = s.open+1, s.connections+1
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open, s.connections = s.open-1, s.connections-1
	}, true
}

func (s *service) currentRoute() *activation.Route {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.route
}

// next returns a pod to try, or else a place in the backlog.
func (s *service) next(port string) (netip.AddrPort, *list.Element) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if backends := s.backends[port]; len(backends) > 0 {
		s.turn++
		return backends[s.turn%len(backends)], nil
	}
	return netip.AddrPort{}, s.held.PushBack(&holding{port, make(chan struct{})})
}

// count moves connections between the states that are reported.
func (s *service) count(waiting, passing int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if waiting != 0 || passing > 0 && s.passing == 0 && !s.used {
		s.reporter.poke()
	}
	s.waiting, s.passing, s.used = s.waiting+waiting, s.passing+passing, true
	s.telemetry.gauge(s.key, s.waiting, s.passing)
}

// connect returns a connection to a pod, waiting for one until ctx ends or for the
// route's MaxWait. The caller must call done when it has finished with it.
func (s *service) connect(ctx context.Context, port string) (pod *net.TCPConn, done func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, s.currentRoute().MaxWait.Duration)
	defer cancel()
	started, waited := time.Now(), false
	wait := func() {
		if !waited {
			waited = true
			s.count(+1, 0)
		}
	}
	if pod, err = s.dial(ctx, port, wait); waited {
		s.count(-1, 0)
		s.telemetry.waited.Observe(time.Since(started).Seconds())
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		s.telemetry.ended(s.key, outcomeTimedOut)
	case err != nil:
		s.telemetry.ended(s.key, outcomeAbandoned)
	default:
		s.telemetry.ended(s.key, outcomeForwarded)
		s.count(0, +1)
		return pod, func() { _ = pod.Close(); s.count(0, -1) }, nil
	}
	return nil, nil, err
}

func (s *service) dial(ctx context.Context, port string, wait func()) (*net.TCPConn, error) {
	for pause := firstRetry; ctx.Err() == nil; {
		backend, entry := s.next(port)
		if entry != nil {
			wait()
			s.hold(ctx, entry)
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, dialTimeout)
		pod, err := outbound.Dial(attempt, "tcp", backend.String())
		if cancel(); err == nil {
			return pod.(*net.TCPConn), nil
		}
		// A pod can be Ready before it listens, or before its network is programmed.
		wait()
		select {
		case <-ctx.Done():
		case <-time.After(pause):
			pause = min(2*pause, longestRetry)
		}
	}
	return nil, ctx.Err()
}

func (s *service) hold(ctx context.Context, entry *list.Element) {
	select {
	case <-entry.Value.(*holding).released:
	case <-ctx.Done():
		s.mu.Lock()
		defer s.mu.Unlock()
		s.held.Remove(entry)
	}
}
