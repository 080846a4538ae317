package e2e

import (
	"fmt"
	"net/http"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/harness"
)

// webCase builds a Deployment and an HPA called web, with no controller running.
type webCase struct {
	*env
	pods int
}

func (w *webCase) scaled(replicas, most int32, metrics ...autoscalingv2.MetricSpec) {
	d := harness.Deployment("web", replicas)
	hpa := harness.HPA("web", metrics...)
	d.Spec.Template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "TOKEN", Value: "hunter2"}}
	w.check(harness.CreateDeployment(w.Context(), w.cluster.Client, w.namespace, d, replicas))
	hpa.Spec.MaxReplicas = most
	hpa.Annotations = map[string]string{"note": "hunter2"}
	w.createHPA(hpa)
}

// add makes n pods that use some of their 100m of CPU, or have no sample if that
// is negative. Each uses 64Mi of memory.
func (w *webCase) add(n int, cpuMilli int64, edits ...func(*corev1.Pod)) {
	for range n {
		pod := harness.SettledPod("web", podName("web", w.pods))
		pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "TOKEN", Value: "hunter2"}}
		for _, edit := range edits {
			edit(pod)
		}
		w.check(harness.CreatePod(w.Context(), w.cluster.Client, w.namespace, pod))
		w.pods++
		if cpuMilli >= 0 {
			w.metrics.SetPodUsage(w.namespace, pod.Name, 15*time.Second, harness.Usage(cpuMilli))
		}
	}
	w.check(w.metrics.WaitForPods(w.Context(), w.namespace, w.pods))
}

func (w *webCase) setStatus(status string) {
	_, err := w.cluster.Kubectl(w.Context(), "", "patch", "hpa", "web", "-n", w.namespace, "--subresource=status",
		"--type=merge", "-p", `{"status":`+status+`}`)
	w.check(err)
}

func (w *webCase) event(kind, name, reason, message string, count int32, firstAgo, lastAgo time.Duration) {
	about := corev1.ObjectReference{Kind: kind, Namespace: w.namespace, Name: name}
	if kind != "Pod" {
		about.UID = w.hpa(name).UID
	}
	_, err := w.cluster.Client.CoreV1().Events(w.namespace).Create(w.Context(), &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "e-"}, InvolvedObject: about, Reason: reason,
		Message: message, Count: count,
		FirstTimestamp: metav1.NewTime(time.Now().Add(-firstAgo)),
		LastTimestamp:  metav1.NewTime(time.Now().Add(-lastAgo)),
	}, metav1.CreateOptions{})
	w.check(err)
}

func (w *webCase) rescaled(message string, count int32, firstAgo, lastAgo time.Duration) {
	w.event("HorizontalPodAutoscaler", "web", "SuccessfulRescale", message, count, firstAgo, lastAgo)
}

// scaledThrough records a change of count each minute, up to now.
func (w *webCase) scaledThrough(sizes ...int) {
	for i := 1; i < len(sizes); i++ {
		ago := time.Duration(len(sizes)-i) * time.Minute
		w.rescaled(fmt.Sprintf("Scaled from %d to %d: because", sizes[i-1], sizes[i]), 1, ago, ago)
	}
}

func ownedBy(kind, name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: "batch/v1", Kind: kind, Name: name, UID: "1", Controller: new(true),
		}}
	}
}

func ofRevision(name string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		ownedBy("Deployment", "web")(p)
		p.OwnerReferences[0].APIVersion = "apps/v1"
		p.Labels[appsv1.ControllerRevisionHashLabelKey] = name
	}
}

func requesting(memory string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse(memory)
	}
}

func memoryAt(percent int32) autoscalingv2.MetricSpec {
	m := harness.CPU(percent)
	m.Resource.Name = corev1.ResourceMemory
	return m
}

func unschedulable(p *corev1.Pod) {
	p.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{
			Type:    corev1.PodScheduled,
			Status:  corev1.ConditionFalse,
			Reason:  corev1.PodReasonUnschedulable,
			Message: "0/3 nodes are available: 3 Insufficient cpu.",
		},
	}}
}

