package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"

	promlabels "github.com/prometheus/prometheus/model/labels"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Metric is a name in the custom or the external API, with what gives it.
type Metric struct {
	Name string
	// Resource is what a custom metric describes.
	Resource   Resource
	Namespaced bool
	Rule       *Rule
	Series     string
	// Hides is the metric that an earlier rule or series gives under the same name, or nil.
	Hides *Metric

	label, namespaceLabel string
}

// Request is what a caller asks of a metric.
type Request struct {
	Namespace string
	// Names are those of the objects. An external metric has none.
	Names []string
	// Selector is the metric's own, not that of the objects. It may be nil.
	Selector labels.Selector
}

// RequestError is a request that cannot be put into a query.
type RequestError struct{ Message string }

func (e *RequestError) Error() string { return e.Message }

// Query returns the PromQL that answers a request. Equal requests give equal text, in whatever order their names come.
func (m *Metric) Query(request Request) (string, error) {
	f := fields{Series: m.Series}
	if err := f.selectBy(request.Selector); err != nil {
		return "", err
	}
	if m.Namespaced {
		if m.namespaceLabel == "" {
			return "", fmt.Errorf("%s.resources maps no label to the namespace: add one to its overrides", m.Rule.Path)
		}
		f.require(m.namespaceLabel, true, request.Namespace)
	}
	if !m.Rule.External {
		f.require(m.label, true, request.Names...)
		f.GroupBySlice = []string{m.label}
	}
	return f.render(m.Rule.query)
}

// fields are what a query's template can use.
type fields struct {
	Series       string
	GroupBySlice []string

	matchers []*promlabels.Matcher
	values   map[string][]string
}

// GroupBy is for a by clause.
func (f *fields) GroupBy() string { return strings.Join(f.GroupBySlice, ",") }

// LabelMatchers is for the inside of a selector's braces.
func (f *fields) LabelMatchers() string { return joinMatchers(f.matchers) }

var plainValue = regexp.MustCompile(`^[\w.:-]*$`)

// LabelValuesByName has each label's values, joined by |. The template chooses the quotes and the operator around them,
// so no escaping would be right everywhere, and a value that needs any is refused.
func (f *fields) LabelValuesByName() (map[string]string, error) {
	joined := map[string]string{}
	for label, values := range f.values {
		for _, value := range values {
			if !plainValue.MatchString(value) {
				return nil, &RequestError{fmt.Sprintf("%q cannot stand in a query unquoted", value)}
			}
		}
		joined[label] = strings.Join(values, "|")
	}
	return joined, nil
}

func (f *fields) selectBy(selector labels.Selector) error {
	if selector == nil {
		return nil
	}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		switch r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			f.require(r.Key(), true, r.ValuesUnsorted()...)
		case selection.NotEquals, selection.NotIn:
			f.require(r.Key(), false, r.ValuesUnsorted()...)
		case selection.Exists:
			f.require(r.Key(), false, "")
		case selection.DoesNotExist:
			f.require(r.Key(), true, "")
		default:
			return &RequestError{fmt.Sprintf("PromQL cannot compare labels as numbers, as %s asks", r.String())}
		}
	}
	return nil
}

// require adds that a label has one of the values, or none of them. In LabelValuesByName the last call for a label
// wins, so a selector cannot replace the namespace or the objects.
func (f *fields) require(label string, among bool, values ...string) {
	values = slices.Compact(slices.Sorted(slices.Values(values)))
	if among {
		if f.values == nil {
			f.values = map[string][]string{}
		}
		f.values[label] = values
	}
	f.matchers = append(f.matchers, matcher(label, among, values...))
}

// matcher returns a matcher that can only be printed. Compiling an expression of thousands of names would be wasted.
func matcher(label string, among bool, values ...string) *promlabels.Matcher {
	one, several := promlabels.MatchEqual, promlabels.MatchRegexp
	if !among {
		one, several = promlabels.MatchNotEqual, promlabels.MatchNotRegexp
	}
	if len(values) == 1 {
		return &promlabels.Matcher{Type: one, Name: label, Value: values[0]}
	}
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = regexp.QuoteMeta(value)
	}
	return &promlabels.Matcher{Type: several, Name: label, Value: strings.Join(quoted, "|")}
}

// joinMatchers relies on Prometheus's own printer to quote the values, and the names that need it.
func joinMatchers(matchers []*promlabels.Matcher) string {
	printed := make([]string, len(matchers))
	for i, m := range matchers {
		printed[i] = m.String()
	}
	return strings.Join(printed, ",")
}

func (f *fields) render(t *template.Template) (string, error) {
	var query strings.Builder
	if err := t.Execute(&query, f); err != nil {
		return "", err
	}
	return query.String(), nil
}
