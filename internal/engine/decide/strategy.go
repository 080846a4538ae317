package decide

import "time"

// Strategy names a set of properties that the stages consult.
type Strategy string

// The strategies. The zero Strategy is Stock.
const (
	// Stock is Kubernetes 1.37's arithmetic, quirks included.
	Stock Strategy = "Stock"
	// Guarded is the same formula, with guards for the cases in which it is known to give a wrong count.
	Guarded Strategy = "Guarded"
	// Adaptive is Guarded, except that a metric with a capacity, a MaxWait or a latency objective is sized by a model.
	Adaptive Strategy = "Adaptive"
)

// properties are the points at which strategies differ, grouped by where they apply. Stock has none of them.
type properties struct {
	// exactArithmetic computes with fractions in every stage, where Stock rounds to float64.
	exactArithmetic bool

	// Overrides.

	// repairsOutsideWrites reverts an outside write that leaves too few pods. One that adds pods is kept for the
	// length of the scale-down window.
	repairsOutsideWrites bool
	// wakesWithoutMetrics lifts a sleeping workload to a raised minimum at once. Stock waits until a metric works.
	wakesWithoutMetrics bool

	// Measure.

	// livePodsOnly leaves out the pods of other workloads, finished pods and the samples of unlisted pods. A pod
	// that is left out needs no resource request.
	livePodsOnly bool
	// freshSamplesOnly treats a sample that is older than MaxSampleAge as missing.
	freshSamplesOnly bool
	// plausibleOnly never scales down on a negative value, or on one with a timestamp in the future.
	plausibleOnly bool
	// quietWhileStarting does not warn of a metric that fails only because its pods have just started.
	quietWhileStarting bool
	// unknownIsBusy counts every running pod whose load is unknown as busy when the others ask to scale down.
	unknownIsBusy bool
	// ignoresSurge measures against spec.replicas, and not against the pods that exist during a rollout.
	ignoresSurge bool
	// skipsEmptyStandIns measures a second time only if a value was assumed for some pod. Stock does so whenever a
	// sample is missing.
	skipsEmptyStandIns bool
	// partialRequests can scale up on the containers that have requests when others have none.
	partialRequests bool
	// detectsSaturation finds CPU that is at its limit, which the guards then treat as a lower bound.
	detectsSaturation bool
	// comparesRevisions measures the pods of each revision separately.
	comparesRevisions bool
	// detectsUnresponsive finds a metric that does not react to the number of pods.
	detectsUnresponsive bool

	// Size.

	// forecasts sizes each metric that has a capacity, a MaxWait or a latency objective by a learned model. The models
	// rely on what Guarded measures, so a strategy that sets this must have Guarded's other properties.
	forecasts bool

	// Guard.

	// keepsDirection never scales down on a reading above the target, or up on one below it.
	keepsDirection bool
	// discountsStartupBurst scales up on CPU only as far as the pods that have finished starting ask for.
	discountsStartupBurst bool
	// actsOncePerSample does not scale a second time on a reading that predates the first.
	actsOncePerSample bool

	// Stabilize.

	// recommendsWhenUndecided enters the count in the stabilization windows even when the metrics did not decide it,
	// so that an outage of the metrics does not empty the windows.
	recommendsWhenUndecided bool
	// windowOnlyDelays never lets the scale-down window raise the count.
	windowOnlyDelays bool

	// Limit.

	// limitsPerTime gives Doubling a period, keeps a scale-up from refilling a scale-down policy's budget, and lets
	// a percentage of zero pods be one pod.
	limitsPerTime bool
}

var (
	stockProperties   = properties{}
	guardedProperties = properties{
		exactArithmetic:         true,
		repairsOutsideWrites:    true,
		wakesWithoutMetrics:     true,
		livePodsOnly:            true,
		freshSamplesOnly:        true,
		plausibleOnly:           true,
		quietWhileStarting:      true,
		unknownIsBusy:           true,
		ignoresSurge:            true,
		skipsEmptyStandIns:      true,
		partialRequests:         true,
		detectsSaturation:       true,
		comparesRevisions:       true,
		detectsUnresponsive:     true,
		keepsDirection:          true,
		discountsStartupBurst:   true,
		actsOncePerSample:       true,
		recommendsWhenUndecided: true,
		windowOnlyDelays:        true,
		limitsPerTime:           true,
	}
	adaptiveProperties = func() properties {
		p := guardedProperties
		p.forecasts = true
		return p
	}()
)

func (s Strategy) properties() *properties {
	switch s {
	case Guarded:
		return &guardedProperties
	case Adaptive:
		return &adaptiveProperties
	default:
		return &stockProperties
	}
}

// FollowsOwners reports whether the strategy reads Observation.Foreign.
func (s Strategy) FollowsOwners() bool { return s.properties().livePodsOnly }

// Repairs reports whether the strategy answers an outside write at once, so that such a write should trigger an
// evaluation.
func (s Strategy) Repairs() bool { return s.properties().repairsOutsideWrites }

// stockPeriod is the sync period that the stock controller's rules assume. Whatever they allow per evaluation,
// Guarded allows per stockPeriod.
const stockPeriod = 15 * time.Second
