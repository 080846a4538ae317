package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/manifest"
	"github.com/bellows-autoscaler/bellows/internal/quantity"
	"github.com/bellows-autoscaler/bellows/internal/snapshot"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/text"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// workloadRules compare an autoscaler with its workload. They find nothing if the workload is
// in a file that lint was not given.
var workloadRules = []*Rule{
	{
		Name: "missing-request", Severity: Error, check: checkMissingRequest,
		Cause: "Utilization is usage divided by request, so one container without a request makes the metric fail, " +
			"even an injected sidecar. For a pod template this is a warning, since a LimitRange may add the request.",
		Fix: "Set the request, or use a ContainerResource metric on the main container.",
	},
	{
		Name: "missing-container", Severity: Error, check: checkMissingContainer,
		Cause: "A ContainerResource metric names a container that the pods do not have. " +
			"For a pod template this is a warning, since the container may be injected.",
		Fix: "Correct the container's name.",
	},
	{
		Name: "missing-port", Severity: Error, check: checkMissingPort,
		Cause: "`from.scrape.port` names a port that no container has.",
		Fix:   "Name the port in the workload, or give its number.",
	},
	{
		Name: "sidecar-dilutes", Severity: Warning, check: checkSidecarDilutes,
		Cause: "A Resource metric adds up all containers, so an idle sidecar's request hides a busy main container. " +
			"It is a warning if the main container must exceed its own request before the pod reaches the target.",
		Fix: "Use a ContainerResource metric on the main container.",
	},
	{
		Name: "target-unreachable", Severity: Error, check: checkTargetUnreachable,
		Cause: "The containers' limits keep the metric at or below its target, so the workload never scales up.",
		Fix:   "Lower the target, or raise the limit.",
	},
	{
		Name: "little-headroom", Severity: Warning, check: checkLittleHeadroom,
		Cause: "The target is within 10% of the limit. Pods are throttled or killed before the metric exceeds the " +
			"target by more than the tolerance.",
		Fix: "Lower the target, or raise the limit.",
	},
	{
		Name: "replicas-in-manifest", Severity: Warning, check: checkReplicasInManifest,
		Cause: "The workload's manifest sets `replicas`, so each apply resets the replica count.",
		Fix: "Remove the field in the way that the finding describes. " +
			"Simply deleting it resets the replica count to 1.",
	},
	{
		Name: "overlapping-selectors", Severity: Error, check: checkOverlappingSelectors,
		Cause: "The workload's selector also matches another workload's pods, which the `Stock` strategy counts too. " +
			"It is an error if the other workload has an HPA as well, because both HPAs then stop scaling. " +
			"`lint` compares the workloads of one overlay or folder.",
		Fix: "Give each workload a label of its own, and put it in the selector.",
	},
	{
		Name: "vpa-conflict", Severity: Warning, check: checkVPAConflict,
		Cause: "A VerticalPodAutoscaler changes the request of a resource that the autoscaler scales on, " +
			"and each undoes the other's work.",
		Fix: "Leave that resource out of the VPA's `controlledResources`, or scale on another metric.",
	},
	{
		Name: "no-startup-probe", Severity: Warning, check: checkNoStartupProbe,
		Cause: "A pod with no startup or readiness probe is Ready at once, so the CPU that it uses to start " +
			"counts as load and adds more pods. It is a warning only for a JVM.",
		Fix: "Add a probe that passes once the startup work is over, or set an Autoscaler's `startup.warmUp`.",
	},
	{
		Name: "shared-rwo-claim", Severity: Warning, check: checkSharedRWOClaim,
		Cause: "All replicas mount one ReadWriteOnce claim, so those on another node never start.",
		Fix:   "Use a StatefulSet's `volumeClaimTemplates`, or a ReadWriteMany volume.",
	},
}

// podResources returns each variant of the pods' requests and limits.
func (s *subject) podResources() []*decide.PodResources {
	if s.workload == nil {
		return nil
	}
	return s.workload.podResources
}

