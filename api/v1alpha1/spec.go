package v1alpha1

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The rules for the fields taken over from autoscaling/v2, and those for
// quantities and durations, are added to the schema by hack/tools/crdgen.

// Autoscaler sets a workload's replica count from its metrics. Its spec is that
// of an autoscaling/v2 HorizontalPodAutoscaler with optional additions, and it
// runs beside the stock controller on any cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=bas,categories=all
// +kubebuilder:printcolumn:name="Reference",type=string,JSONPath=`.status.reference`
// +kubebuilder:printcolumn:name="Targets",type=string,JSONPath=`.status.targets`
// +kubebuilder:printcolumn:name="MinPods",type=integer,JSONPath=`.status.minReplicas`
// +kubebuilder:printcolumn:name="MaxPods",type=integer,JSONPath=`.status.maxReplicas`
// +kubebuilder:printcolumn:name="Replicas",type=integer,JSONPath=`.status.currentReplicas`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Strategy",type=string,priority=1,JSONPath=`.spec.strategy`
// +kubebuilder:printcolumn:name="Decision",type=string,priority=1,JSONPath=`.status.decisions[0].message`
type Autoscaler struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// spec says what to scale, on which metrics and within which limits.
	Spec AutoscalerSpec `json:"spec"`
	// status is what the controller last saw and decided.
	// +optional
	Status AutoscalerStatus `json:"status,omitzero"`
}

// AutoscalerList is a list of Autoscalers.
//
// +kubebuilder:object:root=true
type AutoscalerList struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Autoscaler `json:"items"`
}

// AutoscalerSpec is the autoscaling/v2 spec and Bellows's additions.
//
// +kubebuilder:validation:XValidation:rule="has(self.hpaRef) || has(self.scaleTargetRef) && has(self.maxReplicas)",message="scaleTargetRef and maxReplicas are required, unless hpaRef is set"
// +kubebuilder:validation:XValidation:rule="!has(self.hpaRef) || !(has(self.scaleTargetRef) || has(self.minReplicas) || has(self.maxReplicas) || has(self.metrics) || has(self.behavior))",message="with hpaRef, scaleTargetRef, minReplicas, maxReplicas, metrics and behavior come from the HPA: leave them out"
// +kubebuilder:validation:XValidation:rule="!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas",message="maxReplicas must be at least minReplicas"
// +kubebuilder:validation:XValidation:rule="!(has(self.minReplicas) && self.minReplicas == 0 || has(self.schedules) && self.schedules.exists(s, has(s.minReplicas) && s.minReplicas == 0)) || has(self.hpaRef) || has(self.activation) || has(self.metrics) && self.metrics.exists(m, m.type in ['Object', 'External'])",message="minReplicas: 0 needs activation, or an Object or External metric, or nothing could wake the workload"
// +kubebuilder:validation:XValidation:rule="!has(self.activation) || !has(self.hpaRef)",message="activation cannot go with hpaRef: convert the HPA to an Autoscaler"
// +kubebuilder:validation:XValidation:rule="!has(self.schedules) || !has(self.maxReplicas) || self.schedules.all(s, (has(s.minReplicas) ? s.minReplicas : has(self.minReplicas) ? self.minReplicas : 1) <= (has(s.maxReplicas) ? s.maxReplicas : self.maxReplicas))",message="a schedule must leave minReplicas at or below maxReplicas: set both in it"
// +kubebuilder:validation:XValidation:rule="!has(self.strategy) || self.strategy != 'Stock' || !has(self.maxSampleAge) && !has(self.sizeFor)",message="maxSampleAge and sizeFor have no effect under strategy Stock: use Guarded, or leave them out"
type AutoscalerSpec struct {
	// hpaRef names a HorizontalPodAutoscaler in this namespace to take over. The
	// Autoscaler follows that HPA's target, bounds, metrics and behavior, later
	// edits included, and those fields must be left out here.
	// +optional
	HPARef *HPAReference `json:"hpaRef,omitempty"`

	// scaleTargetRef names the workload: anything in this namespace that has a
	// scale subresource with a selector.
	// +optional
	ScaleTargetRef autoscalingv2.CrossVersionObjectReference `json:"scaleTargetRef,omitzero"`
	// minReplicas is the least count, 1 if left out. It may be 0 with activation, or
	// if there is an Object or External metric.
	// +optional
	// +kubebuilder:validation:Minimum=0
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	// maxReplicas is the greatest count.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MaxReplicas int32 `json:"maxReplicas,omitempty"`
	// metrics each ask for a count, and the largest wins. With none, the metric
	// is CPU at 80% of the pods' requests.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Metrics []MetricSpec `json:"metrics,omitempty"`
	// behavior sets the tolerance, stabilisation window and rate limits of each
	// direction. Without it, the count may double, or reach 4, in one step, and
	// falls after the controller's scale-down window.
	// +optional
	Behavior *autoscalingv2.HorizontalPodAutoscalerBehavior `json:"behavior,omitempty"`

	// strategy is the set of rules. Stock is the built-in controller's arithmetic,
	// quirks included. Guarded is the same formula without its traps. Adaptive
	// learns the headroom for each metric that has a capacity.
	// +optional
	// +kubebuilder:default=Guarded
	Strategy Strategy `json:"strategy,omitempty"`
	// adaptive holds the settings of that strategy. The others ignore it.
	// +optional
	Adaptive *Adaptive `json:"adaptive,omitempty"`
	// syncPeriod is the time between two evaluations, such as 2s. It defaults to
	// the controller's, which also sets a floor.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s') && duration(self) <= duration('1h')",message="must be above 0s and at most 1h"
	SyncPeriod *metav1.Duration `json:"syncPeriod,omitempty"`
	// dryRun has the Autoscaler decide and report, but write nothing to the
	// workload. It may run beside another autoscaler.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`
	// startup says when a new pod's readings begin to count.
	// +optional
	Startup *Startup `json:"startup,omitempty"`
	// cooldown is the least time between two changes in the same direction.
	// +optional
	Cooldown *Cooldown `json:"cooldown,omitempty"`
	// schedules override minReplicas and maxReplicas at set times. Where several
	// are in force, the highest minimum and the highest maximum apply.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Schedules []Schedule `json:"schedules,omitempty"`
	// fallback is the least count once a metric has failed for some time.
	// +optional
	Fallback *Fallback `json:"fallback,omitempty"`
	// activation lets the workload sleep when idle, if minReplicas is 0. Connections
	// to its Service are then held until a pod is back.
	// +optional
	Activation *Activation `json:"activation,omitempty"`
	// maxSampleAge is the age at which a sample counts as missing, 5m if left out.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be above 0s"
	MaxSampleAge *metav1.Duration `json:"maxSampleAge,omitempty"`
	// sizeFor chooses between the mean of AllPods, which is the default, and also
	// giving the BusiestRevision, such as a canary, the pods that it needs.
	// +optional
	SizeFor SizeFor `json:"sizeFor,omitempty"`
	// scaleDownOrder says which pods go first: by Default those that the workload's
	// controller picks. With LeastBusyFirst, a Deployment's pods are ranked by the
	// deciding metric just before it shrinks.
	// +optional
	ScaleDownOrder ScaleDownOrder `json:"scaleDownOrder,omitempty"`
}

