package source

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
)

// Query says which metric to read, and with which driver.
type Query struct {
	Source    decide.MetricSourceType
	Name      string
	Container string
	// Selector narrows the metric's series, in label selector syntax. For a metric with a from field its values may be
	// any text, so it need not parse: see SeriesSelector.
	Selector string
	// ObjectKind and ObjectName identify the object that an Object metric describes.
	ObjectKind schema.GroupKind
	ObjectName string
	// Objective is set if the query reads latency, and not the metric's value.
	Objective *Objective

	// Driver is the name of the driver that reads the metric, and Compiled is what that driver made of it.
	// Table.Compile sets both. They are empty for an invalid metric.
	Driver   string
	Compiled Compiled

	// Companion reads what the metric's objective needs beside the metric itself. Its answer is Reading.Companion.
	Companion *Query
}

// withCompanions returns the queries, followed by their companions.
func withCompanions(queries []Query) []Query {
	all := slices.Clip(queries)
	for i := range queries {
		if companion := queries[i].Companion; companion != nil {
			all = append(all, *companion)
		}
	}
	return all
}

// Compiled is a driver's own form of a query. Only that driver knows the concrete type.
type Compiled interface {
	Traits() Traits
}

// Traits is what the rest of Bellows needs to know about a query, whichever driver reads it.
type Traits struct {
	Timing Timing
	// ControllerOnly says that commands such as explain cannot read the metric, because they run outside the
	// cluster's network and without the administrator's connections.
	ControllerOnly bool
	// Ratio says that the metric is one series divided by another.
	Ratio bool
	// RateWindow is the time over which a queue's source averages its rates. It is 0 if the source has none.
	RateWindow time.Duration
	// DialsPods says that reading the metric opens connections to the pods.
	DialsPods bool
	// PortName is the named container port that the pods must have, if any.
	PortName string
}

// Traits implements Compiled, for a driver that needs nothing but the fields of Query.
func (t Traits) Traits() Traits { return t }

// Timing says how a source's values lag behind the real load. The simulator models it.
type Timing struct {
	// A value is the mean over Window, appears after Delay, and is renewed every Period.
	Window, Delay, Period time.Duration
}

// PrometheusTiming is the usual timing of a value that has passed through Prometheus. It scrapes every 15 s, and the
// shortest rate spans two scrapes.
var PrometheusTiming = Timing{Window: 30 * time.Second, Period: 15 * time.Second}

// MetricsAPITiming returns the usual timing of the metric if it is read from the metrics APIs.
func (q *Query) MetricsAPITiming() Timing {
	if !q.IsResource() {
		// Most adapters read from Prometheus.
		return PrometheusTiming
	}
	// metrics-server scrapes every 15 s, from kubelets that refresh their figures every 10 to 20 s.
	return Timing{Window: 15 * time.Second, Delay: 8 * time.Second, Period: 15 * time.Second}
}

func (q *Query) traits() Traits {
	if q.Compiled == nil {
		// An invalid metric has no driver, but the simulator still asks for its timing.
		return Traits{Timing: q.MetricsAPITiming()}
	}
	return q.Compiled.Traits()
}

// Timing returns the usual timing of the query's source.
func (q *Query) Timing() Timing { return q.traits().Timing }

// RateWindow returns the time over which the source averages a queue's rates, or 0 if it has none.
func (q *Query) RateWindow() time.Duration { return q.traits().RateWindow }

// ControllerOnly reports whether only the controller can read the metric.
func (q *Query) ControllerOnly() bool { return q.traits().ControllerOnly }

// IsRatio reports whether the metric is one series divided by another.
func (q *Query) IsRatio() bool { return q.traits().Ratio }

// DialsPods reports whether reading the metric, or its companion, opens connections to the pods.
func (q *Query) DialsPods() bool {
	return q.traits().DialsPods || q.Companion != nil && q.Companion.DialsPods()
}

// PortName returns the named container port that the query needs, or "".
func (q *Query) PortName() string { return q.traits().PortName }

// IsResource reports whether the metric is of type Resource or ContainerResource.
func (q *Query) IsResource() bool {
	return q.Source.IsResource()
}
