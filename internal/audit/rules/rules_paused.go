package rules

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/snapshot"
)

// This file is about the ScaledObjects that Bellows has taken over from KEDA.

var leftPaused = &Rule{
	Name: "left-paused", Severity: Error, Where: InCluster,
	Cause: "Bellows has paused a ScaledObject, but no Autoscaler scales in its place. " +
		"A running controller or watchdog resumes such a ScaledObject; nothing else will.",
	Fix: "Run `bellows release scaledobject/NAME`.",
}

// isAdopted reports whether Bellows has paused a ScaledObject.
func isAdopted(scaledObject metav1.ObjectMeta) bool {
	return metav1.HasAnnotation(scaledObject, v1alpha1.KEDAPauseAnnotation)
}

// replaces reports whether an Autoscaler's scaledObjectRef names a companion. In a file, either may lack its namespace.
func replaces(a *autoscaler.Object, c *snapshot.Companion) bool {
	key, hasRef := a.ReplacedKey()
	return hasRef && c.Kind == key.Kind && c.Metadata.Name == key.Name
}

// awaitsDeletionOf reports whether an HPA is the one that KEDA deletes before the Autoscaler scales.
func (s *subject) awaitsDeletionOf(hpa *subject) bool {
	replaced, _ := s.ReplacedKey()
	owner, isKEDAs := hpa.OwningScaledObject()
	return isKEDAs && owner == replaced
}

// pauseReliances returns a reliance if Bellows has paused a ScaledObject so that the Autoscaler scales in its place.
func (s *subject) pauseReliances() []reliance {
	isPausedForIt := func(c companion) bool { return replaces(s.Object, c.Companion) && isAdopted(c.Metadata) }
	if !s.Scales() || !slices.ContainsFunc(s.companions, isPausedForIt) {
		return nil
	}
	key, _ := s.ReplacedKey()
	return []reliance{{
		state:       key.Ref() + " is paused",
		releaseArg:  key.Ref(),
		supports:    func(i *snapshot.Installation) bool { return i.CanAdopt },
		chartValue:  "adoption.enabled",
		unsupported: "may no longer patch ScaledObjects, so neither it nor its watchdog can resume this one",
	}}
}

func (r *Report) checkLeftPaused(snap *snapshot.Snapshot) {
	for _, companions := range snap.Companions {
		for _, c := range companions {
			scalesInItsPlace := func(a *autoscaler.Object) bool {
				return a.Namespace == c.Metadata.Namespace && a.Scales() && replaces(a, c)
			}
			if !isAdopted(c.Metadata) || slices.ContainsFunc(snap.Autoscalers, scalesInItsPlace) {
				continue
			}
			ref := "scaledobject/" + c.Metadata.Name
			r.add(Finding{
				Rule:      leftPaused.Name,
				Severity:  leftPaused.Severity,
				Object:    ref,
				Namespace: c.Metadata.Namespace,
				Message:   "Bellows has paused it, and no Autoscaler scales in its place",
				Fix: fmt.Sprintf("If no controller resumes it soon, run `bellows release %s -n %s`.",
					ref, c.Metadata.Namespace),
			}, nil)
		}
	}
}
