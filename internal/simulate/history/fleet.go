package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/bellows-autoscaler/bellows/internal/simulate/series"
	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

const (
	// maxSteps bounds a record's memory. A longer history gets longer steps.
	maxSteps = 15 * 24 * 60
	// retryPause gives a server that has failed a query a moment before the next.
	retryPause = time.Second
	// If a query fails for this many workloads, and has worked for none, the server is spared the rest.
	hopelessAfter = 4
)

// ErrNoUsage is the error of a record whose pods left no series.
var ErrNoUsage = errors.New("there is no " + series.CPUUsage + " for its pods in that time: " +
	"check --since and --prometheus-labels, that Prometheus scrapes cAdvisor, and that the label pod has the " +
	"names that Kubernetes gave the pods")

// Fleet reads the history of many workloads, with queries that each cover several in one namespace.
type Fleet struct {
	Server      *series.Server
	From, Until time.Time
	// ScrapeInterval is the time between two scrapes of cAdvisor. If it is 0, it is measured.
	ScrapeInterval time.Duration
}

// Member is one workload of a fleet.
type Member struct {
	Target workload.Target
	// HPA and Autoscaler name the objects that scale it. Either or both may be empty.
	HPA, Autoscaler string
	// WantsMemory asks for Record.Memory.
	WantsMemory bool
	// Namesake is another workload whose pods have the same pattern, if one is known.
	Namesake string
}

// Check returns an error if the server cannot be asked about a namespace at all.
func (f *Fleet) Check(ctx context.Context, namespace string) error {
	query := f.Server.Objects("count(%s)", namespace, series.Metric{Name: series.CPUUsage})
	_, _, err := f.Server.Range(ctx, query, promapi.Range{Start: f.Until, End: f.Until, Step: time.Minute})
	return err
}

// Read returns a record for each of some workloads of one namespace. It makes one request at a time. A failed query
// is repeated for each workload alone, and then ends up in that workload's record: the only errors that Read returns
// are a *series.ClustersError and that of the context.
func (f *Fleet) Read(ctx context.Context, members []Member) ([]*Record, error) {
	b := &batch{Fleet: f}
	for _, m := range members {
		b.entries = append(b.entries, &entry{Member: m, record: &Record{Start: f.From}})
	}
	renames, err := f.Server.Renames(ctx, members[0].Target.Namespace, f.From, f.Until,
		series.CPUUsage, podOwner, podRequests, podCreated)
	// Without an answer, the queries cost more but miss nothing.
	b.keptLabels = err == nil && !renames
	b.each(ctx, b.entries, b.survey, func(r *Record, err error) { r.Err = err })
	if b.clusters != nil {
		return nil, b.clusters
	}
	b.chooseSteps()
	b.each(ctx, b.readable(hasKnownOwners), b.findStrangers, query{what: "the pods' owners"}.fail)
	for _, e := range b.readable(func(e *entry) bool { return e.Namesake != "" && !e.byOwner }) {
		e.record.Err = fmt.Errorf("its pods cannot be told by their names from those of %s, and %s does not "+
			"tell them apart: check that Prometheus scrapes kube-state-metrics", e.Namesake, podOwner)
	}
	for _, q := range b.queries() {
		for _, group := range groupsOf(b.readable(q.isFor)) {
			b.each(ctx, group, func(ctx context.Context, some []*entry) error { return b.fetch(ctx, q, some) }, q.fail)
		}
	}
	records := make([]*Record, len(members))
	for i, e := range b.entries {
		records[i] = e.record
	}
	return records, ctx.Err()
}

// entry is a workload with its record so far.
type entry struct {
	Member
	record *Record
	// byOwner says that others' pods have names like its own, so that only their owners tell them apart.
	byOwner bool
	// strangeReplicaSets are named like its own, but belong to something else.
	strangeReplicaSets []string
}

// batch is one call of Fleet.Read.
type batch struct {
	*Fleet
	entries []*entry
	// keptLabels says that the pods' series have no renamed labels.
	keptLabels bool
	// interval is the longest time between two scrapes that a survey has found.
	interval time.Duration
	clusters *series.ClustersError
	// window is the range of a rate, and lastSample the shortest that has a sample of each running container.
	window, lastSample time.Duration
	// coarse is the step of the series that need no detail, and a multiple of step.
	step, coarse time.Duration
}

// readable returns the entries that have not failed, and are wanted. If wanted is nil, every entry is wanted.
func (b *batch) readable(wanted func(*entry) bool) []*entry {
	return slices.DeleteFunc(slices.Clone(b.entries), func(e *entry) bool {
		return e.record.Err != nil || wanted != nil && !wanted(e)
	})
}

