package snapshot

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
)

// substituteReadings takes from the status those readings that only the controller can
// make, or that the user may not make.
func (s *Snapshot) substituteReadings(a *autoscaler.Object, plan *policy.Plan, v *View) {
	const fromStatus = "so its value is taken from the status"
	obs := &v.Observation
	for i, reading := range obs.Readings {
		m := &plan.Metrics[i]
		reported := reportedMetric{metric: m, index: i, status: &a.Status}
		fromController := reported.controllerReading(obs, s.Time)
		source := s.resourceSourceOf(a, i)
		bypassesAPI := m.Source.IsResource() && prefersController(a, source, reported, &reading, &fromController)
		if bypassesAPI && source == kubelets {
			fromController.From = v1alpha1.ReadFromKubelet
		}
		switch {
		case a.Kind == autoscaler.KindScaledObject && plan.Queries[i].ControllerOnly():
			obs.Readings[i] = decide.Reading{Error: "only KEDA reads it, unless --connections names its server"}
		case bypassesAPI, plan.Queries[i].ControllerOnly():
			obs.Readings[i] = fromController
			v.assume("only the controller can read %s, %s", narrate.MetricName(m), fromStatus)
		case reading.Denied, v.SyntheticPods && m.Source.PerPod():
			if reading.Denied {
				s.markDenied(metricsResource(m.Source))
			}
			obs.Readings[i] = reported.reading(obs, s.Time)
			v.assume("you may not read %s, %s", narrate.MetricName(m), fromStatus)
		}
		if m.Latency.Objective > 0 {
			obs.Readings[i].Companion = reported.latencyReading()
		}
	}
}

// resourceSource is where a controller gets CPU and memory from.
type resourceSource int

const (
	unknownSource resourceSource = iota
	metricsAPI
	kubelets
)

// prefersController reports whether the metrics API's answer for CPU or memory would
// mislead, because the controller does not use that API.
func prefersController(
	a *autoscaler.Object, source resourceSource, reported reportedMetric, fromAPI, fromController *decide.Reading,
) bool {
	switch {
	case source == kubelets:
		// While both work, the API tells more, since it has a sample for each pod.
		controllerFails := fromController.Error != "" && len(a.Status.Conditions) > 0
		return fromAPI.Error != "" || controllerFails
	case source == metricsAPI || !fromAPI.APIMissing:
		return false
	}
	// The cluster has no metrics API. Bellows may be reading the kubelets, and any
	// controller that reports a value must have some other source.
	_, hasValue := reported.value()
	return a.StatusByBellows || hasValue && InactiveCondition(&a.Status) == nil
}

// resourceSourceOf goes by an Autoscaler's recorded decision. An HPA's status has no such
// record, and the first release's has no readFrom, so there it goes by the arguments of the
// installed controller.
func (s *Snapshot) resourceSourceOf(a *autoscaler.Object, metric int) resourceSource {
	sourceIf := func(readsKubelets bool) resourceSource {
		if readsKubelets {
			return kubelets
		}
		return metricsAPI
	}
	if recorded := RecordedMetric(&a.Status, metric); recorded != nil && recorded.ReadFrom != "" {
		return sourceIf(recorded.ReadFrom == v1alpha1.ReadFromKubelet)
	}
	candidates := slices.DeleteFunc(s.InstallationsFor(a.Namespace), func(i *Installation) bool {
		if a.IsHPA() {
			return !i.ManagesHPAs || !a.StatusByBellows
		}
		return !i.ManagesAutoscalers
	})
	// An installation for this one namespace is more likely in charge than one for all.
	for _, installation := range candidates {
		if installation.WatchNamespace != "" {
			return sourceIf(installation.ReadsKubelets)
		}
	}
	if len(candidates) != 1 {
		return unknownSource
	}
	return sourceIf(candidates[0].ReadsKubelets)
}