// HPAReference names a HorizontalPodAutoscaler.
type HPAReference struct {
	// name is the HPA's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
}

// MetricSpec is one metric and its target.
//
// +kubebuilder:validation:XValidation:rule="!has(self.from) || has(self.pods) || !has(self.from.scrape) && (has(self.object) || has(self.external))",message="from.scrape is for a Pods metric, and from.prometheus for a Pods, Object or External metric"
type MetricSpec struct {
	autoscalingv2.MetricSpec `json:",inline"`

	// capacity is what the metric reads on a pod that can carry no more, in the unit
	// of its target: for a utilisation, a percentage such as 100. Only the strategy
	// Adaptive uses it.
	// +optional
	Capacity *resource.Quantity `json:"capacity,omitempty"`
	// from says where the metric is read. If left out, that is the cluster's
	// metrics APIs.
	// +optional
	From *MetricSource `json:"from,omitempty"`
}

// Strategy names a set of rules.
//
// +kubebuilder:validation:Enum=Stock;Guarded;Adaptive
type Strategy string

// The strategies.
const (
	StrategyStock    Strategy = "Stock"
	StrategyGuarded  Strategy = "Guarded"
	StrategyAdaptive Strategy = "Adaptive"
)

// Adaptive holds the settings of the strategy of that name.
type Adaptive struct {
	// maxUnserved is the share of the load that may be above the ready pods'
	// capacity, 1% if left out.
	// +optional
	// +kubebuilder:validation:MaxLength=12
	// +kubebuilder:validation:XValidation:rule="self.matches('^[0-9]+([.][0-9]+)?%$') && double(self.replace('%', '')) > 0.0 && double(self.replace('%', '')) <= 50.0",message="must be a percentage above 0% and at most 50%"
	MaxUnserved string `json:"maxUnserved,omitempty"`
}