// waiting makes a pod's container wait for a reason, as its kubelet would report it.
func waiting(reason string, restarts int32) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Status.Conditions[0].Status = corev1.ConditionFalse
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: "app", RestartCount: restarts, State: corev1.ContainerState{
				Waiting: &corev1.ContainerStateWaiting{Reason: reason},
			},
		}}
		if restarts == 0 {
			p.Status.Phase = corev1.PodPending
		}
	}
}

const inactive = `{"desiredReplicas":0,"conditions":[{"type":"ScalingActive","status":"False",` +
	`"reason":"Failed","lastTransitionTime":"2026-01-02T03:04:05Z"}]}`

// doctorCases each set up a problem, with what doctor must find and what explain must say.
// The numbered ones are surprises that people have reported in public.
var doctorCases = map[string]struct {
	build func(*webCase)
	// rules are all the errors and warnings, and any info that is named.
	rules string
	says  []string
}{
	"healthy": {func(w *webCase) {
		w.scaled(3, 9, harness.CPU(50))
		w.add(3, 52)
	}, "", []string{"Stays at 3", "asks for more above 55% (55m per pod), for fewer at or below 33%"}},
	"a budget that blocks drains": {func(w *webCase) {
		w.scaled(3, 9, harness.CPU(50))
		w.add(3, 52)
		w.kubectl("", "create poddisruptionbudget web --selector=app=web --min-available=1")
	}, "budget-blocks-drain", []string{"Stays at 3"}},
	"a negative total": {func(w *webCase) {
		w.scaled(4, 9, harness.External("queue", harness.Average("10")))
		w.add(4, 50)
		w.setQueue("queue", -1)
	}, "negative-reading", []string{"Stays at 4", "queue reads -1", "stock controller to the maximum of 9"}},
	"a negative sample": {func(w *webCase) {
		w.scaled(2, 9, harness.CPU(50))
		w.add(2, 50)
		w.metrics.SetPodUsage(w.namespace, "web-1", 15*time.Second, harness.Usage(-20))
	}, "negative-reading", []string{"on pod web-1", "taken for a low load"}},
	"1 a canary": {func(w *webCase) {
		w.scaled(6, 42, memoryAt(60), harness.CPU(100))
		w.add(10, 4, requesting("152Mi"))
	}, "extra-pods", []string{
		"Would scale from 6 to 7", "10 pods match the selector, but the workload is set to 6 replicas",
		"the metric is not above its target, so the workload needs no more than 6 replicas",
	}},
	"2 foreign pods": {func(w *webCase) {
		w.scaled(3, 10, harness.CPU(30))
		w.add(3, 50)
		w.add(2, -1, ownedBy("Job", "migrate"))
	}, "overlapping-selectors", []string{
		"Stays at 3", "2 without a sample: web-3, web-4",
		"asks for 5 replicas; pods that belong to Job/migrate are not counted",
	}},
	"3 finished pods": {func(w *webCase) {
		w.scaled(4, 20, harness.CPU(60))
		w.add(4, 120)
		w.add(6, -1, func(p *corev1.Pod) { p.Status.Phase = corev1.PodSucceeded })
	}, "finished-pods", []string{
		"with 6 pods in phase Succeeded, cpu asks for 4 replicas; without them it asks for 8",
	}},
	"4 unready pods": {func(w *webCase) {
		w.scaled(10, 30, harness.External("load", harness.Total("100")))
		w.setQueue("load", 300)
		w.add(2, 0)
		w.add(8, 0, func(p *corev1.Pod) {
			p.Status.Conditions[0].Status = corev1.ConditionFalse
			p.Status.Conditions[0].LastTransitionTime = metav1.Now()
		})
	}, "shrinks-above-target", []string{
		"with 2 Ready pods (target 100), which asks for 6 replicas", "2 of 10 replicas are Ready",
		"with 2 of 10 pods Ready (target 100), which asks for 30 replicas", "window is assumed to start now",
	}},
	"5 an injected sidecar": {func(w *webCase) {
		w.scaled(5, 20, harness.CPU(65))
		w.add(5, 130, func(p *corev1.Pod) {
			p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: "proxy", Image: "none"})
		})
		w.setStatus(inactive)
	}, "missing-request", []string{
		"the injected container proxy", "off since 2026-01-02 03:04:05 UTC", "a ContainerResource metric on app",
		"asks for 10",
	}},
	"6 a dead metric": {func(w *webCase) {
		w.scaled(6, 20, harness.External("gone", harness.Average("500m")), harness.CPU(80))
		w.add(6, 1)
		w.setStatus(inactive)
	}, "metric-failing", []string{
		"gone is unknown", "failing since 2026-01-02",
		"on 6 pods (target 80%), which asks for 1 replica, " +
			"but the workload is not scaled down while a metric is failing",
	}},
	"7 a huge backlog": {func(w *webCase) {
		w.scaled(50, 50, harness.External("lag", harness.Average("100m")))
		w.setQueue("lag", 214_748_365)
	}, "held-at-maximum reading-overflows", []string{"the maximum is 50", "controller overflow"}},
	"8 the last replica": {func(w *webCase) {
		w.scaled(63, 64, harness.External("lag", harness.Average("3000")))
		w.setQueue("lag", 192_000)
	}, "blocked-by-tolerance", []string{
		"would ask for 64 replicas without the tolerance; scaling up takes a reading above 207900",
	}},
	"9 idle memory": {func(w *webCase) {
		w.scaled(4, 9, memoryAt(100))
		w.add(4, 0, requesting("80Mi"))
	}, "memory-only no-pod-to-spare", []string{
		"with 3 pods, memory is projected at 107%; scaling down takes a reading of at most 75% (60Mi per pod)",
		"memory is the only metric",
	}},
	"10 one message too many": {func(w *webCase) {
		w.scaled(10, 10, harness.External("queue", harness.Total("6")))
		w.setQueue("queue", 7)
		w.add(10, 0)
	}, "held-at-maximum unresponsive-metric value-for-a-total",
		[]string{"an AverageValue target of 6 would ask for 2"}},
	"a latency that stays high": {func(w *webCase) {
		w.scaled(10, 10, harness.External("latency_ms", harness.Total("6")))
		w.setQueue("latency_ms", 7)
		w.add(10, 0)
	}, "held-at-maximum unresponsive-metric", []string{"may lie outside these pods"}},
	"memory alone holds the maximum": {func(w *webCase) {
		w.scaled(3, 3, harness.CPU(50), memoryAt(50))
		w.add(3, 2, requesting("80Mi"))
	}, "held-at-maximum", []string{"Raise the pods' memory request"}},
	"11 saturated pods": {func(w *webCase) {
		w.scaled(2, 24, harness.CPU(50))
		w.add(2, 100, func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Limits = p.Spec.Containers[0].Resources.Requests
		})
	}, "saturated", []string{
		"are at their CPU limit", "at most 2 times as many replicas",
		"may hide more load, so the recommendation is 8 replicas",
	}},
	"12 the window scales up": {func(w *webCase) {
		w.scaled(8, 10, harness.CPU(50))
		w.add(8, 5)
		w.rescaled("New size: 4; reason: cpu above target", 1, time.Minute, time.Minute)
		w.rescaled("New size: 8; reason: All metrics below target", 1, time.Second, time.Second)
	}, "window-scales-up", []string{
		"it scaled up while its metrics were below target",
		"the 5m scale-down stabilization window keeps 8 replicas until",
	}},
	"13 start-up CPU": {func(w *webCase) {
		w.scaled(3, 10, harness.CPU(80))
		w.add(2, 50)
		w.add(1, 10_000, func(p *corev1.Pod) {
			p.Status.StartTime = new(metav1.NewTime(time.Now().Add(-time.Minute)))
			p.Status.Conditions[0].LastTransitionTime = *p.Status.StartTime
		})
	}, "startup-burst", []string{
		"the CPU usage of new pods asks for 127 replicas, but the older pods' load needs no more than 3",
	}},
	"14 a manifest with replicas": {func(w *webCase) {
		w.scaled(20, 30, harness.External("load", harness.Average("1")))
		w.setQueue("load", 20)
		w.kubectl(
			`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": 1}}`,
			"apply --server-side --force-conflicts --field-manager=gitops -f -")
	}, "replicas-in-manifest", []string{"has its replicas set by gitops", "--field-manager=handover"}},
	"15 left at zero": {
		func(w *webCase) { w.scaled(0, 9, harness.CPU(50)) }, "paused", []string{
			"pauses autoscaling", "kubectl scale deployment/web --replicas=1",
		},
	},
	"16 an overloaded canary": {func(w *webCase) {
		w.scaled(12, 40, harness.CPU(70))
		w.add(12, 32, ofRevision("stable"))
		w.add(10, 109, ofRevision("canary"))
	}, "overloaded-revision", []string{"109% on 10 pods of canary: canary is above the target and needs 16 pods"}},

	"asleep under KEDA": {func(w *webCase) {
		w.scaled(0, 9, harness.CPU(50))
		w.kubectl("", "label hpa web scaledobject.keda.sh/name=jobs")
	}, "", []string{"its owner, ScaledObject/jobs, wakes the workload"}},
	"no target": {func(w *webCase) { w.createHPA(queueHPA("web")) }, "target-missing", []string{"does not exist"}},
	"a DaemonSet": {func(w *webCase) {
		hpa := queueHPA("web")
		hpa.Spec.ScaleTargetRef.Kind = "DaemonSet"
		w.createHPA(hpa)
	}, "target-cannot-scale", []string{"has no replica count"}},
	"two autoscalers": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		twin := queueHPA("web")
		twin.Name = "twin"
		w.createHPA(twin)
	}, "two-autoscalers", []string{"also scaled by hpa/twin"}},
	"a refused write": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		w.setStatus(`{"desiredReplicas":2,"conditions":[{"type":"AbleToScale","status":"False",` +
			`"reason":"FailedUpdateScale","message":"a webhook said \u001b[2J no"}]}`)
	}, "not-scaling", []string{"a webhook said \ufffd[2J no"}},
	"parked and forgotten": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		w.kubectl("",
			`patch hpa web -p {"metadata":{"annotations":{"autoscaling.bellows.dev/parked":"{}"}},`+
				`"spec":{"behavior":{"scaleUp":{"selectPolicy":"Disabled"},"scaleDown":{"selectPolicy":"Disabled"}}}}`)
	}, "parked-without-autoscaler", []string{"bellows release hpa/web"}},
	"an API that is down": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		w.intercept(func(rw http.ResponseWriter, _ *http.Request) bool {
			rw.WriteHeader(http.StatusServiceUnavailable)
			return true
		})
	}, "metrics-api-unavailable", []string{"apiservice v1beta1.external.metrics.k8s.io"}},
	"a stale value": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		w.intercept(func(rw http.ResponseWriter, _ *http.Request) bool {
			fmt.Fprint(rw, `{"items": [{"value": "2", "timestamp": "2026-01-02T03:04:05Z"}]}`)
			return true
		})
	}, "stale-samples", []string{"is from 2026-01-02 03:04:05 UTC"}},
	"the only pod crashes": {func(w *webCase) {
		w.scaled(1, 9, harness.CPU(50))
		w.add(1, -1, waiting("CrashLoopBackOff", 5))
	}, "pods-cannot-start", []string{
		"container app is in CrashLoopBackOff after 5 restarts", "Fix the pod", "kubectl logs web-0 -c app --previous",
	}},
	"a missing image": {func(w *webCase) {
		w.scaled(1, 9, harness.CPU(50))
		w.add(1, -1, waiting("ErrImageNeverPull", 0))
	}, "pods-cannot-start", []string{"container app is in ErrImageNeverPull", "check its image's name"}},
	"crashing pods hold the count": {func(w *webCase) {
		w.scaled(3, 9, harness.CPU(50))
		w.add(1, 5)
		w.add(2, -1, waiting("CrashLoopBackOff", 3))
	}, "pods-cannot-start", []string{
		"2 of 3 pods cannot start (web-1 and web-2)", "can keep the workload at 3 replicas",
	}},
	"no node for any pod to measure": {func(w *webCase) {
		w.scaled(2, 9, harness.CPU(50))
		w.add(2, -1, unschedulable)
	}, "pods-unschedulable", []string{"Insufficient cpu"}},
	"no node": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		w.add(2, -1, unschedulable)
	}, "pods-unschedulable", []string{"Insufficient cpu", "no cluster autoscaler has responded"}},
	"no node group fits": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		w.add(2, -1, unschedulable)
		w.event("Pod", "web-1", "NotTriggerScaleUp", "max node group size reached", 1, 0, 0)
	}, "pods-unschedulable", []string{"will not add one: max node group size reached"}},
	"a node is coming": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		w.add(2, -1, unschedulable)
		w.event("Pod", "web-1", "TriggeredScaleUp", "pool 3->4", 1, 0, 0)
	}, "", nil},
	"flapping": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		w.rescaled("New size: 4; reason: above target", 4, 50*time.Minute, 10*time.Minute)
		w.rescaled("New size: 2; reason: All metrics below target", 4, 45*time.Minute, 5*time.Minute)
	}, "flapping", []string{"between 2 and 4"}},
	"a count that is set back": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		w.rescaled("New size: 3; reason: above target", 40, 30*time.Minute, time.Minute)
	}, "count-reverted", []string{"to 3 replicas about 40 times"}},
	"flapping between sleeps": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		w.scaledThrough(1, 0, 1, 4, 2, 4, 2, 4, 2, 0, 1)
	}, "flapping", []string{"between 1 and 4"}},
	"sleeping and waking": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		w.scaledThrough(0, 1, 4, 2, 0, 1, 3, 1, 0, 1, 4, 0, 1, 3, 2, 0, 1)
	}, "", nil},
	"sleeping and waking, in repeated events": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		w.rescaled("Scaled from 0 to 1: because", 6, 50*time.Minute, 10*time.Minute)
		w.rescaled("Scaled from 1 to 4: because", 6, 49*time.Minute, 9*time.Minute)
		w.rescaled("Scaled from 4 to 0: because", 6, 45*time.Minute, 5*time.Minute)
	}, "", nil},
	"one long peak": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		w.scaledThrough(2, 3, 4, 5, 6, 7, 6, 5, 4, 3, 2)
	}, "", nil},
	"a shared claim": {func(w *webCase) {
		w.createQueueWorkload(queueHPA("web"), 2)
		w.apply("---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: " +
			"[ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
		w.kubectl("",
			`patch deployment web -p {"spec":{"template":{"spec":{"volumes":[`+
				`{"name":"v","persistentVolumeClaim":{"claimName":"data"}}]}}}}`)
	}, "shared-rwo-claim", nil},
	"a vertical autoscaler": {func(w *webCase) {
		w.scaled(3, 9, harness.CPU(50))
		w.add(3, 50)
		w.apply("---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: " +
			"verticalpodautoscalers.autoscaling.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}}, " +
			"spec: {group: autoscaling.k8s.io, scope: Namespaced," +
			" names: {kind: VerticalPodAutoscaler, plural: verticalpodautoscalers}, versions: [{name: v1, served: " +
			"true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: " +
			"true}}}]}}")
		w.waitForCRD("verticalpodautoscalers.autoscaling.k8s.io")
		w.apply("---\n{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, metadata: {name: v}, spec: " +
			"{targetRef: {kind: Deployment, name: web}}}")
	}, "vpa-conflict", nil},
}
