package explain

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/quantity"
	"github.com/bellows-autoscaler/bellows/internal/snapshot"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// amount is a reading: thousandths of its unit, or of a percent of each pod's request.
type amount struct {
	milli     int64
	isPercent bool
}

func hasUnit(number string) bool {
	_, err := strconv.ParseFloat(number, 64)
	return err != nil
}

// parseAmount reads a reading in the terms in which explain shows it.
func parseAmount(value string, m *decide.Metric) (amount, error) {
	number, isPercent := strings.CutSuffix(value, "%")
	milli, err := quantity.Parse(number)
	_, notWhole := strconv.Atoi(number)
	switch {
	case err != nil:
		return amount{}, errors.New("write the reading as a quantity such as 120, 250m or 2Gi, or as a percentage")
	case isPercent && !m.Source.IsResource():
		return amount{}, errors.New("only cpu and memory can be a percentage of a request: leave the % out")
	case isPercent, m.TargetType != decide.Utilization, hasUnit(number):
		return amount{milli, isPercent}, nil
	case notWhole != nil:
		return amount{}, errors.New("the target is a utilization: add % for a percentage, or a unit such as m or Mi")
	}
	// A bare number is in the unit of the target.
	return amount{milli, true}, nil
}

// setReading replaces a metric's reading: the value of each pod, or the whole value of an Object or External metric.
func (s *scenario) setReading(setting Setting) error {
	i, err := s.findMetric(setting)
	if err != nil {
		return err
	}
	m := &s.plan.Metrics[i]
	value, err := parseAmount(setting.value, m)
	if err != nil {
		return setting.errorf("%w", err)
	}
	s.unread = slices.DeleteFunc(s.unread, func(unread int) bool { return unread == i })
	obs := &s.view.Observation
	if m.Source.PerPod() {
		obs.Readings[i] = s.perPodReading(m, value, obs.Readings[i].Samples)
	} else {
		obs.Readings[i] = decide.Reading{Total: value.milli}
	}
	return nil
}

// perPodReading gives the same value to each pod that had a sample. If none had, it gives it to each running pod.
func (s *scenario) perPodReading(m *decide.Metric, value amount, before []decide.Sample) decide.Reading {
	pods := s.view.Observation.Pods
	hadSamples := len(before) == len(pods) &&
		slices.ContainsFunc(before, func(sample decide.Sample) bool { return sample.Present })
	samples := make([]decide.Sample, len(pods))
	for i, pod := range pods {
		if hadSamples && !before[i].Present || !hadSamples && pod.Phase != decide.Running {
			continue
		}
		samples[i] = decide.Sample{Present: true, Value: value.milli, Time: s.bundle.Time}
		if value.isPercent {
			// The engine reports a missing request.
			request, _ := pod.Resources.Request(m)
			samples[i].Value = quantity.Times(request, float64(value.milli)/1000/100)
		}
	}
	return decide.Reading{Samples: samples}
}

// setReplicas makes the workload one that has settled at another count, with each pod reading the present average.
func (s *scenario) setReplicas(setting Setting) error {
	count, err := strconv.ParseUint(setting.value, 10, 31)
	if err != nil {
		return setting.errorf("write a whole number from 0 to %d", math.MaxInt32)
	}
	replicas := int32(count)
	proposals := s.measure()
	obs := &s.view.Observation
	pod := *snapshot.SyntheticPods(s.plan, &s.object.Status, 1)[0]
	pod.ExtraReplicas = replicas - 1
	isOwn := func(p *decide.Pod) bool { return !p.Ended() && obs.Foreign[p.Owner] == "" }
	if i := slices.IndexFunc(obs.Pods, isOwn); i >= 0 {
		pod.Resources = obs.Pods[i].Resources
	}
	obs.Pods = []*decide.Pod{&pod}[:min(replicas, 1)]
	obs.Replicas = replicas
	obs.StatusReplicas = replicas

	for i := range proposals {
		p := &proposals[i]
		switch {
		case !p.Metric.Source.PerPod() || obs.Readings[i].Error != "":
		case p.Failure != nil && !p.Partial:
			obs.Readings[i] = decide.Reading{Error: "there is no reading to carry over: give one with --set"}
		case p.Metric.TargetType == decide.Utilization:
			obs.Readings[i] = s.perPodReading(&p.Metric, amount{quantity.Times(p.Level.Percent, 1000), true}, nil)
		default:
			obs.Readings[i] = s.perPodReading(&p.Metric, amount{milli: p.Level.Value}, nil)
		}
	}
	s.history = snapshot.History{}
	s.view.Assumptions = append(s.view.Assumptions, "the workload is taken to have settled at "+
		text.Count(replicas, "Ready pod")+", with the same averages and totals unless they are set too")
	return nil
}

// measure returns each metric's proposal for the real pods, even if a hold, a pause or a bound would skip the metrics.
func (s *scenario) measure() []decide.Proposal {
	probe := s.plan.Policy
	probe.Min = 0
	probe.Max = math.MaxInt32
	probe.Hold = nil
	probe.Activation = nil
	probe.Sleep = nil
	obs := s.view.Observation
	obs.Replicas = max(obs.Replicas, 1)
	obs.SelectorError = nil
	d, _ := decide.Decide(&probe, decide.State{}, &obs, s.bundle.Time)
	return d.Proposals
}