// SizeFor says whose load the count must carry.
//
// +kubebuilder:validation:Enum=AllPods;BusiestRevision
type SizeFor string

// The values of sizeFor.
const (
	SizeForAllPods         SizeFor = "AllPods"
	SizeForBusiestRevision SizeFor = "BusiestRevision"
)

// ScaleDownOrder says which pods are removed first.
//
// +kubebuilder:validation:Enum=Default;LeastBusyFirst
type ScaleDownOrder string

// The values of scaleDownOrder.
const (
	ScaleDownDefault        ScaleDownOrder = "Default"
	ScaleDownLeastBusyFirst ScaleDownOrder = "LeastBusyFirst"
)

// DeletionCostAnnotation repeats a pod's deletion cost if Bellows set it.
const DeletionCostAnnotation = GroupName + "/deletion-cost"

// Startup holds the guards against taking a pod's start-up work for load.
type Startup struct {
	// warmUp is the time after a pod's start in which none of its readings count.
	// +optional
	WarmUp *metav1.Duration `json:"warmUp,omitempty"`
	// cpuInitializationPeriod is the time after a pod's start in which its CPU
	// counts only if sampled while it was Ready. It defaults to the controller's.
	// +optional
	CPUInitializationPeriod *metav1.Duration `json:"cpuInitializationPeriod,omitempty"`
	// initialReadinessDelay is the time after a pod's start in which turning
	// unready means that it never was Ready. It defaults to the controller's.
	// +optional
	InitialReadinessDelay *metav1.Duration `json:"initialReadinessDelay,omitempty"`
}

// Cooldown spaces out changes. Bounds, holds and waking from zero do not wait.
type Cooldown struct {
	// scaleUp is the least time between two scale-ups.
	// +optional
	ScaleUp *metav1.Duration `json:"scaleUp,omitempty"`
	// scaleDown is the least time between two scale-downs.
	// +optional
	ScaleDown *metav1.Duration `json:"scaleDown,omitempty"`
}

// Schedule overrides the bounds for a recurring window of time.
//
// +kubebuilder:validation:XValidation:rule="has(self.minReplicas) || has(self.maxReplicas)",message="set minReplicas, maxReplicas or both"
// +kubebuilder:validation:XValidation:rule="!has(self.minReplicas) || !has(self.maxReplicas) || self.minReplicas <= self.maxReplicas",message="maxReplicas must be at least minReplicas"
type Schedule struct {
	// name identifies the schedule in messages.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// start is when each window opens, as the five fields of a cron line: minute,
	// hour, day of the month, month and day of the week. "0 8 * * MON-FRI" is
	// 08:00 on weekdays.
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:XValidation:rule="self.matches('^ *([-*?,/0-9A-Za-z]+ +){4}[-*?,/0-9A-Za-z]+ *$')",message="must be five cron fields, such as '0 8 * * MON-FRI'"
	Start string `json:"start"`
	// duration is how long each window lasts, on the local clock: one that opens
	// at 22:00 for 8h closes at 06:00, also on a night when the clocks change.
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s') && duration(self) <= duration('8784h')",message="must be above 0s and at most a year"
	Duration metav1.Duration `json:"duration"`
	// timeZone is an IANA name, such as Europe/Berlin.
	// +optional
	// +kubebuilder:default=UTC
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
	// minReplicas replaces the spec's during the window.
	// +optional
	// +kubebuilder:validation:Minimum=0
	MinReplicas *int32 `json:"minReplicas,omitempty"`
	// maxReplicas replaces the spec's during the window.
	// +optional
	// +kubebuilder:validation:Minimum=1
	MaxReplicas *int32 `json:"maxReplicas,omitempty"`
}

// Fallback may raise the count while metrics fail. It never lowers it, and
// maxReplicas and the scale-up policies still apply.
type Fallback struct {
	// replicas is the count to rise to.
	// +kubebuilder:validation:Minimum=1
	Replicas int32 `json:"replicas"`
	// after is how long a metric must have failed without a break.
	// +optional
	// +kubebuilder:default="3m"
	After *metav1.Duration `json:"after,omitempty"`
	// metrics names those whose failure counts, such as cpu or queue_length. If
	// left out, any metric's does.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	Metrics []string `json:"metrics,omitempty"`
}