func (s *subject) hasTemplate() bool { return s.workload != nil && s.workload.template != nil }

// podSpec returns the spec of the workload's pod template, or an empty one if it is not known.
func (s *subject) podSpec() *corev1.PodSpec {
	if !s.hasTemplate() {
		return &corev1.PodSpec{}
	}
	return &s.workload.template.Spec
}

// templateContainer returns a container or an init container of the pod template, or nil.
func (s *subject) templateContainer(name string) *corev1.Container {
	for _, c := range slices.Concat(s.podSpec().InitContainers, s.podSpec().Containers) {
		if c.Name == name {
			return &c
		}
	}
	return nil
}

// containersOf returns the containers that a resource metric covers, in the first variant of the pods.
func (s *subject) containersOf(m *decide.Metric) []decide.Container {
	if len(s.podResources()) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.podResources()[0].Containers), func(c decide.Container) bool {
		return c.Role == decide.Init || m.Container != "" && c.Name != m.Container
	})
}

// severityOfMissing is the severity of something that the pods lack. If only the template is
// known it is a warning, because admission may still add it.
func (s *subject) severityOfMissing() Severity {
	if s.workload.fromPods {
		return Error
	}
	return Warning
}

func checkMissingRequest(s *subject) {
	for _, m := range s.validMetrics {
		if m.TargetType != decide.Utilization || isUnservedResource(m) {
			continue
		}
		for _, pod := range s.podResources() {
			_, failure := pod.Request(m)
			if failure != nil && failure.Cause == decide.NoRequest {
				s.reportMissingRequest(m, pod, failure.Container)
			}
		}
	}
}

func (s *subject) reportMissingRequest(m *decide.Metric, pod *decide.PodResources, container string) {
	lacking := "container " + container
	fix := fmt.Sprintf("Set resources.requests.%s on it", m.Name)
	switch {
	case container == "":
		lacking = "the pod"
	case len(s.podSpec().Containers) > 0 && s.templateContainer(container) == nil:
		lacking = "the injected container " + container
		fix = fmt.Sprintf("Have its injector set a %s request", m.Name)
	}
	if containers := s.containersOf(m); len(containers) > 1 {
		if main := s.mainContainer(containers, m.Name); pod.Requested(main.Name, m.Name) {
			fix += ", or use a ContainerResource metric on " + main.Name
		}
	}
	s.reportAs(s.severityOfMissing(), s.containerPath(container)+".resources.requests."+m.Name,
		fmt.Sprintf("%s of %s has no %s request, so its utilization cannot be computed%s",
			lacking, s.Target(), m.Name, s.inactiveSince()),
		fix+".")
}

func checkMissingContainer(s *subject) {
	for path, m := range s.validMetrics {
		if m.Container == "" || len(s.podResources()) == 0 || len(s.containersOf(m)) > 0 {
			continue
		}
		var names []string
		for _, c := range s.containersOf(&decide.Metric{}) {
			names = append(names, c.Name)
		}
		// In a template, a sidecar's name may be that of a container that is yet to be injected.
		var edits []manifest.Edit
		if len(names) == 1 && !alwaysSidecar.MatchString(m.Container) && !oftenSidecar.MatchString(m.Container) {
			edits = append(edits, setText(sourcePath(path, m)+".container", names[0]))
		}
		s.reportAs(s.severityOfMissing(), path, fmt.Sprintf("%s has no container named %s", s.Target(), m.Container),
			"Name one of "+text.Few(names)+".", edits...)
	}
}