// groupsOf divides entries into those that one query can cover.
func groupsOf(entries []*entry) [][]*entry {
	groups := [][]*entry{nil}
	for _, e := range entries {
		if e.byOwner {
			groups = append(groups, []*entry{e})
		} else {
			groups[0] = append(groups[0], e)
		}
	}
	return groups
}

// each reads for all entries at once, and if that fails, for one at a time.
func (b *batch) each(
	ctx context.Context, entries []*entry, read func(context.Context, []*entry) error, fail func(*Record, error),
) {
	if len(entries) == 0 || read(ctx, entries) == nil {
		return
	}
	select {
	case <-ctx.Done():
		return
	case <-time.After(retryPause):
	}
	var err error
	failures := 0
	for i, e := range entries {
		if failures < i || failures < hopelessAfter {
			err = read(ctx, entries[i:i+1])
		}
		if err != nil {
			failures++
			fail(e.record, err)
		}
	}
}

// survey finds how often the pods are scraped, and notices if several clusters have them.
func (b *batch) survey(ctx context.Context, entries []*entry) error {
	interval, err := b.pods(entries).Survey(ctx, b.From, b.Until)
	if clusters, ambiguous := errors.AsType[*series.ClustersError](err); ambiguous {
		b.clusters = clusters
		return nil
	}
	b.interval = max(b.interval, interval)
	return err
}

// chooseSteps takes the shortest window that always has two samples. An autoscaler follows the peaks of a noisy load,
// and pods are overloaded at them, so a smoother history would fit worse and look safer than it is. The price is a
// dip at each missed scrape, which the stabilization window hides as long as they are rare.
func (b *batch) chooseSteps() {
	interval := cmp.Or(b.ScrapeInterval, b.interval, time.Minute)
	b.step = roundUp(max(2*interval, b.Until.Sub(b.From)/maxSteps), time.Minute)
	b.window = 2*interval + series.SampleJitter
	b.lastSample = interval + series.SampleJitter
	b.coarse = roundUp(max(15*time.Minute, b.window), b.step)
	for _, e := range b.entries {
		e.record.Step = b.step
	}
}

func roundUp(d, unit time.Duration) time.Duration { return (d + unit - 1).Truncate(unit) }

// fetch runs a query over the whole history, a few days at a time at most, and stores its answer in the records.
func (b *batch) fetch(ctx context.Context, q query, entries []*entry) error {
	// Prometheus visits each pod of a range at each of its steps, so short ranges cost less when pods come and go.
	const pageSteps, longestPage = 720, 4 * 24 * time.Hour
	expression, owner := q.write(entries)
	answers := make([]ByName, len(entries))
	first := b.From.Add(q.lead)
	span := max(min(pageSteps*q.step, longestPage.Truncate(q.step)), q.step)
	for start := first; !start.After(b.Until); start = start.Add(span) {
		page := promapi.Range{Start: start, End: start.Add(min(span-q.step, b.Until.Sub(start))), Step: q.step}
		matrix, caveats, err := b.Server.Range(ctx, expression, page)
		if err != nil {
			return err
		}
		if caveats.Partial && q.required {
			return errors.New("the server marks its answer as partial (isPartial): try again when all of it is up")
		}
		for _, stream := range matrix {
			if i := owner(stream.Metric); i >= 0 && i < len(entries) {
				answers[i] = b.place(answers[i], string(stream.Metric[q.by]), stream.Values, q)
			}
		}
	}
	for i, e := range entries {
		q.store(e.record, answers[i])
	}
	return nil
}

// place writes points into the steps that they describe.
func (b *batch) place(into ByName, name string, points []model.SamplePair, q query) ByName {
	if into == nil {
		into = ByName{}
	}
	if into[name] == nil {
		into[name] = slices.Repeat(Series{math.NaN()}, int(b.Until.Sub(b.From)/b.step))
	}
	values := into[name]
	width := int(q.step / b.step)
	first := b.From.Add(q.lead)
	for _, point := range points {
		// A caching frontend may have moved the times to multiples of the step.
		from := int(point.Timestamp.Time().Sub(first).Round(q.step)/q.step) * width
		if value := float64(point.Value); value >= 0 && !math.IsInf(value, 0) {
			for i := max(from, 0); i < min(from+width, len(values)); i++ {
				values[i] = value
			}
		}
	}
	return into
}
