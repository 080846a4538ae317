package rules

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Catalog is the metrics that a Set gave at one discovery. It never changes.
type Catalog struct {
	Set       *Set
	Resources Resources
	// Listings has the custom rules and then the external ones.
	Listings []Listing

	metrics map[key]*Metric
}

// key has no resource for an external metric.
type key struct {
	name       string
	resource   schema.GroupResource
	namespaced bool
}

func (m *Metric) key() key {
	if m.Rule.External {
		return key{name: m.Name}
	}
	return key{m.Name, m.Resource.GroupResource(), m.Namespaced}
}

func newCatalog(set *Set, resources Resources, listings []Listing) *Catalog {
	c := &Catalog{Set: set, Resources: resources, Listings: listings, metrics: map[key]*Metric{}}
	for _, listing := range listings {
		for i := range listing.Metrics {
			m := &listing.Metrics[i]
			m.Hides = c.metrics[m.key()]
			c.metrics[m.key()] = m
		}
	}
	return c
}

// listingOf returns a copy of what was found for a rule, or for one like it in an earlier configuration that differs at
// most in its query.
func (c *Catalog) listingOf(rule *Rule) Listing {
	if c == nil {
		return Listing{Rule: rule}
	}
	for _, listing := range c.Listings {
		config := listing.Rule.RuleConfig
		config.MetricsQuery = rule.MetricsQuery
		if listing.Rule.External == rule.External && reflect.DeepEqual(config, rule.RuleConfig) {
			metrics := slices.Clone(listing.Metrics)
			for i := range metrics {
				metrics[i].Rule = rule
			}
			return Listing{Rule: rule, Series: listing.Series, Metrics: metrics}
		}
	}
	return Listing{Rule: rule}
}

// Metrics returns the custom and the external metrics, sorted by name.
func (c *Catalog) Metrics() []*Metric {
	return slices.SortedFunc(maps.Values(c.metrics), func(a, b *Metric) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Resource.Resource, b.Resource.Resource),
			cmp.Compare(a.Resource.Group, b.Resource.Group))
	})
}

// Custom finds a metric of a resource, named in the singular or the plural. A request is namespaced unless it is for a
// namespace, a node or the like. The error is a *NotFoundError.
func (c *Catalog) Custom(resource schema.GroupResource, name string, namespaced bool) (*Metric, error) {
	if known, ok := c.Resources.Find(resource); ok {
		resource = known.GroupResource()
	}
	return c.find(key{name, resource, namespaced}, false)
}

// External finds an external metric. The error is a *NotFoundError.
func (c *Catalog) External(name string) (*Metric, error) { return c.find(key{name: name}, true) }

func (c *Catalog) find(wanted key, external bool) (*Metric, error) {
	if m := c.metrics[wanted]; m != nil && m.Rule.External == external {
		return m, nil
	}
	closest := &NotFoundError{Name: wanted.name, Resource: wanted.resource, Step: NoRule}
	for _, listing := range c.Listings {
		step := listing.miss(wanted)
		if listing.Rule.External != external {
			if step < NoLabel {
				continue
			}
			step = OtherAPI
		}
		if step != NoRule && step >= closest.Step {
			closest.Step = step
			closest.Rule = listing.Rule
			closest.Err = listing.Err
		}
	}
	return nil, closest
}

// miss returns the step at which the rule fails to give a metric.
func (l *Listing) miss(wanted key) Step {
	if slices.ContainsFunc(l.Metrics, func(m Metric) bool {
		return m.Name == wanted.name && m.Resource.GroupResource() == wanted.resource
	}) {
		return OtherScope
	}
	// A rule that spells the name out is meant to give it, even if a typing error means that it never can.
	meant := l.Rule.as == wanted.name
	if !meant && !l.Rule.MayGive(wanted.name) {
		return NoRule
	}
	if slices.ContainsFunc(l.Series, func(series string) bool {
		name, _ := l.Rule.NameOf(series)
		return name == wanted.name
	}) {
		return NoLabel
	}
	_, only := l.Rule.OnlyName()
	switch {
	case l.Err != nil:
		return NotListed
	case !only && !meant:
		return NoName
	case len(l.Series) == 0:
		return NoSeries
	}
	return Filtered
}

// Step is where the search for a name ended. A later one came closer.
type Step int

// The steps.
const (
	// NoRule means that no rule can give the name.
	NoRule Step = iota
	// NoName means that a rule for many names could give this one, but no series leads to it.
	NoName
	// NoSeries means that the rule for the name selects no series.
	NoSeries
	// Filtered means that the rule for the name leaves out every series that it selects.
	Filtered
	// NotListed means that Prometheus could not be asked.
	NotListed
	// OtherAPI means that the name is an external metric's and a custom one was wanted, or the reverse.
	OtherAPI
	// NoLabel means that the series have no label that the rule maps to the resource.
	NoLabel
	// OtherScope means that the metric exists only outside namespaces, or only inside them.
	OtherScope
)

// NotFoundError says why a catalog has no such metric.
type NotFoundError struct {
	Name string
	// Resource is empty for an external metric.
	Resource schema.GroupResource
	Step     Step
	// Rule came closest to giving the name. It is nil for NoRule.
	Rule *Rule
	// Err is that of the rule's listing. It is left out of the message, since it may quote Prometheus.
	Err error
}

func (e *NotFoundError) Error() string {
	switch e.Step {
	case NoName:
		return "no series that the rules select is given the name " + e.Name
	case NoSeries:
		return fmt.Sprintf("%s would give %s, but its seriesQuery selects no series", e.Rule.Path, e.Name)
	case Filtered:
		return fmt.Sprintf("%s would give %s, but name.matches or seriesFilters leaves out every series",
			e.Rule.Path, e.Name)
	case NotListed:
		return fmt.Sprintf("%s may give %s, but Prometheus could not list its series", e.Rule.Path, e.Name)
	case OtherAPI:
		if e.Rule.External {
			return fmt.Sprintf("%s gives %s, but as an External metric", e.Rule.Path, e.Name)
		}
		return fmt.Sprintf("%s gives %s, but as a Pods or an Object metric", e.Rule.Path, e.Name)
	case NoLabel:
		return fmt.Sprintf("%s gives %s, but its series have no label that it maps to %s",
			e.Rule.Path, e.Name, e.Resource)
	case OtherScope:
		return fmt.Sprintf("%s gives %s for %s, but not in this scope: the metrics of nodes, namespaces and "+
			"persistent volumes are outside namespaces, and all others inside", e.Rule.Path, e.Name, e.Resource)
	default:
		return "no rule gives the name " + e.Name
	}
}
