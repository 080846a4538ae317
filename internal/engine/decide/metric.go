package decide

import "time"

// Metric is one thing to measure and the level to keep it at.
type Metric struct {
	Source MetricSourceType `json:"source"`
	// Name is the resource, such as cpu, or the custom or external metric.
	Name       string     `json:"name"`
	Container  string     `json:"container,omitempty"`
	TargetType TargetType `json:"targetType"`
	// Target is a whole percentage for Utilization and an amount otherwise.
	Target int64 `json:"target"`
	// Capacity is what one pod can carry, in the unit of Target. It is 0 if the spec does not say.
	Capacity int64 `json:"capacity,omitempty"`
	// WakeAbove is the total that an Object or External metric must exceed to show work, under Sleep.
	WakeAbove int64 `json:"wakeAbove,omitempty"`
	// AllowIdleConsumers lets the metric ask for more than its queue's Parallelism.
	AllowIdleConsumers bool `json:"allowIdleConsumers,omitempty"`
	// MaxConsumers is the most pods that the queue can feed, and MaxWait the longest that its messages should wait.
	// Each is 0 if the spec does not say.
	MaxConsumers int32         `json:"maxConsumers,omitempty"`
	MaxWait      time.Duration `json:"maxWait,omitempty"`
	// Latency is the objective from which Adaptive learns a pod's capacity. Capacity is then an upper bound.
	Latency LatencyObjective `json:"latency,omitzero"`
	// Invalid says why the metric, as written, can never be computed.
	Invalid string `json:"invalid,omitempty"`
	// Distinction is set if another metric has the same name. It is only shown, and is no part of the metric's key.
	Distinction Distinction `json:"distinction,omitzero"`
}

// Distinction is what tells a metric from others of its name.
type Distinction struct {
	// Selector is in label selector syntax, and Object is the described object, as Kind/name.
	Selector string `json:"selector,omitempty"`
	Object   string `json:"object,omitempty"`
	// Field is the metric's place in the spec, such as spec.metrics[1]. It is set if the other two are not enough.
	Field string `json:"field,omitempty"`
}

// IsResource reports whether the metric measures the given resource of pods or of one of their containers.
func (m *Metric) IsResource(name string) bool {
	return m.Name == name && m.Source.IsResource()
}

// IsDivisible reports whether the metric is a load that pods share, so that one pod can have a capacity for it.
func (m *Metric) IsDivisible() bool { return m.TargetType != Value && !m.IsResource(Memory) }

// isSharedTotal reports whether the metric is a total to be divided among the pods. Its proposal then does not depend
// on how many there are.
func (m *Metric) isSharedTotal() bool { return !m.Source.PerPod() && m.TargetType == AverageValue }

// Key identifies the metric in a [MetricState].
func (m *Metric) Key() MetricKey { return MetricKey{m.Name, m.Container, m.TargetType, m.Target} }

// MetricKey is the part of a Metric that must be unchanged for its earlier readings to stay comparable.
type MetricKey struct {
	Name       string     `json:"name"`
	Container  string     `json:"container,omitempty"`
	TargetType TargetType `json:"targetType"`
	Target     int64      `json:"target"`
}

// MetricSourceType is a metric's type, as in autoscaling/v2.
type MetricSourceType string

// The five metric types.
const (
	Resource          MetricSourceType = "Resource"
	ContainerResource MetricSourceType = "ContainerResource"
	Pods              MetricSourceType = "Pods"
	Object            MetricSourceType = "Object"
	External          MetricSourceType = "External"
)

// IsResource reports whether the source measures a resource, such as CPU, of pods or of one of their containers.
func (s MetricSourceType) IsResource() bool { return s == Resource || s == ContainerResource }

// PerPod reports whether the source gives a sample per pod, not one total.
func (s MetricSourceType) PerPod() bool {
	return s == Resource || s == ContainerResource || s == Pods
}

// TargetType says what is compared with the target.
type TargetType string

// The three target types.
const (
	Utilization  TargetType = "Utilization"
	AverageValue TargetType = "AverageValue"
	Value        TargetType = "Value"
)

// The resources that have rules or units of their own.
const (
	CPU    = "cpu"
	Memory = "memory"
)