func checkMissingPort(s *subject) {
	// A running pod may have a sidecar that the template lacks. If the port is missing from
	// the pods too, the controller reports that.
	if !s.hasTemplate() || s.workload.fromPods {
		return
	}
	ports := source.NamedPorts(s.podSpec())
	check := func(path, name string) {
		if name != "" && !slices.ContainsFunc(ports, func(p source.Port) bool { return p.Name == name }) {
			s.reportAs(s.severityOfMissing(), path+".from.scrape.port",
				fmt.Sprintf("%s has no port named %s", s.Target(), name),
				"Give a container's port that name, or write the port's number.")
		}
	}
	for i, q := range s.plan.Queries {
		check(metricPath(i), q.PortName())
		if q.Companion != nil {
			check(metricPath(i)+".latency", q.Companion.PortName())
		}
	}
}

func checkSidecarDilutes(s *subject) {
	// If the main container has more than this share of the pod's request, sidecars hardly matter.
	const dominantShare = 0.8
	for path, m := range s.validMetrics {
		containers := s.containersOf(m)
		if m.Source != decide.Resource || m.TargetType != decide.Utilization || len(containers) < 2 {
			continue
		}
		pod := s.podResources()[0]
		if len(pod.Requests) > 0 {
			// The utilization is measured against the pod-level request.
			continue
		}
		main := s.mainContainer(containers, m.Name)
		request, _ := main.Requests.Of(m.Name)
		mainRequest := float64(request)
		podRequest, failure := pod.Request(m)
		if failure != nil || mainRequest == 0 || mainRequest > dominantShare*float64(podRequest) {
			continue
		}
		neededPercent := float64(m.Target) * float64(podRequest) / mainRequest
		severity := Info
		if neededPercent > 100 && m.Target <= 100 {
			severity = Warning
		}
		var edits []manifest.Edit
		if s.isSurelyMain(main, containers) {
			edits = s.toContainerResource(path, m, main.Name)
		}
		s.reportAs(severity, path,
			fmt.Sprintf("assuming that %s is the application and the other containers are idle, it must use %.0f%% "+
				"of its %s request before the pod reaches %d%%", main.Name, neededPercent, m.Name, m.Target),
			"Use a ContainerResource metric on "+main.Name+".", edits...)
	}
}

// toContainerResource returns the edits that narrow a Resource metric with a Utilization target to one container.
func (s *subject) toContainerResource(path string, m *decide.Metric, container string) []manifest.Edit {
	if s.cluster == nil && s.IsHPA() && s.file.kubeMinor < containerResourceSince {
		return nil
	}
	source := path + ".containerResource"
	return []manifest.Edit{
		set(path+".type", string(decide.ContainerResource)),
		set(path+".resource", "null"),
		setText(source+".name", m.Name),
		setText(source+".container", container),
		set(source+".target.type", string(decide.Utilization)),
		set(source+".target.averageUtilization", fmt.Sprint(m.Target)),
	}
}

func checkTargetUnreachable(s *subject) {
	for path, m := range s.validMetrics {
		ceiling := s.ceilingOf(m)
		if ceiling != 0 && float64(m.Target) >= ceiling {
			s.reportCeiling(path, m, ceiling, "can never be exceeded")
		}
	}
}

func checkLittleHeadroom(s *subject) {
	for path, m := range s.validMetrics {
		ceiling := s.ceilingOf(m)
		target := float64(m.Target)
		if target > 0.9*ceiling && target < ceiling {
			s.reportCeiling(path, m, ceiling, fmt.Sprintf("leaves %.0f%% of headroom", 100*(1-target/ceiling)))
		}
	}
}

func (s *subject) reportCeiling(path string, m *decide.Metric, ceiling float64, effect string) {
	format := func(v float64) string { return narrate.Level(m, decide.Level{Value: int64(v), Percent: int64(v)}) }
	lower := int64(0.8 * ceiling)
	target := sourcePath(path, m) + ".target"
	edit := set(target+".averageUtilization", fmt.Sprint(lower))
	if m.TargetType != decide.Utilization {
		const milliMebibyte = 1000 << 20
		if m.Name == decide.Memory && lower > milliMebibyte {
			lower -= lower % milliMebibyte
		}
		edit = setText(target+".averageValue", quantity.FromMilli(lower, m.Name == decide.Memory).String())
	}
	s.report(path,
		fmt.Sprintf("the limits cap %s at %s, so a target of %s %s",
			narrate.MetricName(m), format(ceiling), narrate.Target(m), effect),
		fmt.Sprintf("Lower the target to %s or less, or raise the limit.", format(float64(lower))), edit)
}

