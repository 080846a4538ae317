package cost

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/simulate/history"
	"github.com/bellows-autoscaler/bellows/internal/simulate/scenario"
	"github.com/bellows-autoscaler/bellows/internal/snapshot"
	"github.com/bellows-autoscaler/bellows/internal/text"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// subject is a workload as the cluster has it today.
type subject struct {
	target workload.Target
	// scaler is its autoscaler. It is nil for a Deployment that has none, which then runs specReplicas pods.
	scaler       *autoscaler.Object
	specReplicas int32
	isAtZero     bool
	template     *corev1.PodTemplateSpec
	// resources are those of its pods.
	resources *decide.PodResources
	// startup is the time that its median live pod took to become Ready, or 0.
	startup time.Duration
	group   string
	// scalerOwner and owner name the controllers that would undo a patch of the autoscaler and of the workload.
	scalerOwner, owner string
	// unclear says why it is not known what sets the count, if that is so.
	unclear string
	// namesake is another workload whose pods are named like its own.
	namesake string
	// err says why the workload cannot be audited at all.
	err error
}

// subjectsOf returns the workloads to audit, sorted by namespace and name.
func subjectsOf(snap *snapshot.Snapshot, groupBy string) (subjects []*subject) {
	scalers := map[workload.Target][]*autoscaler.Object{}
	for _, a := range snap.Autoscalers {
		if a.Spec.ScaleTargetRef.Name != "" {
			scalers[a.Target()] = append(scalers[a.Target()], a)
		}
	}
	for target, w := range snap.Workloads {
		if target.Kind == workload.Deployment && w.Scale.Replicas > 0 && scalers[target] == nil {
			scalers[target] = nil
		}
	}
	targets := slices.SortedFunc(maps.Keys(scalers), func(a, b workload.Target) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Kind.String(), b.Kind.String()))
	})
	namesakes := map[[2]string]*subject{}
	for _, target := range targets {
		s := newSubject(snap, target, groupBy, scalers[target])
		subjects = append(subjects, s)
		if s.err != nil {
			continue
		}
		// Kubernetes shortens a long name in the names of its pods.
		pods := [2]string{target.Namespace, history.PodPattern(target)}
		if other := namesakes[pods]; other != nil {
			s.namesake = other.target.String()
			other.namesake = target.String()
		}
		namesakes[pods] = s
	}
	return subjects
}

func newSubject(snap *snapshot.Snapshot, target workload.Target, groupBy string, all []*autoscaler.Object) *subject {
	s := &subject{target: target, template: snap.Template(target), resources: scenario.LiveResources(snap, target)}
	s.chooseScaler(all)
	// A label is looked for on the workload, then on its pods, then on its autoscaler.
	var own, ofPods, ofScaler map[string]string
	if w := snap.Workloads[target]; w != nil {
		s.specReplicas = w.Scale.Replicas
		s.isAtZero = w.Scale.Replicas == 0
		s.owner = w.Owner
		own = w.Labels
	}
	if s.template != nil {
		ofPods = s.template.Labels
		s.startup = medianStartup(snap.Pods.Select(target.Namespace, labels.SelectorFromSet(ofPods)))
	}
	if s.scaler != nil {
		ofScaler = s.scaler.Labels
		s.scalerOwner = autoscaler.OwnedBy(&patchedObject(s.scaler).ObjectMeta)
		s.err = s.scaler.Invalid
	}
	s.group = cmp.Or(own[groupBy], ofPods[groupBy], ofScaler[groupBy])
	if groupBy == ByNamespace {
		s.group = target.Namespace
	}
	if companions := snap.Companions[s.key()]; s.scaler == nil && len(companions) > 0 {
		s.unclear = companions[0].String() + " sets its count, and has no HPA for it at present"
	}
	if s.resources == nil {
		s.err = cmp.Or(s.err, fmt.Errorf("%s does not exist, or its pod template cannot be read", target))
	}
	return s
}

// chooseScaler picks the one among a workload's autoscalers that sets its count.
func (s *subject) chooseScaler(all []*autoscaler.Object) {
	var active []string
	for _, a := range all {
		if a.Scales() {
			active = append(active, a.Ref())
			s.scaler = a
		}
	}
	switch {
	case len(active) > 1:
		s.unclear = text.List(active) + " compete for its count: keep one of them"
	case len(active) == 0 && len(all) > 0:
		s.scaler = all[0]
		s.unclear = s.scaler.Ref() + " is disabled or a dry run, so it does not set the count"
	}
}

func medianStartup(pods []*workload.Pod) time.Duration {
	// A pod that took longer has probably been unready since it first started.
	const longest = 30 * time.Minute
	var times []time.Duration
	for _, pod := range pods {
		if took := pod.ReadyChanged.Sub(pod.Created); pod.Ready == decide.Ready && took > 0 && took <= longest {
			times = append(times, took)
		}
	}
	if len(times) == 0 {
		return 0
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func (s *subject) key() snapshot.ObjectKey {
	return snapshot.ObjectKey{Kind: s.target.Kind.Kind, Namespace: s.target.Namespace, Name: s.target.Name}
}

func (s *subject) member() history.Member {
	// The mean of memory is needed to replay a metric of it, and to price a container that requests none.
	_, unrequested := s.resources.Request(&decide.Metric{Source: decide.Resource, Name: decide.Memory})
	isMemory := func(m v1alpha1.MetricSpec) bool {
		return m.Resource != nil && m.Resource.Name == decide.Memory ||
			m.ContainerResource != nil && m.ContainerResource.Name == decide.Memory
	}
	m := history.Member{
		Target:      s.target,
		Namesake:    s.namesake,
		WantsMemory: unrequested != nil || s.scaler != nil && slices.ContainsFunc(s.scaler.Spec.Metrics, isMemory),
	}
	switch {
	case s.scaler == nil:
	case s.scaler.IsHPA():
		m.HPA = s.scaler.Name
	default:
		m.Autoscaler = s.scaler.Name
		if s.scaler.Followed != nil {
			m.HPA = s.scaler.Followed.Name
		}
	}
	return m
}

func (s *subject) newRow() *Workload {
	row := &Workload{
		Namespace: s.target.Namespace, Kind: s.target.Kind.Kind, Name: s.target.Name, Group: s.group,
		Findings: []Finding{},
	}
	if s.scaler != nil {
		row.Autoscaler = s.scaler.Ref()
	}
	return row
}
