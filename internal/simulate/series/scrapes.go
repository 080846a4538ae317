package series

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
)

// Request asks for the scrapes that held some metrics.
type Request struct {
	// Namespace is that of the objects that the series are about. It is empty for series that are about none.
	Namespace string
	// Metrics are what to read. A scrape counts only if it has the first.
	Metrics []Metric
	// Own names the labels that the exporter puts on the first metric, apart from namespace. Its others are the
	// target's.
	Own []model.LabelName
	// Times are the ends of the steps. Of several scrapes in one step, only the last is seen.
	Times promapi.Range
}

// Metric selects some series.
type Metric struct {
	Name     string
	Matchers []string
}

// Series is one series, with the labels that Prometheus stored.
type Series struct {
	Name   string
	labels model.Metric
}

// Label returns a label as the exporter served it.
func (s *Series) Label(name model.LabelName) string {
	return string(cmp.Or(s.labels[exported+name], s.labels[name]))
}

// Sample is a series's value in one scrape.
type Sample struct {
	*Series
	Value float64
}

// Scrape is the samples that one target served at one time.
type Scrape struct {
	// Time is the end of the step in which the page was scraped.
	Time    time.Time
	Samples []Sample
}

// Value returns the first sample of a metric.
func (s *Scrape) Value(metric string) (value float64, found bool) {
	for _, sample := range s.Samples {
		if sample.Name == metric {
			return sample.Value, true
		}
	}
	return 0, false
}

// Target is one exporter as one Prometheus saw it. Each member of an HA pair is a target of its own.
type Target struct {
	// ID is the same for one target in every answer.
	ID string
	// Scrapes are oldest first.
	Scrapes []*Scrape
}

// Scrapes returns the targets that served the metrics, sorted by ID.
//
// It asks for the last sample within each step, and not for the value at its end. So a series ends with its last
// sample even where no staleness marker was written, and all figures of a page belong to one moment.
func (s *Server) Scrapes(ctx context.Context, r Request) ([]Target, error) {
	pages := map[string]map[model.Time]*Scrape{}
	var targetLabels []model.LabelName
	// The first metric is read first, so a scrape that arrives between the queries is left out whole.
	for i, metric := range r.Metrics {
		matrix, err := s.finite(ctx, s.lastInStep(r.Namespace, metric, r.Times.Step), r.Times)
		if err != nil || i == 0 && len(matrix) == 0 {
			return nil, err
		}
		if i == 0 {
			targetLabels = labelsOfTargets(matrix, r.Own)
		}
		for _, stream := range matrix {
			id := targetID(stream.Metric, targetLabels)
			if i == 0 && pages[id] == nil {
				pages[id] = map[model.Time]*Scrape{}
			}
			addSamples(pages[id], &Series{metric.Name, stream.Metric}, stream.Values, i == 0)
		}
	}
	var targets []Target
	for _, id := range slices.Sorted(maps.Keys(pages)) {
		oldestFirst := func(a, b *Scrape) int { return a.Time.Compare(b.Time) }
		targets = append(targets, Target{id, slices.SortedFunc(maps.Values(pages[id]), oldestFirst)})
	}
	return targets, nil
}

func addSamples(pages map[model.Time]*Scrape, series *Series, points []model.SamplePair, create bool) {
	for _, point := range points {
		if create && pages[point.Timestamp] == nil {
			pages[point.Timestamp] = &Scrape{Time: point.Timestamp.Time()}
		}
		if page := pages[point.Timestamp]; page != nil {
			page.Samples = append(page.Samples, Sample{series, float64(point.Value)})
		}
	}
}

func (s *Server) lastInStep(namespace string, m Metric, step time.Duration) string {
	last := Over("last_over_time", step)
	if namespace == "" {
		return fmt.Sprintf(last, s.selector(m.Name, m.Matchers...))
	}
	return s.inNamespace(last, namespace, m)
}

func labelsOfTargets(matrix model.Matrix, own []model.LabelName) []model.LabelName {
	names := map[model.LabelName]bool{}
	for _, stream := range matrix {
		for name := range stream.Metric {
			names[name] = true
		}
	}
	// Under honor_labels, a series that has a container of its own loses the target's.
	for _, name := range append([]model.LabelName{model.MetricNameLabel, "namespace", "container"}, own...) {
		delete(names, name)
		delete(names, exported+name)
	}
	return slices.Sorted(maps.Keys(names))
}

func targetID(labels model.Metric, names []model.LabelName) string {
	target := model.LabelSet{}
	for _, name := range names {
		if value := labels[name]; value != "" {
			target[name] = value
		}
	}
	return target.String()
}
