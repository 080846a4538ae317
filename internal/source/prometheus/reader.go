// Package prometheus reads metrics with PromQL, from the servers that the
// administrator has granted to a namespace.
package prometheus

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/decide"
	"github.com/bellows-autoscaler/bellows/internal/promapi"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

const (
	maxSeries = 20_000
	// longestScrape is the longest usual time between two samples in a Prometheus.
	longestScrape = time.Minute
)

// Options configure a Reader.
type Options struct {
	Servers Servers
	// Timeout is the deadline of one query.
	Timeout time.Duration
	Observe source.Observer
}

// Reader implements source.Reader.
type Reader struct {
	options Options

	mu     sync.Mutex
	latest map[source.PromQL]*asking
}

// asking is one request, under way or answered.
type asking struct {
	by     string
	round  time.Time
	answer func() (*answer, error)
	// answered is set once there is one.
	answered atomic.Pointer[answer]
}

// next dates an answer that has not changed by its first appearance. The server
// dates each by the query, which would make one old sample look like many new ones.
func (a *asking) next(by string, round time.Time, ask func() (*answer, error)) *asking {
	var before *answer
	if a != nil {
		before = a.answered.Load()
	}
	next := &asking{by: by, round: round}
	next.answer = sync.OnceValues(func() (*answer, error) {
		now, err := ask()
		if err != nil {
			return nil, err
		}
		if before != nil && now.time.Sub(before.time) < longestScrape && now.sameValues(before) {
			now.time = before.time
		}
		next.answered.Store(now)
		return now, nil
	})
	return next
}

// NewReader returns one for the servers.
func NewReader(options Options) *Reader {
	return &Reader{options: options, latest: map[source.PromQL]*asking{}}
}

// Read implements source.Reader.
func (r *Reader) Read(ctx context.Context, q *source.Query, subject *source.Subject) decide.Reading {
	name := q.Prometheus.Server
	server := r.options.Servers.granted(name, subject.Namespace)
	if server == nil {
		return decide.Reading{Error: fmt.Sprintf("no Prometheus server named %s is granted to this namespace: ask the administrator", name)}
	}
	if q.Source.PerPod() && len(subject.Pods) == 0 {
		return decide.Reading{}
	}
	a, err := r.share(q.Prometheus, subject, func() (*answer, error) { return r.ask(ctx, server, q.Prometheus.Query, subject.Namespace) })
	var reading decide.Reading
	switch {
	case err != nil:
	case q.Source.PerPod():
		reading, err = a.samples(q.Prometheus.PodLabel, subject)
	default:
		reading, err = a.total()
	}
	if err != nil {
		return decide.Reading{Error: fmt.Sprintf("Prometheus server %s: %v", name, err)}
	}
	if a.warned {
		reading.Doubt = fmt.Sprintf("Prometheus server %s warns that its answer may be incomplete: run the query there to see why", name)
	}
	return reading
}

// share makes equal queries once: an autoscaler takes the answer that another
// asked for since its own last round.
func (r *Reader) share(q *source.PromQL, subject *source.Subject, ask func() (*answer, error)) (*answer, error) {
	key, me := source.PromQL{Server: q.Server, Query: q.Query}, subject.Namespace+"/"+subject.Autoscaler
	r.mu.Lock()
	a := r.latest[key]
	if a == nil || !a.round.Equal(subject.Round) && (a.by == me || !subject.Scheduled || subject.Round.Sub(a.round) >= subject.Period) {
		a = a.next(me, subject.Round, ask)
		r.latest[key] = a
		time.AfterFunc(2*subject.Period, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			if r.latest[key] == a {
				delete(r.latest, key)
			}
		})
	}
	r.mu.Unlock()
	return a.answer()
}

var position = regexp.MustCompile(`\b(\d{1,4}):(\d{1,5}): parse error`)

func (r *Reader) ask(ctx context.Context, s *server, query, namespace string) (*answer, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, r.options.Timeout, fmt.Errorf("no answer within %s", r.options.Timeout))
	defer cancel()
	a, started := &answer{time: time.Now()}, time.Now()
	err := s.gate.Do(ctx, namespace, query, func(ctx context.Context) (err error) {
		var warnings []string
		a.series, warnings, err = s.client.Instant(ctx, query, time.Time{})
		// Some versions put mere advice, such as on a counter's name, among the warnings.
		a.warned = slices.ContainsFunc(warnings, func(warning string) bool { return !strings.HasPrefix(warning, "PromQL info") })
		return err
	})
	if r.options.Observe != nil {
		r.options.Observe("prometheus", time.Since(started), err)
	}
	if rejected, is := errors.AsType[*promapi.RejectedError](err); is {
		if at := position.FindStringSubmatch(rejected.Complaint); at != nil {
			return nil, fmt.Errorf("the query does not parse, at line %s, character %s", at[1], at[2])
		}
		return nil, errors.New("it rejects the query: run it there to see why")
	}
	if len(a.series) > maxSeries {
		return nil, fmt.Errorf("the query gives more than %d series: narrow it", maxSeries)
	}
	return a, err
}
