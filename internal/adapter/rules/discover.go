package rules

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
)

// listTimeout bounds each request, so that one slow selector cannot keep the other rules from being listed.
const listTimeout = time.Minute

// Listing is what discovery found for one rule.
type Listing struct {
	Rule *Rule
	// Series are the names that seriesQuery selects, before any filter.
	Series []string
	// Metrics are those that the rule gives, including any that a later rule hides.
	Metrics []Metric
	// Err is why Prometheus could not be asked. The other fields are then those of the previous catalog.
	Err error
}

// Discover asks Prometheus which metrics the rules give, among the series seen since a time. It asks for names and
// never for series, so its cost does not grow with their number. A rule that cannot be listed keeps what it had in the
// previous catalog, which may be nil.
func (s *Set) Discover(
	ctx context.Context, prometheus *promapi.Client, resources Resources, since time.Time, previous *Catalog,
) *Catalog {
	d := &discovery{
		prometheus: prometheus, resources: resources, since: since, ageSeconds: int(time.Since(since).Seconds()) + 1,
		answers: map[question]listed{}, ended: map[string]bool{},
	}
	var listings []Listing
	for _, rule := range slices.Concat(s.Custom, s.External) {
		listing, err := d.list(ctx, rule)
		if err != nil {
			listing = previous.listingOf(rule)
			listing.Err = err
		}
		listings = append(listings, listing)
	}
	d.dropEnded(ctx, listings)
	return newCatalog(s, resources, listings)
}

// dropEnded removes each metric whose series have ended but would still hide another's name. The index lists a series
// for hours after its last sample, which would be an outage for whoever renames one. Only a contested name is worth the
// cost of reading samples.
func (d *discovery) dropEnded(ctx context.Context, listings []Listing) {
	claims := map[key]int{}
	for _, listing := range listings {
		for _, m := range listing.Metrics {
			claims[m.key()]++
		}
	}
	for i, listing := range slices.Backward(listings) {
		for j, m := range slices.Backward(listing.Metrics) {
			if claims[m.key()] > 1 && listing.Err == nil && d.hasEnded(ctx, &m) {
				claims[m.key()]--
				listings[i].Metrics = slices.Delete(listings[i].Metrics, j, j+1)
			} else {
				claims[m.key()] = 0
			}
		}
	}
}

// hasEnded reports whether a metric's series have no recent sample. If the query fails, it reports false.
func (d *discovery) hasEnded(ctx context.Context, m *Metric) bool {
	query := fmt.Sprintf("count(count_over_time(%s[%ds]))",
		m.Rule.selecting(matcher(model.MetricNameLabel, true, m.Series)), d.ageSeconds)
	ended, known := d.ended[query]
	if !known {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		points, err := Ask(ctx, d.prometheus, query)
		ended = err == nil && len(points) == 0
		d.ended[query] = ended
	}
	return ended
}

type discovery struct {
	prometheus *promapi.Client
	resources  Resources
	since      time.Time
	ageSeconds int
	// These let rules with one seriesQuery share their requests.
	answers map[question]listed
	ended   map[string]bool
}

type question struct {
	selector string
	labels   bool
}

type listed struct {
	names []string
	err   error
}

func (d *discovery) ask(ctx context.Context, q question) ([]string, error) {
	answer, known := d.answers[q]
	if !known {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		list := d.prometheus.MetricNames
		if q.labels {
			list = d.prometheus.LabelNames
		}
		names, caveats, err := list(ctx, q.selector, d.since)
		if err == nil {
			err = partial(caveats)
		}
		slices.Sort(names)
		answer = listed{names, err}
		d.answers[q] = answer
	}
	return answer.names, answer.err
}

func (d *discovery) list(ctx context.Context, rule *Rule) (listing Listing, err error) {
	listing.Rule = rule
	listing.Series, err = d.ask(ctx, question{selector: rule.selecting()})
	if err != nil {
		return listing, err
	}
	names := map[string]string{}
	for _, series := range listing.Series {
		if name, ok := rule.NameOf(series); ok {
			names[series] = name
		}
	}
	base := Metric{Rule: rule, namespaceLabel: rule.mapping.labelOf(namespaces)}
	add := func(m Metric, found []string) {
		for _, series := range found {
			if name, ok := names[series]; ok {
				m.Name = name
				m.Series = series
				listing.Metrics = append(listing.Metrics, m)
			}
		}
	}
	if rule.External || len(names) == 0 {
		base.Namespaced = rule.namespaced()
		add(base, listing.Series)
		return listing, nil
	}
	labels, err := d.ask(ctx, question{selector: rule.selecting(), labels: true})
	if err != nil {
		return listing, err
	}
	for _, a := range rule.mapping.associate(labels, d.resources) {
		found, err := d.ask(ctx, question{selector: rule.selecting(matcher(a.label, false, ""))})
		if err != nil {
			return listing, err
		}
		base.label = a.label
		base.Resource = a.resource
		base.Namespaced = !a.resource.rootScoped()
		add(base, found)
	}
	return listing, nil
}

// UnknownResources returns a problem for each override of a custom rule that names none of a cluster's resources.
func (s *Set) UnknownResources(resources Resources) (problems Problems) {
	for _, rule := range s.Custom {
		for _, label := range slices.Sorted(maps.Keys(rule.Resources.Overrides)) {
			name := schema.GroupResource(rule.Resources.Overrides[label])
			if _, known := resources.Find(name); !known {
				problems = append(problems, Problem{
					Reason: UnknownResource, Path: rule.Path + ".resources.overrides." + label,
					Message: fmt.Sprintf("the cluster has no resource %s", name),
					Fix:     "Name one that kubectl api-resources lists",
				})
			}
		}
	}
	return problems
}
