package rules

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/keda"
	"github.com/bellows-autoscaler/bellows/internal/manifest"
	"github.com/bellows-autoscaler/bellows/internal/snapshot"
	"github.com/bellows-autoscaler/bellows/internal/text"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// subject is the autoscaler that is being checked, with what is known about the objects
// around it. Most rules need not know whether it comes from a file or from a cluster.
type subject struct {
	*autoscaler.Object
	plan *policy.Plan
	// conversion is nil unless the autoscaler is a ScaledObject.
	conversion *keda.Conversion
	// workload is nil if the target is in none of the files. It is never nil for a cluster.
	workload *targetWorkload
	// peers are the other autoscalers of the same workload.
	peers []*subject
	vpas  []*snapshot.VPA
	// companions are the Rollouts, Canaries and ScaledObjects that act on the workload.
	companions []companion
	// accessModes returns those of a PersistentVolumeClaim in the autoscaler's namespace.
	accessModes func(claim string) []corev1.PersistentVolumeAccessMode

	// file is the zero value for an autoscaler in a cluster.
	file fileFacts
	// cluster is nil for an autoscaler in a file.
	cluster *clusterFacts

	// parsedQueries caches the result of promQueries.
	parsedQueries []promQuery

	// out receives the findings of rule, which is the rule being applied.
	out  *Report
	rule *Rule
}

// fileFacts is what only lint knows about an autoscaler.
type fileFacts struct {
	// name is that of the file, or of the overlay. object.Locate turns one of lines into a place in a file.
	name   string
	object *manifest.Object
	lines  manifest.Lines
	// problems are those for which the API server would reject the autoscaler.
	problems []manifest.Problem
	// kubeMinor is the minor version of the cluster that the file is meant for.
	kubeMinor int
	// find looks for another object in the files, nearest first. It may return nil.
	find func(kind, name string) *manifest.Object
	// namesake is an earlier autoscaler of the same name, and twin a workload that is like the missing target.
	namesake, twin *manifest.Object
	// adapters are the configurations of prometheus-adapter in all the files.
	adapters []*writtenRules
}

// clusterFacts is what only doctor knows about an autoscaler.
type clusterFacts struct {
	snapshot *snapshot.Snapshot
	*snapshot.View
	snapshot.Evaluation
}

// targetWorkload is what is known about the workload that an autoscaler scales.
type targetWorkload struct {
	// template is nil for a kind whose layout is not known.
	template *corev1.PodTemplateSpec
	// podResources has the requests and limits of the running pods, once for each variant.
	// If there are no pods, it has the template's.
	podResources []*decide.PodResources
	// fromPods says that podResources are the pods', so they include what admission has added.
	fromPods bool
	// replicasManager names the manifest or the tool that sets spec.replicas, if any does.
	replicasManager snapshot.ReplicasManager
	// replicasHidden says that Argo CD shows no difference in spec.replicas, but still applies it.
	replicasHidden bool
	// overlaps names the other workloads whose pods its selector matches.
	overlaps []string
	// owner is its controller, such as Deployment/web, if it has one.
	owner string
	// budgets are those of its namespace. sharesBudget reports whether one covers another workload's pods.
	budgets      []workload.Budget
	sharesBudget func(workload.Budget) bool
	// written is the workload in the files, and writtenTemplate the object there that has its pod template.
	written, writtenTemplate writtenObject
}

// applyAll applies the rules that suit the input. Those that are only for files are left out,
// because lint applies them even to an autoscaler that is too damaged for the others.
func (s *subject) applyAll() {
	for _, rule := range s.out.rules {
		suits := rule.Where == Anywhere || rule.Where == InCluster && s.cluster != nil
		if suits && rule.check != nil {
			s.apply(rule)
		}
	}
}

func (s *subject) apply(rule *Rule) {
	s.rule = rule
	rule.check(s)
}

// report adds a finding with the rule's severity. path is the field at fault, such as
// spec.maxReplicas, or "" if the fix lies outside the autoscaler. If there are edits, they must
// clear the finding, and it carries them as a patch.
func (s *subject) report(path, message, fix string, edits ...manifest.Edit) {
	s.reportAs(s.rule.Severity, path, message, fix, edits...)
}

// reportAs is report with a lower severity than the rule's.
func (s *subject) reportAs(severity Severity, path, message, fix string, edits ...manifest.Edit) {
	if strings.HasPrefix(path, "spec.") {
		fix = s.whereToEdit(path) + fix
	}
	if s.conversion != nil {
		path = s.conversion.Origin(path)
		edits = s.triggerEdits(edits)
	}
	f := Finding{
		Rule:      s.rule.Name,
		Severity:  severity,
		Object:    s.Ref(),
		Namespace: s.Namespace,
		Message:   message,
		Fix:       fix,
		Patch:     s.patchFor(edits),
	}
	s.reword(&f)
	s.add(f, s.writtenPath(path))
}

// whereToEdit returns a sentence that names the object from which a field comes, or "" if
// the field is the autoscaler's own.
func (s *subject) whereToEdit(path string) string {
	owner := autoscaler.OwnedBy(&s.ObjectMeta)
	switch {
	case owner != "" && s.IsHPA():
		return fmt.Sprintf("Make the change in %s, which rewrites this HPA. ", owner)
	case s.Followed != nil && isInHPA(path):
		return fmt.Sprintf("Make the change in hpa/%s, which this Autoscaler follows. ", s.Spec.HPARef.Name)
	}
	return ""
}

// validMetrics yields each metric that can be computed, with its path.
func (s *subject) validMetrics(yield func(path string, m *decide.Metric) bool) {
	for i := range s.plan.Metrics {
		m := &s.plan.Metrics[i]
		if m.Invalid == "" && !yield(metricPath(i), m) {
			return
		}
	}
}

func (s *subject) isStock() bool { return s.plan.Strategy == decide.Stock }

func metricPath(i int) string { return fmt.Sprintf("spec.metrics[%d]", i) }

// maxCounted is the most objects that lint counts for one finding. To count them all, it
// would have to compare each object with every other.
const maxCounted = 10

// listCounted lists objects whose counting may have stopped after maxCounted.
func listCounted(names []string) string {
	if len(names) > maxCounted {
		return text.List(append(slices.Clone(names[:3]), "many others"))
	}
	return text.Few(names)
}

// coreObject decodes an object of the core API group, or returns nil if it is in none of the files.
func coreObject[T corev1.Service | corev1.Secret](s *subject, kind, name string) *T {
	object := s.file.find(kind, name)
	// Knative has a kind named Service too.
	if object == nil || object.GroupKind().Group != corev1.GroupName {
		return nil
	}
	decoded, _, _ := manifest.Decode[T](object)
	return decoded
}