// ceilingOf returns the highest value that the limits allow a metric, in the unit of its
// target. It returns 0 if there is no such value, or if it is not known.
func (s *subject) ceilingOf(m *decide.Metric) float64 {
	if len(s.podResources()) == 0 {
		return 0
	}
	pod := s.podResources()[0]
	var limit int64
	switch {
	case m.IsResource(decide.CPU):
		limit = pod.CPUCeiling(m.Container)
	case m.IsResource(decide.Memory):
		limit = s.memoryLimitOf(m)
	default:
		return 0
	}
	if m.TargetType != decide.Utilization {
		return float64(limit)
	}
	request, failure := pod.Request(m)
	if failure != nil || request <= 0 {
		return 0
	}
	return 100 * float64(limit) / float64(request)
}

// memoryLimitOf adds up the limits of the containers that a metric covers, in thousandths of a
// byte. It returns 0 if one of them has no limit in the template.
func (s *subject) memoryLimitOf(m *decide.Metric) (milli int64) {
	for _, covered := range s.containersOf(m) {
		c := s.templateContainer(covered.Name)
		if c == nil || c.Resources.Limits.Memory().IsZero() {
			return 0
		}
		milli = decide.SaturatingAdd(milli, quantity.Milli(*c.Resources.Limits.Memory()))
	}
	return milli
}

func checkReplicasInManifest(s *subject) {
	if s.workload == nil || s.workload.replicasManager.Name == "" || !s.Scales() ||
		s.companion(snapshot.Rollout) != nil {
		return
	}
	manager := s.workload.replicasManager
	target := kubectlName(s.Target())
	fix := fmt.Sprintf("If it was applied with kubectl, first remove replicas with `kubectl apply edit-last-applied "+
		"%s`, or the replica count drops to 1. Then remove it from the manifest.", target)
	if manager.ServerSide {
		fix = fmt.Sprintf("First give the field a second manager, or the replica count drops to 1: "+
			"apply a manifest of %s with only its current replicas, using `kubectl apply --server-side "+
			"--field-manager=handover`. Then remove it from the manifest.", target)
	}
	if s.workload.replicasHidden {
		fix = "Add RespectIgnoreDifferences=true to the Argo CD Application's syncOptions. " +
			"Its ignoreDifferences only hides the difference, and each sync still applies it."
	}
	s.report(inWorkload("spec.replicas"),
		fmt.Sprintf("%s has its replicas set by %s, so each apply resets the replica count", s.Target(), manager.Name),
		fix)
}

// kubectlName returns a name such as deployment/web.
func kubectlName(target workload.Target) string { return strings.ToLower(target.String()) }

func checkOverlappingSelectors(s *subject) {
	const fix = "Give each workload a label of its own and put it in the selector, which means re-creating the " +
		"workload; or use the Guarded strategy, which counts only the pods that the workload owns."
	if s.cluster != nil {
		d := s.decision()
		if d.Outcome == decide.BadSelector && d.SelectorError.Kind == decide.SelectorAmbiguous {
			// With peers, two-autoscalers gives the cause.
			if len(s.peers) == 0 {
				s.report("", "scaling has stopped, because the pods are also selected by "+d.SelectorError.Detail, fix)
			}
			return
		}
	}
	if s.workload == nil || len(s.workload.overlaps) == 0 {
		return
	}
	message := fmt.Sprintf("the selector of %s also matches the pods of %s",
		s.Target(), listCounted(s.workload.overlaps))
	if s.isStock() {
		s.reportAs(Warning, inWorkload("spec.selector"), message+", which are counted as its own", fix)
	} else {
		s.reportAs(Info, inWorkload("spec.selector"), message+", which are not counted",
			"No change is needed, unless they should be counted.")
	}
}

