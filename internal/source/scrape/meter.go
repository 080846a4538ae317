package scrape

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/internal/decide"
	"github.com/bellows-autoscaler/bellows/internal/exposition"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

var errNoRateYet = errors.New("a rate needs a second scrape")

// meter works one formula out for one pod, from scrape to scrape.
type meter struct {
	sum, divisor total
	scraped      time.Time
	// err is why the last scrape added no point.
	err    error
	points []point
}

// point is what one scrape found.
type point struct {
	sum, divisor float64
	// A rate covers the span before its time. A level has no span.
	time time.Time
	span time.Duration
	// stamped is the oldest timestamp that the page gave, if any.
	stamped time.Time
}

func (m *meter) record(formula *source.Formula, series []exposition.Series, now time.Time, restarted bool) {
	if restarted {
		m.sum, m.divisor = total{}, total{}
	}
	p, elapsed := point{time: now, divisor: 1}, now.Sub(m.scraped)
	var divisorErr error
	p.sum, m.err = m.sum.update(formula, formula.Sum, series, elapsed, &p)
	if len(formula.Divisors) > 0 {
		p.divisor, divisorErr = m.divisor.update(formula, formula.Divisors, series, elapsed, &p)
	}
	if m.scraped, m.err = now, cmp.Or(m.err, divisorErr); m.err != nil {
		return
	}
	// Half a step less, so that jitter does not decide how many points there are.
	window := formula.Window - min(elapsed, formula.Window)/2
	m.points = append(slices.DeleteFunc(m.points, func(old point) bool { return now.Sub(old.time) >= window }), p)
}

// sample is the mean over the window. Rates are weighted by their spans.
func (m *meter) sample() (decide.Sample, error) {
	if m.err != nil || len(m.points) == 0 {
		return decide.Sample{}, cmp.Or(m.err, errNoAnswerYet)
	}
	var sum, divisor float64
	for _, p := range m.points {
		weight := cmp.Or(p.span.Seconds(), 1)
		sum, divisor = sum+weight*p.sum, divisor+weight*p.divisor
	}
	if !source.Finite(sum / divisor) {
		return decide.Sample{}, errors.New("what it is divided by is 0")
	}
	first, last := m.points[0], m.points[len(m.points)-1]
	sample := decide.Sample{Value: source.Milli(sum / divisor), Time: last.time, Window: last.time.Sub(first.time) + first.span}
	if !last.stamped.IsZero() && last.stamped.Before(last.time) {
		sample.Time = last.stamped
	}
	return sample, nil
}

// total adds up the series that match some selectors.
type total struct {
	// counters holds the last value of each, so that one restarting or going away
	// does not disturb the others.
	counters map[uint64]counter
}

// counter is one series at its last new value.
type counter struct {
	value float64
	time  time.Time
	// rate is from the value before, if there was one.
	rate    float64
	hasRate bool
}

// next keeps the rate while a page repeats a series' timestamp.
func (c counter) next(value float64, at time.Time) counter {
	switch {
	case c.time.IsZero():
		return counter{value: value, time: at}
	case !at.After(c.time):
		return c
	case value < c.value:
		c.value = 0
	}
	return counter{value, at, (value - c.value) / at.Sub(c.time).Seconds(), true}
}

// update returns the gauges' values plus the counters' rises a second.
func (t *total) update(formula *source.Formula, selectors []exposition.Selector, page []exposition.Series, elapsed time.Duration, p *point) (sum float64, err error) {
	before, matched, measured := t.counters, 0, 0
	t.counters = nil
	for i := range page {
		series := &page[i]
		if !slices.ContainsFunc(selectors, func(s exposition.Selector) bool { return s.Matches(series) }) || !hasLabels(series, formula.Labels) {
			continue
		}
		if matched++; !source.Finite(series.Value) {
			t.counters = nil
			return 0, fmt.Errorf("%s is not a finite number", series.Name)
		}
		if !series.Time.IsZero() && (p.stamped.IsZero() || series.Time.Before(p.stamped)) {
			p.stamped = series.Time
		}
		if !ptr.Deref(formula.Cumulative, series.Cumulative) {
			sum, measured = sum+series.Value, measured+1
			continue
		}
		if t.counters == nil {
			t.counters = make(map[uint64]counter, len(before))
		}
		id := identify(series)
		c := before[id].next(series.Value, cmp.Or(series.Time, p.time))
		if t.counters[id] = c; c.hasRate {
			sum, measured, p.span = sum+c.rate, measured+1, elapsed
		}
	}
	switch {
	case matched == 0:
		return 0, fmt.Errorf("its page has no matching series of %s: check the name, the labels and the path", selectors[0].Name)
	case measured == 0, t.counters != nil && before == nil:
		return 0, errNoRateYet
	}
	return sum, nil
}

func hasLabels(series *exposition.Series, selector labels.Selector) bool {
	if selector == nil {
		return true
	}
	set := labels.Set{}
	for _, label := range series.Labels {
		set[label.Name] = label.Value
	}
	return selector.Matches(set)
}

var seed = maphash.MakeSeed()

// identify does not depend on the order of the labels.
func identify(series *exposition.Series) uint64 {
	id := maphash.String(seed, series.Name)
	for _, label := range series.Labels {
		id += maphash.Comparable(seed, label)
	}
	return id
}
