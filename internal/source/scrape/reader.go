// Package scrape reads metrics from a workload's own pods, at the moment of each
// evaluation.
package scrape

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/decide"
	"github.com/bellows-autoscaler/bellows/internal/gate"
	"github.com/bellows-autoscaler/bellows/internal/outbound"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

const (
	// promptScrapes may be in flight at once, beside slowScrapes that linger.
	promptScrapes, slowScrapes = 768, 3072
	// primingTime lies between the first two scrapes, if a rate needs two.
	primingTime = time.Second
)

// Options configure a Reader.
type Options struct {
	// Timeout is the deadline of one scrape.
	Timeout time.Duration
	// AllowLoopback and AllowHostNetwork admit pods whose address is not theirs alone.
	AllowLoopback, AllowHostNetwork bool
	Observe                         source.Observer
}

// lifetime is how long a scrape says something about the present.
func (o *Options) lifetime(period time.Duration) time.Duration { return 2 * (period + o.Timeout) }

// Reader implements source.Reader.
type Reader struct {
	options Options
	gate    *gate.Gate
	// dial is a field so that tests of the guards can be sure to reach nothing.
	dial func(ctx context.Context, network, address string) (net.Conn, error)

	mu    sync.Mutex
	pages map[*source.Page]*page
}

// NewReader returns one that has scraped nothing yet.
func NewReader(options Options) *Reader {
	return &Reader{options: options, gate: gate.Fair(promptScrapes, slowScrapes), dial: outbound.Dial, pages: map[*source.Page]*page{}}
}

// Read implements source.Reader. It waits for half a period at most, and not at
// all for a pod that took longer last time. Such a pod's scrape goes on, and
// serves the next round.
func (r *Reader) Read(ctx context.Context, q *source.Query, subject *source.Subject) decide.Reading {
	p := r.page(q.Scrape.Page, subject.Period)
	patience := min(subject.Period/2, r.options.Timeout)
	await(ctx, p.scrapeAll(ctx, subject, patience), patience)
	reading, unprimed := p.read(q.Scrape.Index, subject)
	if unprimed {
		select {
		case <-ctx.Done():
		case <-time.After(primingTime):
		}
		await(ctx, p.scrapeAll(ctx, subject, patience), patience)
		reading, _ = p.read(q.Scrape.Index, subject)
	}
	return reading
}

func await(ctx context.Context, scrapes []<-chan struct{}, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for _, done := range scrapes {
		select {
		case <-done:
		case <-ctx.Done():
			return
		}
	}
}

// page returns what is known of a page, which is forgotten once nobody reads it.
func (r *Reader) page(spec *source.Page, period time.Duration) *page {
	r.mu.Lock()
	defer r.mu.Unlock()
	idle := period + r.options.lifetime(period)
	if p := r.pages[spec]; p != nil {
		p.expiry.Reset(idle)
		return p
	}
	// A transport of its own keeps one tenant's connections from another. It has no proxy.
	transport := &http.Transport{
		DialContext: r.dialInTime, TLSClientConfig: spec.TLS, TLSHandshakeTimeout: r.options.Timeout,
		MaxIdleConnsPerHost: 1, MaxConnsPerHost: 1, IdleConnTimeout: 10 * time.Second, MaxResponseHeaderBytes: 64 << 10,
	}
	p := newPage(r, spec, transport)
	p.expiry = time.AfterFunc(idle, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.pages[spec] == p {
			delete(r.pages, spec)
		}
		transport.CloseIdleConnections()
	})
	r.pages[spec] = p
	return p
}

// dialInTime is needed since a transport lets a dial outlive its request.
func (r *Reader) dialInTime(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, r.options.Timeout)
	defer cancel()
	return r.dial(ctx, network, address)
}
