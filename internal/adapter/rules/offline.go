package rules

import (
	"slices"
	"strings"
)

// This file has what the rules tell without Prometheus, for the commands that check and explain them.

// Values is the part of a chart's values that LoadValues reads.
type Values struct {
	Rules chartRules `json:"rules"`
}

// Givers returns the rules that may give a name, in their order.
func (s *Set) Givers(name string, external bool) []*Rule {
	rules := s.Custom
	if external {
		rules = s.External
	}
	return slices.DeleteFunc(slices.Clone(rules), func(r *Rule) bool { return !r.MayGive(name) })
}

// MayDescribe reports whether a custom rule may map a label to the objects of a kind. It errs towards true, since only
// a cluster knows the plural of a kind.
func (r *Rule) MayDescribe(kind string) bool {
	stem := strings.TrimSuffix(strings.ToLower(kind), "y")
	for _, override := range r.Resources.Overrides {
		if strings.HasPrefix(strings.ToLower(override.Resource), stem) {
			return true
		}
	}
	return r.Resources.Template != ""
}

// Suppose returns the metric that a rule gives if its series exist. It reports false if only Prometheus can tell which
// series that is, or if the rule has no label for the resource.
func (r *Rule) Suppose(resource Resource, namespaced bool) (*Metric, bool) {
	series, known := r.onlySeries()
	m := &Metric{Rule: r, Series: series, Namespaced: r.namespaced(), namespaceLabel: r.mapping.labelOf(namespaces)}
	m.Name, _ = r.NameOf(series)
	if r.External {
		return m, known
	}
	m.Resource = resource
	m.Namespaced = namespaced
	m.label = r.mapping.labelOf(resource)
	return m, known && m.label != ""
}

// IsIn reports whether the problem is in a field, such as a rule, or in one inside it.
func (p Problem) IsIn(path string) bool { return p.Path == path || strings.HasPrefix(p.Path, path+".") }
