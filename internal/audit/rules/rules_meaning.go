package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/metricname"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/manifest"
	"github.com/bellows-autoscaler/bellows/internal/quantity"
)

// meaningRules find a metric that does not measure what its target assumes.
var meaningRules = []*Rule{
	{
		Name: "memory-only", Severity: Warning, check: checkMemoryOnly,
		Cause: "Memory is the only metric. Most programs keep their memory when load moves to other pods, " +
			"so the workload scales up and never down.",
		Fix: "Scale on CPU, or on a measure of the work such as requests or queue length.",
	},
	{
		Name: "unserved-resource", Severity: Warning, check: checkUnservedResource,
		Cause: "A Resource or ContainerResource metric names something other than `cpu` or `memory`, " +
			"in lower case. The resource metrics API reports nothing else, so the metric always fails.",
		Fix: "Correct the name. For a GPU or another device, use a Pods metric from its exporter.",
	},
	{
		Name: "value-for-a-total", Severity: Warning, check: checkValueForATotal,
		Cause: "A `Value` target on a total, such as a queue's length, multiplies the replica count again at every " +
			"evaluation. One message too many then scales the workload to its maximum. " +
			"The rule recognizes a total by the metric's name or its source.",
		Fix: "Use `AverageValue`, which is the amount for one pod.",
	},
	{
		Name: "average-for-a-level", Severity: Warning, check: checkAverageForALevel,
		Cause: "An `AverageValue` target divides an Object or External metric by the number of pods. For a latency, " +
			"an age or a ratio, each added pod then loosens the target. The rule goes by the metric's name, " +
			"or by a quantile or a mean in its query.",
		Fix: "Use `Value`, or scale on an amount of work.",
	},
}

func checkMemoryOnly(s *subject) {
	isNotMemory := func(m decide.Metric) bool { return !m.IsResource(decide.Memory) }
	if len(s.plan.Metrics) == 0 || slices.ContainsFunc(s.plan.Metrics, isNotMemory) {
		return
	}
	s.report("spec.metrics",
		"memory is the only metric, and most programs keep their memory when pods are added, "+
			"so the workload may never scale down",
		"Scale on CPU, or on the requests or the queue that cause the memory use.")
}

// isUnservedResource reports whether a metric asks the resource metrics API for something that it does not report.
func isUnservedResource(m *decide.Metric) bool {
	return m.Source.IsResource() && m.Name != decide.CPU && m.Name != decide.Memory
}

func checkUnservedResource(s *subject) {
	for path, m := range s.validMetrics {
		if !isUnservedResource(m) || s.readsInCluster(m) {
			continue
		}
		path = sourcePath(path, m) + ".name"
		message := "the resource metrics API reports only cpu and memory, so " + m.Name + " can never be read"
		intended := strings.ToLower(strings.TrimSpace(m.Name))
		switch intended {
		case "mem", "ram":
			intended = decide.Memory
		case "cpus":
			intended = decide.CPU
		}
		if intended == decide.CPU || intended == decide.Memory {
			s.report(path, message, "Write name: "+intended+".", set(path, intended))
		} else {
			s.report(path, message, "Use a Pods metric from an exporter, such as NVIDIA's DCGM exporter for a GPU.")
		}
	}
}

// kindOf guesses what a metric measures, and names what the guess rests on, such as "its name".
func (s *subject) kindOf(m *decide.Metric) (kind metricname.Kind, evidence string) {
	for i, spec := range s.Spec.Metrics {
		if &s.plan.Metrics[i] == m && countsMessages(spec.From) {
			return metricname.Total, "its source"
		}
	}
	for _, q := range s.promQueries() {
		switch {
		case q.metric != m || q.expr == nil:
		case isQuantile(q.expr):
			return metricname.Time, "its query"
		case isMean(q.expr):
			return metricname.Ratio, "its query"
		}
	}
	return metricname.Guess(m.Name), "its name"
}

func checkValueForATotal(s *subject) {
	for path, m := range s.validMetrics {
		if m.TargetType != decide.Value {
			continue
		}
		kind, evidence := s.kindOf(m)
		if kind != metricname.Total || s.isDividedByItsQuery(m) {
			continue
		}
		s.report(path,
			fmt.Sprintf("by %s, %s looks like a total, which more pods do not lower at once; "+
				"while it is above %s, each evaluation multiplies the replica count again",
				evidence, narrate.MetricName(m), narrate.Target(m)),
			"Write type: AverageValue, with averageValue set to what one pod should handle.")
	}
}

// isDividedByItsQuery reports whether a metric's query, or its adapter's settings, show a division. A value that is
// divided by the pods is not a total.
func (s *subject) isDividedByItsQuery(m *decide.Metric) bool {
	for key, value := range s.Annotations {
		divides := strings.HasSuffix(key, "/per-replica") ||
			strings.HasSuffix(key, "/query") && strings.Contains(value, "/")
		if divides && strings.Contains(key, "."+m.Name+".") {
			return true
		}
	}
	return slices.ContainsFunc(s.promQueries(), func(q promQuery) bool {
		return q.metric == m && q.expr != nil && isQuotient(q.expr)
	})
}

func checkAverageForALevel(s *subject) {
	for path, m := range s.validMetrics {
		if m.TargetType != decide.AverageValue || m.Source.PerPod() {
			continue
		}
		kind, evidence := s.kindOf(m)
		what := "a ratio or an average"
		if kind == metricname.Time {
			what = "a time"
		}
		target := quantity.FromMilli(m.Target, false).String()
		message := fmt.Sprintf("by %s, %s looks like %s, but AverageValue divides it by the number of pods: "+
			"with 10 pods, it may reach 10 times the target of %s",
			evidence, narrate.MetricName(m), what, narrate.Target(m))
		fix := "Write type: Value and value: " + target + ", or scale on an amount of work."
		switch {
		case kind.IsLevel(), kind == metricname.Utilization && m.Source == decide.Object:
			path = sourcePath(path, m) + ".target"
			s.report(path, message, fix, toValueTarget(path, target)...)
		case kind == metricname.Utilization:
			// An External metric adds up its series, so this is right if there is one for each pod.
			s.reportAs(Info, path, message+", unless it has one series for each pod", fix)
		}
	}
}

func toValueTarget(path, value string) []manifest.Edit {
	return []manifest.Edit{
		set(path+".type", string(decide.Value)), set(path+".averageValue", "null"), setText(path+".value", value),
	}
}
