package rules

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/keda"
	"github.com/bellows-autoscaler/bellows/internal/manifest"
	"github.com/bellows-autoscaler/bellows/internal/snapshot"
)

// companionRules find conflicts with KEDA, Argo Rollouts and Flagger.
var companionRules = []*Rule{
	kedaConflict,
	{
		Name: "rollout-conflict", Severity: Warning, check: checkRolloutConflict,
		Cause: "The autoscaler names a Deployment that an Argo Rollout has taken over with `workloadRef`. " +
			"The Rollout runs the pods, and the Deployment only holds their template.",
		Fix: "Name the Rollout in `scaleTargetRef`.",
	},
	{
		Name: "flagger-conflict", Severity: Warning, check: checkFlaggerConflict,
		Cause: "Flagger moves the workload's traffic to a copy, `NAME-primary`, and copies only the autoscaler that " +
			"the Canary's `autoscalerRef` names. This one scales only the canary.",
		Fix: "Name the HPA in the Canary's `autoscalerRef`.",
	},
}

var kedaConflict = &Rule{
	Name: "keda-conflict", Severity: Error, check: checkKEDAConflict,
	Cause: "A KEDA ScaledObject names a workload that has another autoscaler or ScaledObject. KEDA's webhook refuses " +
		"it, or else the two fight. It is a warning if they are in two files that no overlay joins.",
	Fix: "Keep one of the two. A ScaledObject has `cpu` and `memory` triggers.",
}

// companion is another controller's object that acts on the workload.
type companion struct {
	*snapshot.Companion
	// object is nil in a cluster.
	object *manifest.Object
}

// companion returns nil if the workload has none of the kind.
func (s *subject) companion(kind schema.GroupKind) *companion {
	for i, c := range s.companions {
		if c.Kind == kind.Kind {
			return &s.companions[i]
		}
	}
	return nil
}

func (c companion) isCanary() bool { return c.Kind == snapshot.Canary.Kind }

// isPaused reports whether KEDA leaves a ScaledObject's workload alone.
func (c companion) isPaused() bool {
	return keda.AnnotationIsOn(c.Metadata.Annotations, keda.PausedAnnotation)
}

// manages reports whether an HPA is the one that KEDA makes for a ScaledObject, or one that it is told to take over.
func (c companion) manages(s *subject) bool {
	takesOver := c.Metadata.Annotations["scaledobject.keda.sh/transfer-hpa-ownership"] == "true" &&
		s.Name == cmp.Or(c.Spec.Advanced.HPA.Name, "keda-hpa-"+c.Metadata.Name)
	return s.IsHPA() && (takesOver || autoscaler.OwnedBy(&s.ObjectMeta) == c.String())
}

func checkKEDAConflict(s *subject) {
	for _, c := range s.companions {
		// If KEDA's own HPA is there, two-autoscalers reports the conflict.
		if c.Kind != snapshot.ScaledObject.Kind || !s.Scales() || c.isPaused() || c.manages(s) ||
			replaces(s.Object, c.Companion) || slices.ContainsFunc(s.peers, c.manages) {
			continue
		}
		severity := Error
		if c.object != nil && c.object.File != s.file.object.File {
			severity = Warning
		}
		s.reportAs(severity, "", kedaConflictMessage(s.Target().String(), c),
			fmt.Sprintf("Add this autoscaler's metrics to %s as triggers and delete it, or delete %[1]s.", c))
	}
}

func kedaConflictMessage(target string, c companion) string {
	return fmt.Sprintf("%s is also scaled by KEDA's %s, but a workload can have only one autoscaler", target, c)
}

// checkRivalScaledObjects finds two ScaledObjects for one workload.
func (l *linter) checkRivalScaledObjects() {
	for target, companions := range l.companions {
		scaledObjects := slices.DeleteFunc(slices.Clone(companions), func(c companion) bool {
			return c.Kind != snapshot.ScaledObject.Kind || target.name == ""
		})
		for _, c := range scaledObjects {
			first := scaledObjects[0]
			if c.Metadata.Name == first.Metadata.Name {
				continue
			}
			f := Finding{
				Rule:      kedaConflict.Name,
				Severity:  kedaConflict.Severity,
				Object:    strings.ToLower(c.Kind) + "/" + c.Metadata.Name,
				Namespace: c.Metadata.Namespace,
				Message:   kedaConflictMessage(target.kind+"/"+target.name, first),
				Fix:       "Put all the triggers in one of them, and delete the other.",
				labels:    c.Metadata.Labels,
			}
			if c.object.File != first.object.File {
				f.Severity = Warning
			}
			f.moveTo(c.object, c.object.Value().Line())
			l.out.add(f, c.Metadata.Annotations)
		}
	}
}

func checkRolloutConflict(s *subject) {
	if rollout := s.companion(snapshot.Rollout); rollout != nil && s.Scales() {
		s.report("spec.scaleTargetRef",
			fmt.Sprintf("%s has taken over %s and runs its pods, but this autoscaler scales the Deployment",
				rollout, s.Target()),
			fmt.Sprintf("Write apiVersion: argoproj.io/v1alpha1, kind: Rollout and name: %s in scaleTargetRef; "+
				"or, if the Rollout has an autoscaler already, delete this one.", rollout.Metadata.Name))
	}
}

// primarySuffix ends the name of the copy that Flagger makes of a workload.
const primarySuffix = "-primary"

func checkFlaggerConflict(s *subject) {
	canary := s.companion(snapshot.Canary)
	// An owned HPA is copied through its owner, such as a ScaledObject.
	if canary == nil || !s.Scales() || autoscaler.OwnedBy(&s.ObjectMeta) != "" {
		return
	}
	named := canary.Spec.AutoscalerRef
	if s.IsHPA() && named.Name == s.Name && named.Kind != snapshot.ScaledObject.Kind || s.Follows(named.Name) {
		return
	}
	fix := "Name this HPA in the Canary's autoscalerRef."
	if !s.IsHPA() {
		fix = "Name " + s.Target().Name + primarySuffix + " in scaleTargetRef, since Flagger copies no Autoscaler."
	}
	s.report("",
		fmt.Sprintf("Flagger's %s moves the traffic to %s%s, and its autoscalerRef does not name this autoscaler, "+
			"which therefore scales only the canary", canary, s.Target(), primarySuffix),
		fix)
}

// keptAtZero reports whether Flagger or a Rollout keeps the workload at zero replicas by design. Flagger's copy shows
// that even to a user who may not read Canaries.
func (s *subject) keptAtZero() bool {
	primary := s.Target()
	primary.Name += primarySuffix
	w := s.cluster.snapshot.Workloads[primary]
	return s.companion(snapshot.Canary) != nil || s.companion(snapshot.Rollout) != nil ||
		w != nil && strings.HasPrefix(w.Owner, snapshot.Canary.Kind+"/")
}

// servingPodLabels returns the labels of the pods that the autoscaler's bounds apply to. In Flagger's copy, the label
// that the selector uses has the suffix too. In a cluster, the copy has an autoscaler of its own to be checked.
func (s *subject) servingPodLabels() labels.Set {
	podLabels := maps.Clone(s.workload.template.Labels)
	if s.companion(snapshot.Canary) == nil {
		return podLabels
	}
	if s.cluster != nil {
		return nil
	}
	for _, key := range []string{"app", "name", "app.kubernetes.io/name"} {
		if value, found := podLabels[key]; found {
			podLabels[key] = value + primarySuffix
			break
		}
	}
	return podLabels
}
