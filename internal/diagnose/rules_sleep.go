package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/activation"
	"github.com/bellows-autoscaler/bellows/internal/inspect"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// These are about activation.
var sleepRules = []*Rule{
	{
		Name: "cannot-sleep", Severity: Warning, Where: InCluster, check: checkAbleToSleep,
		Cause: "The activator could not hold the workload's connections, so it stays awake: the Service is headless, has a `Local` traffic policy or a port that is not TCP, or selects other pods; or no activator is ready for the namespace.",
		Fix:   "Remove the obstacle that the finding names.",
	},
	{
		Name: "activator-shut-out", Severity: Error, Where: InCluster, check: checkNetworkPolicies,
		Cause: "NetworkPolicies isolate the workload's pods, and none admits the activator. Held connections would never reach them. Policies on the clients' side are not checked.",
		Fix:   "Admit the activator's pods.",
	},
	{
		Name: "no-drain-time", Severity: Info, check: checkDrainTime,
		Cause: "A pod is told to stop while connections may still be routed to it. As at any scale-down, one that exits at once can lose a request at the moment of falling asleep.",
		Fix:   "Give it a `preStop` sleep of some seconds, unless it goes on serving for that long by itself.",
	},
}

func checkAbleToSleep(s *subject) {
	spec, snapshot := s.Spec.Activation, s.live.snapshot
	if spec == nil {
		return
	}
	const fix = "Until then the workload stays awake."
	err := activation.CheckService(snapshot.Services[inspect.Name{Namespace: s.Namespace, Name: spec.Service}], spec)
	if able := s.condition(v1alpha1.AbleToSleep); err != nil && snapshot.Read("services") {
		s.report("spec.activation.service", fmt.Sprintf("Service %s %v", spec.Service, err), fix)
	} else if able.Status == corev1.ConditionFalse {
		s.report("spec.activation", able.Message, fix)
	}
}

func selects(selector *metav1.LabelSelector, set labels.Set) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(set)
}

// mayAdmit gives the benefit of the doubt to a selector on labels that are not known.
func mayAdmit(selector *metav1.LabelSelector, known labels.Set) bool {
	if selector == nil {
		return true
	}
	narrowed := selector.DeepCopy()
	maps.DeleteFunc(narrowed.MatchLabels, func(key, _ string) bool { return !known.Has(key) })
	narrowed.MatchExpressions = slices.DeleteFunc(narrowed.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool { return !known.Has(r.Key) })
	return selects(narrowed, known)
}

func checkNetworkPolicies(s *subject) {
	if s.Spec.Activation == nil || s.workload.template == nil {
		return
	}
	home, pods := cmp.Or(s.Status.ActivatorNamespace, "bellows-system"), labels.Set{"app.kubernetes.io/name": "bellows", "app.kubernetes.io/component": "activator"}
	admits := func(peer networkingv1.NetworkPolicyPeer) bool {
		if peer.IPBlock != nil {
			return true
		}
		inNamespace := peer.NamespaceSelector == nil && home == s.Namespace || peer.NamespaceSelector != nil && mayAdmit(peer.NamespaceSelector, labels.Set{corev1.LabelMetadataName: home})
		return inNamespace && (peer.PodSelector == nil || selects(peer.PodSelector, pods))
	}
	var isolating []string
	for _, p := range s.live.snapshot.NetworkPolicies {
		if p.Namespace != s.Namespace || !slices.Contains(p.Spec.PolicyTypes, networkingv1.PolicyTypeIngress) || !selects(&p.Spec.PodSelector, s.workload.template.Labels) {
			continue
		}
		if slices.ContainsFunc(p.Spec.Ingress, func(r networkingv1.NetworkPolicyIngressRule) bool {
			return len(r.From) == 0 || slices.ContainsFunc(r.From, admits)
		}) {
			return
		}
		isolating = append(isolating, p.Name)
	}
	if len(isolating) > 0 {
		s.report("spec.activation", fmt.Sprintf("the NetworkPolicy %s keeps the activator from the pods of %s", text.Few(isolating), s.Target()),
			fmt.Sprintf("Admit the pods labelled app.kubernetes.io/component=activator in the namespace %s.", home))
	}
}

func checkDrainTime(s *subject) {
	if s.Spec.Activation == nil || s.workload == nil || s.workload.template == nil {
		return
	}
	if !slices.ContainsFunc(s.workload.template.Spec.Containers, func(c corev1.Container) bool { return c.Lifecycle != nil && c.Lifecycle.PreStop != nil }) {
		s.report("spec.activation", "no container of "+s.Target().String()+" has a preStop hook", "Add lifecycle: {preStop: {sleep: {seconds: 5}}}, unless it keeps serving for some seconds after SIGTERM.")
	}
}
