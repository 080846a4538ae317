package controller

import (
	"time"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/scaletozero/routing"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// HPAMode says what to do with HorizontalPodAutoscalers.
type HPAMode string

// The values of --hpa.
const (
	HPAOff    HPAMode = "off"
	HPAShadow HPAMode = "shadow"
	HPAManage HPAMode = "manage"
)

// Options configure a Replica and its Controllers.
type Options struct {
	// Namespace limits the controller to one namespace, unless it is empty.
	Namespace   string
	HPA         HPAMode
	HPAStrategy v1alpha1.Strategy
	// Autoscalers says whether objects of that kind are scaled.
	Autoscalers bool
	// SleepRecordsIn is the namespace for the records of sleeping workloads. If it is
	// empty, an Autoscaler's status is the only one.
	SleepRecordsIn string
	// Planner has the defaults and the metric drivers.
	policy.Planner
	// MetricsTimeout is the deadline of one request for a metric.
	MetricsTimeout time.Duration
	// MetricsMemory is the bytes that all sources share. Zero means limiter.DefaultMemory.
	MetricsMemory int64
	// PodRules say which pods may be scraped, or dialled as a tenant's Service.
	PodRules   source.PodRules
	Activation routing.Options
	// ScaleConcurrency is how many scale requests may be in flight, not counting slow ones.
	ScaleConcurrency int
	// RefreshQPS and RefreshBurst are the budget for status writes that only
	// freshen figures. Events have budgets of the same size.
	RefreshQPS   float64
	RefreshBurst int
	// StockQuietTime is how long HPAs are left alone after the stock controller
	// last wrote to one.
	StockQuietTime time.Duration
	// ShadowGrace is how long a difference from stock may be a matter of timing.
	ShadowGrace time.Duration
	// Elected says that other replicas may have led before this one.
	Elected bool
}

// Writes reports whether the controller changes anything in the cluster.
func (o *Options) Writes() bool { return o.Autoscalers || o.HPA == HPAManage }

func (o *Options) activationEnabled() bool { return o.Autoscalers && len(o.Activation.Namespaces) > 0 }

// Permissions lists what the controller cannot start without. Rights to a
// metrics API or a custom kind are missed only by the objects that use them.
func (o *Options) Permissions() []kube.Permission {
	needed := workload.Permissions(o.Namespace)
	add := func(group, resource string, verbs ...string) {
		needed = append(needed, kube.Permission{Verbs: verbs, Group: group, Resource: resource, Namespace: o.Namespace})
	}
	add("autoscaling", "horizontalpodautoscalers", "get", "list", "watch")
	if o.HPA == HPAManage {
		add("autoscaling", "horizontalpodautoscalers/status", "update")
	}
	if o.Writes() {
		add("apps", "deployments/scale", "get", "update")
		add("", "events", "create", "patch")
	}
	if o.activationEnabled() {
		needed = append(needed, o.Activation.Permissions(o.Namespace)...)
	}
	needed = append(needed, o.Drivers.Permissions()...)
	if o.Autoscalers {
		needed = append(needed, o.AutoscalerPermissions()...)
	}
	return needed
}

// AutoscalerPermissions lists the rights to the Autoscaler kind itself.
func (o *Options) AutoscalerPermissions() []kube.Permission {
	return []kube.Permission{
		{
			Verbs:     []string{"get", "list", "watch"},
			Group:     v1alpha1.GroupName,
			Resource:  "autoscalers",
			Namespace: o.Namespace,
		},
		{Verbs: []string{"update"}, Group: v1alpha1.GroupName, Resource: "autoscalers/status", Namespace: o.Namespace},
	}
}
