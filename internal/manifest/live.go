package manifest

import (
	"fmt"

	"go.yaml.in/yaml/v3"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/keda"
)

// The metadata that the API server, Bellows or kubectl writes on a live object. It would be invalid or
// untrue on a new object.
var (
	liveMetadata = []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
		"selfLink", "managedFields", "ownerReferences",
	}
	liveAnnotations = []string{
		alphaPrefix + "conditions", alphaPrefix + "current-metrics", "kubectl.kubernetes.io/last-applied-configuration",
		v1alpha1.ParkedAnnotation, v1alpha1.HoldUntilAnnotation, v1alpha1.HoldReplicasAnnotation,
		v1alpha1.ReleasedAnnotation,
	}
	// deployerAnnotations say which release or application the live object belongs
	// to. Like finalizers, they are dropped only from a dump, since people also
	// write them by hand.
	deployerAnnotations = []string{
		"meta.helm.sh/release-name", "meta.helm.sh/release-namespace", "argocd.argoproj.io/tracking-id",
	}
)

// dropLiveState turns a dump of an autoscaling/v2 HPA into a manifest. It returns
// a warning for each change that the user may not expect.
func dropLiveState(n *yaml.Node) (warnings []Problem) {
	hpa, d := decodeNode[autoscalingv2.HorizontalPodAutoscaler](n)
	warn := func(path, message, fix string) {
		message = "hpa/" + hpa.Name + " " + message
		warnings = append(warnings, Problem{Line: d.lines.Of(path), Message: message, Fix: fix})
	}
	if autoscaler.HasParkingAnnotation(&hpa.ObjectMeta) {
		restoreBehavior(child(n, "spec"), autoscaler.UnparkedSpec(hpa).Behavior)
		warn("spec.behavior", "is parked by Bellows, so the result has the behavior that it had before it was parked",
			fmt.Sprintf("Run `bellows release hpa/%s` before you apply it.", hpa.Name))
	}
	if _, held := hpa.Annotations[v1alpha1.HoldUntilAnnotation]; held {
		warn("metadata.annotations", "has a hold, which the result leaves out",
			"Set it again with `bellows hold` if it is still wanted.")
	}
	if len(hpa.OwnerReferences) > 0 {
		owner := hpa.OwnerReferences[0]
		warn("metadata.ownerReferences",
			fmt.Sprintf("belongs to %s/%s, but the result has no owner", owner.Kind, owner.Name),
			"Check that the owner will not write the HPA again.")
	}

	take(n, "status")
	metadata := child(n, "metadata")
	annotations := child(metadata, "annotations")
	takeAll(metadata, liveMetadata)
	takeAll(annotations, liveAnnotations)
	isDump := hpa.UID != "" || hpa.ResourceVersion != ""
	if isDump {
		take(metadata, "finalizers")
		takeAll(annotations, deployerAnnotations)
	}
	if annotations != nil && len(annotations.Content) == 0 {
		take(metadata, "annotations")
	}
	return warnings
}

// dropKEDALabels removes the labels by which an object passes for KEDA's own.
func dropKEDALabels(metadata *yaml.Node) {
	labels := child(metadata, "labels")
	if take(labels, keda.NameLabel) == nil {
		return
	}
	take(labels, "app.kubernetes.io/managed-by")
	if len(labels.Content) == 0 {
		take(metadata, "labels")
	}
}

// restoreBehavior undoes parking, which changes only selectPolicy, or adds the
// whole behavior where there was none.
func restoreBehavior(spec *yaml.Node, original *autoscalingv2.HorizontalPodAutoscalerBehavior) {
	if original == nil {
		take(spec, "behavior")
		return
	}
	restore := func(direction string, rules *autoscalingv2.HPAScalingRules) {
		written := child(spec, "behavior", direction, "selectPolicy")
		if written != nil && rules != nil && rules.SelectPolicy != nil {
			written.Value = string(*rules.SelectPolicy)
		}
	}
	restore("scaleUp", original.ScaleUp)
	restore("scaleDown", original.ScaleDown)
}

func takeAll(m *yaml.Node, names []string) {
	for _, name := range names {
		take(m, name)
	}
}
