// Package connection manages the servers that an administrator names and grants to namespaces, and the Services that
// tenants name in their own. A tenant's object never holds an address or a credential.
//
// Each connection has one client, which all its users share. The client is opened on first use, closed when it has
// been idle for a while, and replaced when its credentials change.
package connection

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/guard"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
)

const (
	// A connection allows fastRequests in flight at once, and slowRequests more that have passed
	// limiter.SlowThreshold.
	fastRequests, slowRequests = 24, 24
	// idleTimeout is how long a client stays open without being used. It is far longer than a usual sync period.
	idleTimeout = 5 * time.Minute
	// credentialCheckInterval is the least time between two reads of a connection's credentials.
	credentialCheckInterval = 5 * time.Second
	// reopenInterval is how long a failure to open a client is repeated to its users. Without it, each autoscaler
	// would dial a dead server in turn, and try a wrong password that may lock the account.
	reopenInterval = time.Second
)

// Connection is one named server. It is safe for concurrent use.
type Connection[C any] struct {
	// Limiter bounds the requests in flight to the server, so that a dead one delays no other. Put it in each
	// source.Request.
	Limiter *limiter.Limiter

	spec  Spec[C]
	reach reach

	// opening is a lock that a caller can stop waiting for. It is held while a client is checked or opened, and guards
	// the three fields below.
	opening            chan struct{}
	credentialsChecked time.Time
	openErr            error
	openFailed         time.Time

	mu sync.Mutex
	// current is nil while no client is open.
	current *session[C]
}

// session is one open client. Connection.mu guards its users and idle.
type session[C any] struct {
	client C
	access *Access
	opened time.Time
	users  int
	// idle runs while the client is current and has no users.
	idle *time.Timer
}

func newConnection[C any](spec Spec[C], reach reach) *Connection[C] {
	return &Connection[C]{
		Limiter: limiter.NewFair(cmp.Or(spec.Seats, fastRequests), cmp.Or(spec.Seats, slowRequests)),
		spec:    spec,
		reach:   reach,
		opening: make(chan struct{}, 1),
	}
}

// Use calls use with the connection's client, which stays open until use returns. If opening the client fails, a later
// call tries again.
func (c *Connection[C]) Use(ctx context.Context, use func(client C) error) error {
	s, err := c.acquire(ctx)
	if err != nil {
		return err
	}
	defer c.release(s)
	return use(s.client)
}

func (c *Connection[C]) acquire(ctx context.Context) (*session[C], error) {
	select {
	case c.opening <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer func() { <-c.opening }()

	if s := c.joinCurrent(); s != nil {
		if !c.credentialsChanged(ctx, s) {
			return s, nil
		}
		c.retire()
		c.release(s)
	}
	if c.openErr != nil && time.Since(c.openFailed) < reopenInterval {
		return nil, c.openErr
	}
	s, err := c.open(ctx)
	// A failure is not remembered if this user's own context has ended, since that says nothing about the others.
	if ctx.Err() == nil {
		c.openErr = err
		c.openFailed = time.Now()
	}
	if err != nil {
		return nil, err
	}
	c.credentialsChecked = time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.current = s
	return s, nil
}

func (c *Connection[C]) credentialsChanged(ctx context.Context, s *session[C]) bool {
	if time.Since(c.credentialsChecked) < credentialCheckInterval {
		return false
	}
	c.credentialsChecked = time.Now()
	return s.access.changed(ctx)
}

// joinCurrent adds a user to the open client, or returns nil if there is none.
func (c *Connection[C]) joinCurrent() *session[C] {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.current
	if s != nil {
		s.users++
		s.stopIdleTimer()
	}
	return s
}

func (c *Connection[C]) open(ctx context.Context) (*session[C], error) {
	s := &session[C]{access: newAccess(c.reach), opened: time.Now(), users: 1}
	// Some client libraries take no context for their handshake.
	stop := context.AfterFunc(ctx, s.access.close)
	err := guard.Do("connection", func() (err error) {
		s.client, err = c.spec.Open(ctx, s.access)
		return err
	})
	switch interrupted := !stop(); {
	case err != nil:
		s.access.close()
		return nil, s.access.withDialError(err, s.opened)
	case interrupted:
		c.close(s)
		return nil, context.Cause(ctx)
	}
	return s, nil
}

func (c *Connection[C]) release(s *session[C]) {
	c.mu.Lock()
	s.users--
	unused := s.users == 0
	retired := s != c.current
	if unused && !retired {
		s.idle = time.AfterFunc(idleTimeout, func() { c.closeIfIdle(s) })
	}
	c.mu.Unlock()
	if unused && retired {
		c.close(s)
	}
}

func (c *Connection[C]) closeIfIdle(s *session[C]) {
	c.mu.Lock()
	// The client may have been used or retired while the timer was firing.
	idle := s == c.current && s.users == 0
	if idle {
		c.current = nil
	}
	c.mu.Unlock()
	if idle {
		c.close(s)
	}
}

// retire gives the open client no further users. The last of its present users closes it.
func (c *Connection[C]) retire() {
	c.mu.Lock()
	s := c.current
	c.current = nil
	unused := s != nil && s.users == 0
	if unused {
		s.stopIdleTimer()
	}
	c.mu.Unlock()
	if unused {
		c.close(s)
	}
}

// close ends the network connections first, so that the client's own Close cannot wait for a dead server.
func (c *Connection[C]) close(s *session[C]) {
	s.access.close()
	if c.spec.Close != nil {
		guard.Run("connection", func() { c.spec.Close(s.client) })
	}
}

func (s *session[C]) stopIdleTimer() {
	if s.idle != nil {
		s.idle.Stop()
	}
}
