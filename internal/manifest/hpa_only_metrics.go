package manifest

import (
	"fmt"
	"strings"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
)

// HPAOnlyMetricFix is the fix for each metric that MetricsThatNeedAnHPA returns.
const HPAOnlyMetricFix = "Keep the HPA, and give the Autoscaler an hpaRef to it in place of the metrics, " +
	"as `bellows adopt` does."

// HPAOnlyMetric is a metric that its adapter collects only while an HPA names it.
type HPAOnlyMetric struct {
	// Path is the path of the field by which the adapter was recognized.
	Path    string
	Message string
}

// MetricsThatNeedAnHPA returns the metrics that would no longer be collected if an Autoscaler
// replaced the HPA. Some adapters watch HPAs to learn what to collect.
func MetricsThatNeedAnHPA(a *v1alpha1.Autoscaler) (found []HPAOnlyMetric) {
	usesAdapter := false
	for i, m := range a.Spec.Metrics {
		if m.From != nil {
			continue
		}
		usesAdapter = usesAdapter || m.Pods != nil || m.Object != nil || m.External != nil
		if m.External != nil && strings.HasPrefix(strings.ToLower(m.External.Metric.Name), "datadogmetric@") {
			found = append(found, HPAOnlyMetric{
				Path:    fmt.Sprintf("spec.metrics[%d].external.metric.name", i),
				Message: "Datadog's Cluster Agent collects " + m.External.Metric.Name + " only while an HPA names it",
			})
		}
	}
	for key := range a.Annotations {
		if usesAdapter && strings.HasPrefix(key, "metric-config.") {
			return append(found, HPAOnlyMetric{
				Path: "metadata.annotations",
				Message: "Zalando's kube-metrics-adapter reads metric-config.* annotations only on an HPA, " +
					"and collects nothing without one",
			})
		}
	}
	return found
}
