package status

import "github.com/bellows-autoscaler/bellows/internal/engine/decide"

// The reasons of conditions and events that other packages set or look for.
const (
	// ReasonScalingDisabled means that a person has paused the workload by scaling it to zero.
	ReasonScalingDisabled = "ScalingDisabled"
	// ReasonHeld means that a hold is in force.
	ReasonHeld = "Held"
	// ReasonUnknownMetricType means that a metric has none of the five types of autoscaling/v2.
	ReasonUnknownMetricType = "InvalidMetricSourceType"
	// ReasonDryRun means that the spec asks for decisions not to be carried out.
	ReasonDryRun = "DryRun"
	// ReasonInvalidSpec means that the spec, or a part of it, cannot be used.
	ReasonInvalidSpec = "InvalidSpec"
	// ReasonOtherAutoscaler means that another autoscaler scales the same workload.
	ReasonOtherAutoscaler = "OtherAutoscaler"
	// ReasonHPANotFound means that hpaRef names an HPA that does not exist.
	ReasonHPANotFound = "HPANotFound"
	// ReasonHPAOwned means that a controller such as KEDA owns the HPA, and would undo its parking.
	ReasonHPAOwned = "HPAOwnedByAnother"
	// ReasonWaitingForMetrics means that nothing is taken over until the Autoscaler can read its metrics.
	ReasonWaitingForMetrics = "WaitingForMetrics"
	// ReasonParking means that this evaluation parked the HPA, so that a later one can scale.
	ReasonParking = "Parking"
	// ReasonFailedPark means that the patch that parks the HPA failed.
	ReasonFailedPark = "FailedPark"
	// ReasonKeepsUnparking means that something keeps unparking the HPA, so it is left to the stock controller.
	ReasonKeepsUnparking = "HPAKeepsBeingUnparked"
	// ReasonWaitingForKEDA means that KEDA has yet to act on a pause, or on its end.
	ReasonWaitingForKEDA = "WaitingForKEDA"
	// ReasonFailedPause means that the ScaledObject cannot be read, or that the patch that pauses it failed.
	ReasonFailedPause = "FailedPause"
	// ReasonKeepsResuming means that something keeps removing the ScaledObject's pause, so it is left to KEDA.
	ReasonKeepsResuming = "PauseKeepsBeingRemoved"
	// ReasonPausedByAnother means that the ScaledObject has a pause that is not Bellows's.
	ReasonPausedByAnother = "PausedByAnother"
	// ReasonOtherTarget means that the ScaledObject and the Autoscaler name different workloads.
	ReasonOtherTarget = "OtherTarget"
	// ReasonScaledObjectPaused means that KEDA has stopped, and the Autoscaler scales in its place.
	ReasonScaledObjectPaused = "ScaledObjectPaused"
	// ReasonSucceededRescale means that the last evaluation changed the count.
	ReasonSucceededRescale = "SucceededRescale"
	// ReasonScaleUpStabilized and ReasonScaleDownStabilized mean that a stabilization window limits the count.
	ReasonScaleUpStabilized   = "ScaleUpStabilized"
	ReasonScaleDownStabilized = "ScaleDownStabilized"
	// ReasonScaleUpCooldown and ReasonScaleDownCooldown mean that a cooldown keeps the count.
	ReasonScaleUpCooldown   = "ScaleUpCooldown"
	ReasonScaleDownCooldown = "ScaleDownCooldown"
	// ReasonScaleUpLimit and ReasonScaleDownLimit mean that a scaling policy limits the count.
	ReasonScaleUpLimit   = "ScaleUpLimit"
	ReasonScaleDownLimit = "ScaleDownLimit"
	// ReasonTooManyReplicas and ReasonTooFewReplicas mean that the maximum or the minimum limits the count.
	ReasonTooManyReplicas = "TooManyReplicas"
	ReasonTooFewReplicas  = "TooFewReplicas"
	// ReasonQueueParallelism means that a metric would ask for more pods if its queue could feed them.
	ReasonQueueParallelism = "QueueParallelism"
	// ReasonMorePodsWouldNotHelp means that a metric would ask for more pods if they could complete more messages.
	ReasonMorePodsWouldNotHelp = "MorePodsWouldNotHelp"
	// ReasonTryingMorePods means that a scale-up is limited until it is known whether more pods help.
	ReasonTryingMorePods = "TryingMorePods"
	// ReasonFallback means that the count was raised because a metric has been failing.
	ReasonFallback = "Fallback"
	// ReasonStayingAwake means that the last pods are kept until the workload may sleep.
	ReasonStayingAwake = "StayingAwake"
	// ReasonBackingOff means that the count is left alone because another writer keeps reverting it.
	ReasonBackingOff = "BackingOff"
	// ReasonInternalError means a bug in Bellows.
	ReasonInternalError = "InternalError"
)

const (
	reasonFailedGetScale    = "FailedGetScale"
	reasonFailedUpdateScale = "FailedUpdateScale"
	reasonNeverAwake        = "NeverAwake"
)

// limitReasons has the reason for each rule that can keep the replica count from following the metrics.
var limitReasons = map[decide.Rule]string{
	decide.UpWindow:      ReasonScaleUpStabilized,
	decide.DownWindow:    ReasonScaleDownStabilized,
	decide.UpLimit:       ReasonScaleUpLimit,
	decide.DownLimit:     ReasonScaleDownLimit,
	decide.UnknownBudget: ReasonScaleDownLimit,
	decide.Maximum:       ReasonTooManyReplicas,
	decide.Minimum:       ReasonTooFewReplicas,
	decide.UpCooldown:    ReasonScaleUpCooldown,
	decide.DownCooldown:  ReasonScaleDownCooldown,
	decide.Parallelism:   ReasonQueueParallelism,
	decide.Trial:         ReasonTryingMorePods,
	decide.Stalled:       ReasonMorePodsWouldNotHelp,
	decide.Bottleneck:    ReasonMorePodsWouldNotHelp,
	decide.FallBack:      ReasonFallback,
	decide.StayAwake:     ReasonStayingAwake,
	decide.Pinned:        ReasonHeld,
	decide.BackOff:       ReasonBackingOff,
}

// inactiveReason returns why the metrics did not decide the count, or "" if that does not make scaling inactive.
func inactiveReason(d *decide.Decision) string {
	switch d.Outcome {
	case decide.Paused:
		return ReasonScalingDisabled
	case decide.Held:
		return ReasonHeld
	case decide.MetricsFailed:
		return FailureReason(d.FirstFailed())
	case decide.BadSelector:
		if d.SelectorError.Kind == decide.SelectorAmbiguous {
			return "AmbiguousSelector"
		}
		return "InvalidSelector"
	default:
		return ""
	}
}

// FailureReason returns the reason for a metric that failed, such as FailedGetResourceMetric.
func FailureReason(p *decide.Proposal) string {
	switch source := p.Metric.Source; source {
	case decide.Resource, decide.ContainerResource, decide.Pods, decide.Object, decide.External:
		return "FailedGet" + string(source) + "Metric"
	}
	return ReasonUnknownMetricType
}
