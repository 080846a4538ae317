package past

import (
	"math"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/engine/cause"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/simulate/series"
)

type frameKind int

const (
	// An autoscalerFrame has the figures of Bellows's last evaluation.
	autoscalerFrame frameKind = iota
	// An hpaFrame has an HPA's spec and status.
	hpaFrame
	// A workloadFrame has only the workload's count.
	workloadFrame
)

// frame is what one scrape recorded, and what follows from it.
type frame struct {
	kind frameKind
	time time.Time
	// interval is the usual time between two frames of this kind.
	interval time.Duration
	// replicas is the workload's count. current and desired are the counts before and after the last evaluation.
	replicas, current, desired int32
	// counted says that the count is that of the pods which cAdvisor saw.
	counted bool
	// bounds and metrics are nil if they were not recorded.
	bounds  *bounds
	metrics []metric
	// heldBy is the reason for which the count did not follow the metrics, if one was recorded.
	heldBy string
	// hasConditions says that an HPA's conditions were recorded, so that an empty heldBy means something.
	hasConditions bool
	// rescale is Bellows's last change, for some minutes after it.
	rescale *rescale

	// changes lead from the last frame's count to this one's.
	changes []change
	// replayed is the evaluation that the frame is taken to show. It is nil if there is too little to go by.
	replayed *replayed
}

type bounds struct{ min, max int32 }

// metric is one of the spec's metrics at the time of a frame.
type metric struct {
	decide.Metric
	// value is in the unit of the target. It is nil if the controller reported none.
	value *int64
	// replicas is what the metric asked for, and cause what shaped that. Only Bellows records them.
	replicas int32
	cause    cause.Cause
}

// rescale is a change as Bellows's metrics have it.
type rescale struct {
	time     time.Time
	from, to int32
	cause    cause.Cause
	heldBy   string
	// deciding is nil if no metric decided.
	deciding *metric
}

func (f *frame) source() Source {
	switch {
	case f.kind == autoscalerFrame:
		return BellowsMetrics
	case f.counted:
		return CAdvisor
	}
	return KubeStateMetrics
}

// covers reports whether a later time is near enough for the frame to stand for it. Two scrapes may be missed.
func (f *frame) covers(t time.Time) bool { return t.Sub(f.time) <= 3*f.interval }

// precedes reports whether a later frame follows without a gap. One of another kind only begins where this one no
// longer covers the time.
func (f *frame) precedes(next *frame) bool {
	if f.kind != next.kind {
		return f.covers(next.time.Add(-next.interval))
	}
	return f.covers(next.time)
}

// framesOf makes a frame of each scrape for which convert returns true.
func framesOf(
	kind frameKind, targets []series.Target, step time.Duration, convert func(*series.Scrape, *frame) bool,
) (frames []*frame) {
	scrapes := series.Merge(targets)
	interval := max(series.Interval(scrapes), step)
	for _, scrape := range scrapes {
		if f := (&frame{kind: kind, time: scrape.Time, interval: interval}); convert(scrape, f) {
			frames = append(frames, f)
		}
	}
	return frames
}

// maxReplicas keeps an absurd sample from overflowing a count.
const maxReplicas = 1e6

func toReplicas(value float64) int32 { return int32(min(max(math.Round(value), 0), maxReplicas)) }

func replicasIn(scrape *series.Scrape, metric string) (replicas int32, found bool) {
	value, found := scrape.Value(metric)
	return toReplicas(value), found
}

func boundsIn(scrape *series.Scrape, minMetric, maxMetric string) *bounds {
	low, hasMin := replicasIn(scrape, minMetric)
	high, hasMax := replicasIn(scrape, maxMetric)
	if !hasMin || !hasMax {
		return nil
	}
	return &bounds{low, high}
}

// toFigure converts a sample to the engine's unit: a whole percentage, or thousandths.
func toFigure(targetType decide.TargetType, value float64) int64 {
	if targetType != decide.Utilization {
		value *= 1000
	}
	const limit = 1 << 62
	return int64(min(max(math.Round(value), -limit), limit))
}
