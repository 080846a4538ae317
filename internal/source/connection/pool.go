package connection

import (
	"context"

	"github.com/bellows-autoscaler/bellows/internal/source"
)

// Spec describes a connection whose client has type C.
type Spec[C any] struct {
	Grant
	// Open returns a client, which must take its credentials and all its network connections from access. ctx covers
	// only the call. The error is passed on to the caller of Use.
	Open func(ctx context.Context, access *Access) (C, error)
	// Close, unless it is nil, stops a client's own goroutines. Its network connections are closed in any case.
	Close func(C)
	// Seats, unless it is zero, replaces the number of fast requests in flight at once, and that of slow ones. It is
	// for a server at which each takes a connection.
	Seats int
}

// Pool holds a fixed set of connections, for a driver that has a file of its own.
type Pool[C any] struct {
	connections map[string][]*Connection[C]
}

// NewPool returns a pool in which no client is open yet. The specs must have passed Validate.
func NewPool[C any](runtime *source.Runtime, specs []Spec[C]) *Pool[C] {
	pool := &Pool[C]{connections: map[string][]*Connection[C]{}}
	for _, spec := range specs {
		connection := newConnection(spec, administratorsReach(runtime, ""))
		pool.connections[spec.Name] = append(pool.connections[spec.Name], connection)
	}
	return pool
}

// Get returns the named connection if it is granted to the namespace. A connection that is not granted looks like one
// that does not exist, so that a tenant cannot discover the names of others' connections.
func (p *Pool[C]) Get(name, namespace string) (connection *Connection[C], granted bool) {
	for _, connection := range p.connections[name] {
		if connection.spec.allows(namespace) {
			return connection, true
		}
	}
	return nil, false
}

// Close closes every client. Call it from the reader's Close, when no Use is in progress.
func (p *Pool[C]) Close() {
	for _, namesakes := range p.connections {
		for _, connection := range namesakes {
			connection.retire()
		}
	}
}
