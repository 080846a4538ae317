package rules

import (
	"fmt"
	"slices"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// metricRules find the metrics that cannot be read, or only in part.
var metricRules = []*Rule{
	{
		Name: "metrics-api-missing", Severity: Error, Where: InCluster, check: checkMetricsAPIMissing,
		Cause: "The cluster does not serve the metrics API that a metric needs.",
		Fix: "Install metrics-server for CPU and memory, or an adapter for the other types; " +
			"or have Bellows [read them itself](sources.md).",
	},
	{
		Name: "metrics-api-unavailable", Severity: Error, Where: InCluster, check: checkMetricsAPIUnavailable,
		Cause: "The metrics API is registered, but its server does not answer.",
		Fix:   "Run `kubectl describe apiservice`, and check the server's pods.",
	},
	{
		Name: "metric-failing", Severity: Error, Where: InCluster, check: checkMetricFailing,
		Cause: "A metric cannot be computed. Until it can, the other metrics may scale the workload up, " +
			"but never down.",
		Fix: "Fix or remove the metric. An Autoscaler's `fallback` sets a replica count for such times.",
	},
	negativeReading,
	{
		Name: "missing-samples", Severity: Warning, Where: InCluster, check: checkMissingSamples,
		Cause: "Some Ready pods cannot be scraped. They count as busy for a scale-down, and as idle for a scale-up.",
		Fix:   "Fix the cause that the finding names, such as a NetworkPolicy that blocks Bellows.",
	},
	{
		Name: "stale-samples", Severity: Warning, Where: InCluster, check: checkStaleSamples,
		Cause: "Samples are more than five minutes old, or older than `maxSampleAge`. " +
			"The `Stock` strategy still acts on them.",
		Fix: "Fix the metric's source.",
	},
}

func checkMetricsAPIMissing(s *subject) {
	for i, reading := range s.cluster.Observation.Readings {
		if !reading.APIMissing {
			continue
		}
		m := &s.plan.Metrics[i]
		provider := "an adapter that serves it, such as prometheus-adapter"
		if m.Source.IsResource() {
			provider = "metrics-server"
		} else if m.Source == decide.External {
			provider += " or KEDA"
		}
		s.report("", reading.Error, "Install "+provider+".")
	}
}

func checkMetricsAPIUnavailable(s *subject) {
	for _, reading := range s.cluster.Observation.Readings {
		if reading.APIDown {
			s.report("", reading.Error+s.inactiveSince(),
				"Check that the pods behind that APIService are running, and that the API server can reach them.")
		}
	}
}

// causesWithOwnRule are the failures of a metric that another rule reports.
var causesWithOwnRule = []decide.Cause{
	decide.InvalidMetric, decide.NoRequest, decide.NoContainer, decide.StaleReading, decide.NegativeValue,
}

func checkMetricFailing(s *subject) {
	d := s.decision()
	for i := range d.Proposals {
		p := &d.Proposals[i]
		if p.Failure == nil {
			continue
		}
		reading := &s.cluster.Observation.Readings[i]
		hasOwnRule := reading.Denied || reading.APIMissing || reading.APIDown ||
			slices.Contains(causesWithOwnRule, p.Failure.Cause) || isUnservedResource(&p.Metric)
		noPodToMeasure := p.Metric.Source.PerPod() && (s.replicas() == 0 || s.noPodCanStart())
		if hasOwnRule || noPodToMeasure {
			continue
		}
		message := narrate.Proposal(p)
		if d.Outcome == decide.MetricsFailed && p == d.FirstFailed() {
			message = narrate.Decision(d)
		}
		if step := reading.FailedStep; step != "" {
			s.report(metricPath(i)+".from", message+s.inactiveSince()+"; "+narrate.FailedStep(step), adviceFor(step))
			continue
		}
		if reading.From == v1alpha1.ReadFromKubelet {
			// The cause is not in the spec, so the finding has no path.
			s.report("", message+s.inactiveSince(),
				"Bellows reads it from the kubelets. Check that it can reach them, and that it trusts "+
					"their certificates: the chart has kubelets.ca, and kubelets.insecureTLS for self-signed ones.")
			continue
		}
		message, fix := s.withTrace(i, message, "Fix the metric, or remove it.")
		s.report(metricPath(i), message+s.inactiveSince(), fix)
	}
}

// adviceFor says who can cure a failed step. The failure's own message says how.
func adviceFor(step decide.ReadStep) string {
	switch step {
	case decide.StepGrant:
		return "Check the names in this source. Only the administrator can grant a server to this namespace."
	case decide.StepQueue, decide.StepQuery:
		return "The server can be reached, so check what this source asks of it."
	default:
		return "Check the server and the settings for reaching it, which for a connection are the administrator's."
	}
}

func checkMissingSamples(s *subject) {
	s.reportRecordedRemarks(narrate.MissingSamples,
		"Fix the cause that is named. If the pods do not answer, check that no NetworkPolicy blocks Bellows.")
}

func checkStaleSamples(s *subject) {
	const fix = "Check the metric's source and the clocks of its machines."
	for _, p := range s.cluster.Guarded.Decision.Proposals {
		if p.Failure != nil && p.Failure.Cause == decide.StaleReading {
			s.report("",
				"the latest value of "+narrate.MetricName(&p.Metric)+" is from "+narrate.Moment(p.Failure.Since), fix)
		}
		for _, pods := range p.SetAside {
			// Pods that cannot start have old samples too, but pods-cannot-start gives the cause.
			if pods.Class != decide.Stale || s.allStuck(pods.Count, pods.Names) {
				continue
			}
			s.report("",
				fmt.Sprintf("the %s samples of %s are over %s old",
					narrate.MetricName(&p.Metric), narrate.PodNames(pods.Names, pods.Count),
					text.Duration(s.plan.MaxSampleAge)),
				fix)
		}
	}
}
