package rules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/promql/parser"

	"github.com/bellows-autoscaler/bellows/internal/source/promql"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// queryRules check PromQL with Prometheus's own parser.
var queryRules = []*Rule{
	{
		Name: "invalid-query", Severity: Error, check: checkInvalidQuery,
		Cause: "A PromQL query has a syntax error, returns a range or text, or still holds a variable of a Grafana " +
			"dashboard. It is a warning if another server's dialect, such as VictoriaMetrics's, may accept it. " +
			"The rule reads `from.prometheus` and the annotations of Zalando's kube-metrics-adapter.",
		Fix: "Correct the query, and try it in Prometheus.",
	},
	{
		Name: "raw-counter", Severity: Warning, check: checkRawCounter,
		Cause: "A query returns a counter's value and not its rate. That only grows, so the workload scales up and " +
			"never down. The rule recognizes a counter by its name, such as `_total`. " +
			"Where an adapter has the query, such a name is reported for information.",
		Fix: "Wrap the counter in `rate(...[1m])`, inside any `sum`.",
	},
}

var (
	// grafanaBuiltIn matches a variable that every dashboard has, such as $__rate_interval.
	grafanaBuiltIn = regexp.MustCompile(`\$\{?__\w+\}?`)
	// grafanaVariable matches a dashboard's own variable. Those of envsubst are in upper case by convention.
	grafanaVariable = regexp.MustCompile(`\$[a-z]\w*|\[\[\w+\]\]`)
	// renderedLater matches the placeholders of envsubst, Flux, Kustomize and Go templates.
	renderedLater = regexp.MustCompile(`\$[{(A-Z]|\{\{`)
)

func checkInvalidQuery(s *subject) {
	for _, q := range s.promQueries() {
		if s.readsInCluster(q.metric) {
			continue
		}
		subject := "the query of " + q.metric.Name
		builtIn := grafanaBuiltIn.FindString(q.text)
		switch {
		case builtIn != "":
			s.report(q.path, subject+" holds "+builtIn+", which only Grafana fills in",
				"Write the value out. For a rate's window, take at least four scrape intervals, such as 1m.")
		case s.cluster == nil && renderedLater.MatchString(q.text):
			// What the query will be is not known yet.
		case q.err != nil && promql.IsMalformed(q.text):
			s.report(q.path, subject+" is not valid PromQL: "+describeParseError(q), s.rule.Fix)
		case q.err != nil:
			s.reportAs(Warning, q.path,
				subject+" is not valid, assuming that its server is Prometheus: "+describeParseError(q), s.rule.Fix)
		case q.expr.Type() == parser.ValueTypeMatrix, q.expr.Type() == parser.ValueTypeString:
			s.report(q.path, subject+" returns a "+parser.DocumentedType(q.expr.Type())+", but a metric needs a number",
				"Reduce it to one value, with a function such as rate or avg_over_time.")
		default:
			s.reportVariableInMatcher(q)
		}
	}
}

func describeParseError(q promQuery) string {
	errs, ok := errors.AsType[parser.ParseErrors](q.err)
	if !ok || len(errs) == 0 {
		return text.Line(q.err.Error(), 200)
	}
	position := min(max(int(errs[0].PositionRange.Start), 0), len(q.text))
	return fmt.Sprintf("%s, at character %d", text.Line(errs[0].Err.Error(), 200), position+1)
}

// reportVariableInMatcher reports a variable inside quotes. The query is valid with it, but matches no series.
func (s *subject) reportVariableInMatcher(q promQuery) {
	for _, matcher := range slices.Concat(parser.ExtractSelectors(q.expr)...) {
		if variable := grafanaVariable.FindString(matcher.Value); variable != "" {
			s.reportAs(Warning, q.path,
				fmt.Sprintf("the query of %s matches %s against %s, which looks like a variable of a dashboard",
					q.metric.Name, matcher.Name, variable),
				"Write the value out, unless a tool fills it in before the file is applied.")
			return
		}
	}
}

func checkRawCounter(s *subject) {
	queries := s.promQueries()
	for _, q := range queries {
		if q.expr == nil {
			continue
		}
		if counter := rawCounterIn(q.expr); counter != "" {
			s.report(q.path,
				fmt.Sprintf("by its name, %s is a counter, and the query of %s takes no rate of it; "+
					"the value then only grows, and the workload never scales down", counter, q.metric.Name),
				"Write rate("+counter+"[1m]) in its place, with the same labels, and set the target to a rate.")
		}
	}
	for i, spec := range s.Spec.Metrics {
		m := &s.plan.Metrics[i]
		hasQuery := slices.ContainsFunc(queries, func(q promQuery) bool { return q.metric == m })
		if spec.From == nil && !hasQuery && !m.Source.IsResource() && strings.HasSuffix(m.Name, "_total") {
			s.reportAs(Info, metricPath(i),
				"by its name, "+m.Name+" is a counter; unless its adapter serves a rate of it, the value only grows",
				"Check that the adapter's query takes a rate.")
		}
	}
}
