package rules

import (
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/defaults"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

var openRequestsUnseen = &Rule{
	Name: "open-requests-unseen", Severity: Warning, check: withActivation(checkOpenRequestsUnseen),
	Cause: "Traffic is measured only by counters or by CPU, which need not move while a request is open. " +
		"The workload can then be scaled to zero in the middle of a long request. The rule recognizes a counter by " +
		"its `seriesType`, its name or its query. With an `idleAfter` of five minutes or more it is for information.",
	Fix: "Add a gauge of open requests as a second metric, or raise `terminationGracePeriodSeconds` and finish " +
		"open requests after SIGTERM.",
}

var (
	// nameOfCounter matches the name of a counter, or of the rate that an adapter makes of one. A selector may follow.
	nameOfCounter = regexp.MustCompile(`(?i)^[^{]*(_total|_count|per.?(second|minute)|[qr]ps|(\b|_)rate)\s*(\{|$)`)
	// nameOfOpenRequests matches the name of a gauge that has a counter's suffix, such as active_request_count.
	nameOfOpenRequests = regexp.MustCompile(`(?i)^[^{]*(in.?flight|in.?progress|active|open|concurren|current|pending)`)
	rateInQuery        = regexp.MustCompile(`\b(i?rate|increase)\s*\(`)
)

func checkOpenRequestsUnseen(s *subject) {
	const defaultGrace = corev1.DefaultTerminationGracePeriodSeconds
	// Whoever has raised the grace period has allowed for long requests.
	if s.hasTemplate() && ptr.Deref(s.podSpec().TerminationGracePeriodSeconds, defaultGrace) > defaultGrace {
		return
	}
	if !policy.AllowsZero(&s.Spec) {
		return
	}
	activation := s.plan.Activation
	var kind string
	for i, spec := range policy.Metrics(&s.Spec) {
		m := &s.plan.Metrics[i]
		isResource := m.Source.IsResource()
		switch {
		case !isResource && !looksLikeCounter(m.Name, spec.From):
			return
		case m.Name != activation.Metric:
		case isResource:
			kind = "is the only sign of traffic, and"
		default:
			kind = "looks like a counter, which"
		}
	}
	if kind == "" {
		return
	}
	severity := Info
	if activation.IdleAfter < defaults.ActivationIdleAfter {
		severity = Warning
	}
	s.reportAs(severity, "spec.activation.metric",
		fmt.Sprintf("%s %s does not show a request that is still open, so %s can be scaled to zero %s into a long one",
			activation.Metric, kind, s.Target(), text.Duration(activation.IdleAfter)),
		"Add a gauge of open requests as a second metric: the workload stays awake while it is above 0. "+
			"Or give the pods a longer grace period with terminationGracePeriodSeconds, "+
			"and finish open requests after SIGTERM.")
}

// looksLikeCounter guesses whether a metric counts only the requests that have begun or ended.
func looksLikeCounter(name string, from *v1alpha1.MetricSource) bool {
	names := []string{name}
	switch {
	case from == nil:
	case from.Prometheus != nil:
		return rateInQuery.MatchString(from.Prometheus.Query)
	case from.Scrape == nil:
	case from.Scrape.SeriesType != "":
		return from.Scrape.SeriesType == v1alpha1.SeriesCounter
	case len(from.Scrape.Series) > 0:
		names = from.Scrape.Series
	}
	return !slices.ContainsFunc(names, func(name string) bool {
		return !nameOfCounter.MatchString(name) || nameOfOpenRequests.MatchString(name)
	})
}