func checkVPAConflict(s *subject) {
	for path, m := range s.validMetrics {
		if !m.Source.IsResource() || m.TargetType != decide.Utilization {
			continue
		}
		containers := s.containersOf(m)
		if containers == nil {
			containers = []decide.Container{{Name: m.Container}}
		}
		for _, vpa := range s.vpas {
			if !slices.ContainsFunc(containers, func(c decide.Container) bool { return vpa.Controls(c.Name, m.Name) }) {
				continue
			}
			s.report(path,
				fmt.Sprintf("the VerticalPodAutoscaler %s changes the %s request that this utilization is "+
					"measured against", vpa.Metadata.Name, m.Name),
				fmt.Sprintf(`Leave %s out of its controlledResources, set its updateMode to "Off", `+
					"or scale on another metric.", m.Name))
		}
	}
}

var jvmWord = regexp.MustCompile(`(?i)(^|[^a-z])(java|jvm|jdk|jre|openjdk|temurin|tomcat|spring)([^a-z]|$)`)

// runsJVM guesses from a container's image, command and the names of its environment variables.
func runsJVM(c *corev1.Container) bool {
	words := slices.Concat([]string{c.Image}, c.Command, c.Args)
	for _, env := range c.Env {
		words = append(words, env.Name)
	}
	return slices.ContainsFunc(words, jvmWord.MatchString)
}

// hasProbe reports whether a probe keeps a new container from being Ready. Either kind does.
func hasProbe(c corev1.Container) bool { return c.StartupProbe != nil || c.ReadinessProbe != nil }

func checkNoStartupProbe(s *subject) {
	pod := s.podSpec()
	scalesOnCPU := slices.ContainsFunc(s.plan.Metrics, func(m decide.Metric) bool { return m.IsResource(decide.CPU) })
	startupIgnored := slices.ContainsFunc(pod.Containers, hasProbe) || len(pod.ReadinessGates) > 0 || s.plan.WarmUp > 0
	if !scalesOnCPU || startupIgnored || len(pod.Containers) == 0 {
		return
	}
	severity := Info
	assumption := ""
	if s.isStock() && runsJVM(&pod.Containers[0]) {
		severity = Warning
		assumption = "; by its image, command or environment, " + pod.Containers[0].Name +
			" runs a JVM, which needs a lot"
	}
	s.reportAs(severity, s.containerPath(pod.Containers[0].Name)+".readinessProbe",
		fmt.Sprintf("the pods of %s have no startup or readiness probe, "+
			"so any CPU that they use to start counts as load%s", s.Target(), assumption),
		"Add a readinessProbe that passes once the startup work is over.")
}

func checkSharedRWOClaim(s *subject) {
	for _, volume := range s.podSpec().Volumes {
		if volume.PersistentVolumeClaim == nil || s.plan.Max < 2 {
			continue
		}
		claim := volume.PersistentVolumeClaim.ClaimName
		modes := s.accessModes(claim)
		shareable := slices.Contains(modes, corev1.ReadWriteMany) || slices.Contains(modes, corev1.ReadOnlyMany)
		if len(modes) == 0 || shareable {
			continue
		}
		fix := "Use a StatefulSet with volumeClaimTemplates, or a ReadWriteMany volume."
		if s.Target().Kind == workload.StatefulSet {
			fix = "Move the claim to volumeClaimTemplates, or use a ReadWriteMany volume."
		}
		s.report(inWorkload("spec.template.spec.volumes"),
			fmt.Sprintf("every replica mounts the claim %s, which is %s, so added pods may never start",
				claim, modes[0]),
			fix)
	}
}
