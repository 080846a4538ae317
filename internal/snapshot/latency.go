package snapshot

import (
	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
)

// latencyReading stands in for the latency, which only the controller can read. It reads as idle, so that the
// engine learns nothing from it, and fails only if the controller's own reading does.
func (r reportedMetric) latencyReading() *decide.Reading {
	recorded := RecordedMetric(r.status, r.index)
	if recorded != nil && recorded.Adaptive != nil && recorded.Adaptive.Latency != nil &&
		recorded.Adaptive.Latency.State == v1alpha1.LatencyUnknown {
		return &decide.Reading{Error: "the controller cannot read it"}
	}
	return &decide.Reading{Latency: &decide.Latency{Idle: true}}
}
