package scrape

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/internal/decide"
	"github.com/bellows-autoscaler/bellows/internal/exposition"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

// processStart is what client libraries call the time of the process's start.
const processStart = "process_start_time_seconds"

var errNoAnswerYet = errors.New("no answer yet")

// page is one autoscaler's scraping of one port and path.
type page struct {
	reader    *Reader
	spec      *source.Page
	transport http.RoundTripper
	names     exposition.Names
	expiry    *time.Timer

	mu   sync.Mutex
	pods map[types.UID]*pod
}

// pod is the scraping of one pod, of which there is one at a time.
type pod struct {
	// began is when the latest scrape did. done is nil once that has ended.
	began time.Time
	done  chan struct{}
	// slow says that the one before took longer than an evaluation waits.
	slow bool

	// err is the outcome of the last scrape that ended, and taken its time.
	err   error
	taken time.Time
	// restarts and started tell the process that the meters have been reading.
	restarts int32
	started  float64
	meters   []meter
}

func newPage(r *Reader, spec *source.Page, transport http.RoundTripper) *page {
	p := &page{reader: r, spec: spec, transport: transport, names: exposition.Names{processStart: true}}
	for _, formula := range spec.Formulas {
		for _, selector := range slices.Concat(formula.Sum, formula.Divisors) {
			p.names[selector.Name] = true
		}
	}
	return p
}

// scrapeAll starts a scrape of each running pod that is due for one, and returns
// those that are worth waiting for.
func (p *page) scrapeAll(ctx context.Context, subject *source.Subject, patience time.Duration) (worthWaiting []<-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	// A scrape on the heels of another would give a rate over next to no time.
	now, spacing := time.Now(), min(subject.Period*2/5, primingTime)
	known := p.pods
	p.pods = make(map[types.UID]*pod, len(known))
	for i, place := range subject.Places {
		if place == nil || subject.Pods[i].Phase != decide.Running || subject.Pods[i].Terminating {
			continue
		}
		state := known[place.UID]
		if state == nil {
			state = &pod{err: errNoAnswerYet, meters: make([]meter, len(p.spec.Formulas))}
		}
		if p.pods[place.UID] = state; state.done == nil && now.Sub(state.began) >= spacing {
			state.began, state.done = now, make(chan struct{})
			go p.scrape(ctx, subject, place, state, patience)
		}
		if state.done != nil && !state.slow && now.Sub(state.began) < patience {
			worthWaiting = append(worthWaiting, state.done)
		}
	}
	return worthWaiting
}

func (p *page) scrape(ctx context.Context, subject *source.Subject, place *source.Place, state *pod, patience time.Duration) {
	series, took, err := p.fetch(ctx, subject.Namespace, place)
	// A pod that stalls has most likely done so before it read its counters.
	taken := time.Now()

	p.mu.Lock()
	defer p.mu.Unlock()
	close(state.done)
	state.done, state.slow, state.err, state.taken = nil, took > patience, err, taken
	if err != nil {
		return
	}
	var started float64
	if i := slices.IndexFunc(series, func(s exposition.Series) bool { return s.Name == processStart }); i >= 0 {
		started = series[i].Value
	}
	// Counters that are higher than before may still have restarted. Some client
	// libraries work the start out anew each time, so it may wobble.
	restarted := math.Abs(started-state.started) > 1 || started == 0 && place.Restarts != state.restarts
	state.started, state.restarts = started, place.Restarts
	for i := range state.meters {
		m := &state.meters[i]
		m.record(&p.spec.Formulas[i], series, taken, restarted || taken.Sub(m.scraped) > p.reader.options.lifetime(subject.Period))
	}
}

func (p *page) fetch(ctx context.Context, namespace string, place *source.Place) (series []exposition.Series, took time.Duration, err error) {
	options := &p.reader.options
	url, err := options.url(p.spec, place)
	if err != nil {
		return nil, 0, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, options.Timeout, exposition.Fault("no answer within "+options.Timeout.String()))
	defer cancel()
	err = p.reader.gate.Do(ctx, namespace, url, func(ctx context.Context) (err error) {
		started := time.Now()
		series, err = exposition.Fetch(ctx, p.transport, url, p.names)
		took = time.Since(started)
		return err
	})
	if options.Observe != nil {
		options.Observe("scrape", took, err)
	}
	return series, took, err
}

// read gives each pod the outcome of its last scrape that has ended. unprimed
// says that there would be samples if only there had been an earlier one.
func (p *page) read(formula int, subject *source.Subject) (reading decide.Reading, unprimed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	samples := source.NewSamples(subject)
	for i, place := range subject.Places {
		if place == nil || p.pods[place.UID] == nil {
			continue
		}
		state := p.pods[place.UID]
		sample, err := state.meters[formula].sample()
		if state.err != nil {
			err = state.err
		} else if time.Since(state.taken) > p.reader.options.lifetime(subject.Period) {
			err = errNoAnswerYet
		}
		switch {
		case err == nil:
			samples.Set(i, sample)
		case errors.Is(err, errNoRateYet):
			unprimed = true
			samples.Await(i, err.Error())
		default:
			samples.Fail(i, err.Error())
		}
	}
	reading = samples.Reading()
	return reading, unprimed && reading.Error != ""
}
