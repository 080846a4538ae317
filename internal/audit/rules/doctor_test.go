package rules

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/kube/kubetest"
	"github.com/bellows-autoscaler/bellows/internal/scaletozero/sleep"
	"github.com/bellows-autoscaler/bellows/internal/shard"
	. "github.com/bellows-autoscaler/bellows/internal/snapshot/snapshottest"
	"github.com/bellows-autoscaler/bellows/internal/source/driver"
)

const (
	webOnCPU   = Web + ", " + CPU
	webOnQueue = Web + ", " + Queue
	activated  = webOnQueue + ", minReplicas: 0, activation: {service: web, metric: queue}"
	isAsleep   = "conditions: [{type: ScaledToZero, status: 'True'}]"
)

// withHPA adds the Deployment web and an HPA that scales it on CPU. The caller adds the pods.
func withHPA(c *Cluster, replicas int, status string) {
	c.Deployment("web", replicas)
	c.HPA("web, uid: web", webOnCPU, status)
}

// healthy is withHPA with two pods that are at the target.
func healthy(c *Cluster, status string) {
	withHPA(c, 2, status)
	c.Pods(2, 50)
}

// addRescales gives the HPA web one event a minute, up to now.
func addRescales(c *Cluster, events ...*corev1.Event) {
	for i, event := range events {
		event.Namespace = Namespace
		event.Name = fmt.Sprint("rescale-", i)
		event.Reason = "SuccessfulRescale"
		event.InvolvedObject = corev1.ObjectReference{Kind: "HorizontalPodAutoscaler", Name: "web", UID: "web"}
		event.LastTimestamp = metav1.NewTime(time.Now().Add(time.Duration(i-len(events)) * time.Minute))
		c.Put(event)
	}
}

// scaledThrough returns the events of a workload that went through some replica counts.
func scaledThrough(counts ...int32) []*corev1.Event {
	var events []*corev1.Event
	for i := 1; i < len(counts); i++ {
		events = append(events, bellowsEvent(counts[i-1], counts[i], decide.Minimum))
	}
	return events
}

func repeated(message string, count int32) *corev1.Event {
	return repeatedSince(50*time.Minute, message, count)
}

func repeatedSince(age time.Duration, message string, count int32) *corev1.Event {
	firstTime := metav1.NewTime(time.Now().Add(-age))
	return &corev1.Event{Message: message, Count: count, FirstTimestamp: firstTime}
}

func crashing(pod *corev1.Pod) {
	pod.Status.Conditions[0].Status = corev1.ConditionFalse
	state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", RestartCount: 5, State: state}}
}

func unschedulable(pod *corev1.Pod) {
	pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
		Type:    corev1.PodScheduled,
		Status:  corev1.ConditionFalse,
		Reason:  corev1.PodReasonUnschedulable,
		Message: "Insufficient cpu",
	}}}
}

func addActivatorSlice(c *Cluster) {
	c.Apply(`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, addressType: IPv4, metadata: {name: web-activator,
  labels: {kubernetes.io/service-name: web, endpointslice.kubernetes.io/managed-by: autoscaling.bellows.dev},
  annotations: {autoscaling.bellows.dev/route: '{"version": 1, "autoscaler": "web",
    "target": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}'}}}`)
}

// withActivationAndPolicy adds a sleeping workload whose NetworkPolicy allows ingress from one namespace.
func withActivationAndPolicy(c *Cluster, allowed string) {
	c.Deployment("web", 0)
	c.ServeQueue(0, 0)
	c.Autoscaler("web, annotations: {autoscaling.bellows.dev/ignore: no-drain-time}", activated, isAsleep)
	c.InstallBellows("bellows-system", false, "--activation-namespaces=shop")
	c.Apply("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}")
	c.Apply(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: web},
  spec: {policyTypes: [Ingress], ingress: [{from: [
    {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s, team: any}}}]}]}}`, allowed)
	addActivatorSlice(c)
}

// withShards has Bellows manage a healthy Autoscaler, with a shard for each age of a last renewal.
func withShards(c *Cluster, ages ...time.Duration) {
	c.Deployment("web", 2)
	c.Pods(2, 50)
	c.Autoscaler("web", webOnCPU, "")
	c.InstallBellows("bellows-system", false, fmt.Sprint("--shards=", len(ages)))
	put := func(name string, spec coordinationv1.LeaseSpec) {
		c.Put(&coordinationv1.Lease{Spec: spec, ObjectMeta: metav1.ObjectMeta{
			Namespace: "bellows-system", Name: name, Labels: map[string]string{shard.Label: "bellows"},
		}})
	}
	put("bellows", coordinationv1.LeaseSpec{HolderIdentity: new(shard.Holder(len(ages)))})
	for _, s := range shard.All(len(ages)) {
		renewed := metav1.NewMicroTime(time.Now().Add(-ages[s.Index]))
		put(s.LeaseName("bellows"), coordinationv1.LeaseSpec{RenewTime: &renewed})
	}
}

// withRecordedWait adds an Autoscaler with a maxWait. Its status has the controller's decision, but no saved model.
func withRecordedWait(c *Cluster, replicas, depth int, mode decide.Mode, recommended int) {
	c.Deployment("web", replicas)
	c.ServeQueue(depth, 0)
	c.Autoscaler("web", Web+", strategy: Adaptive, metrics: [{type: External, queue: {maxWait: 60s}, "+
		"external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 10}}}]",
		fmt.Sprintf("decisions: [{time: %q, metrics: [{name: queue, replicas: %d, adaptive: {mode: %s}, "+
			"message: the wait takes %[2]d pods}]}]", Ago(0), recommended, mode))
}

// doctorCases have all the findings that doctor must report, and a phrase from one of them.
// test/e2e provokes every rule against a real API server.
var doctorCases = map[string]struct {
	want, says string
	build      func(*Cluster)
}{
	"a shard without a leader": {"error not-scaling", "is in shard 1-of-2, which has had no leader", func(c *Cluster) {
		withShards(c, 0, time.Hour)
	}},
	"another namespace's shard without a leader": {"", "", func(c *Cluster) { withShards(c, time.Hour, 0) }},
	"healthy": {"", "", func(c *Cluster) { healthy(c, "") }},
	"a negative reading": {"error negative-reading", "queue reads -3, but", func(c *Cluster) {
		c.Deployment("web", 2)
		c.Pods(2, 50)
		c.ServeQueue(-3, 0)
		c.HPA("web", webOnQueue, "")
	}},
	"no target": {"error target-missing", "Deployment/web", func(c *Cluster) { c.HPA("web", Web, "") }},
	"an hpaRef to nothing": {"error not-scaling", "hpa/gone", func(c *Cluster) {
		c.Autoscaler("web", "hpaRef: {name: gone}", "")
	}},
	"no controller": {"error not-scaling", "no controller has ever", func(c *Cluster) {
		c.Deployment("web", 2)
		c.Pods(2, 50)
		c.HPA("api, creationTimestamp: '"+Ago(time.Hour)+"'", webOnCPU, "")
	}},
	"a metric that only the controller cannot read": {"warning not-scaling", "says: forbidden", func(c *Cluster) {
		healthy(c, "conditions: [{type: ScalingActive, status: 'False', reason: FailedGetResourceMetric, "+
			"message: forbidden}]")
	}},
	"a parked HPA alone": {"error parked-without-autoscaler", "release hpa/web", func(c *Cluster) {
		c.ParkedHPA("web", Web)
	}},
	"a parked HPA after adoption was turned off": {"error stranded", "adoption.enabled", func(c *Cluster) {
		healthy(c, "")
		c.ParkedHPA("web", webOnCPU)
		c.Autoscaler("web", "hpaRef: {name: web}", "")
		c.InstallBellows("bellows-system", false)
	}},
	"an activator that may connect": {"", "", func(c *Cluster) { withActivationAndPolicy(c, "bellows-system") }},
	"an activator that may not": {"error activator-shut-out", "NetworkPolicy web", func(c *Cluster) {
		withActivationAndPolicy(c, "ingress")
	}},
	"a slice without an Autoscaler": {"error activator-left-behind", "was left asleep", func(c *Cluster) {
		c.Deployment("web", 0)
		addActivatorSlice(c)
	}},
	"a sleeper without an Autoscaler": {"error left-asleep", "deployment/web --replicas=1", func(c *Cluster) {
		c.Deployment("web", 0)
		record := sleep.Record{Version: 1, Namespace: Namespace, Group: "apps", Kind: "Deployment", Name: "web"}
		lease := record.Lease()
		lease.Namespace = "bellows-system"
		c.Put(lease)
	}},
	"the only pod crashes": {"error pods-cannot-start", "after 5 restarts", func(c *Cluster) {
		withHPA(c, 1, "")
		c.Pods(1, -1, crashing)
	}},
	"some pods crash": {"warning pods-cannot-start", "can keep the workload at 3 replicas", func(c *Cluster) {
		withHPA(c, 3, "")
		c.Pods(1, 5)
		c.Pods(2, -1, crashing)
	}},
	"no node": {"error pods-unschedulable", "will not add one: at its maximum", func(c *Cluster) {
		withHPA(c, 1, "")
		c.Pods(1, -1, unschedulable)
		c.Apply("{apiVersion: v1, kind: Event, metadata: {name: e}, involvedObject: {kind: Pod, name: web-0}, " +
			"reason: NotTriggerScaleUp, message: at its maximum}")
	}},
	"no metrics API": {"error metrics-api-missing", "Install metrics-server", func(c *Cluster) {
		healthy(c, "")
		c.Uninstall(PodMetrics)
	}},
	"no sample": {"error metric-failing", "Fix the metric", func(c *Cluster) {
		withHPA(c, 2, "")
		c.Pods(2, -1)
	}},
	"an old value": {"warning stale-samples", "the latest value of queue", func(c *Cluster) {
		c.Deployment("web", 2)
		c.ServeQueue(20, time.Hour)
		c.HPA("web", webOnQueue, "")
	}},
	"no permission": {"info not-checked", "no permission to read events", func(c *Cluster) {
		healthy(c, "")
		c.Forbid("events")
	}},
	"paused": {"warning paused", "deployment/web --replicas=1 -n shop", func(c *Cluster) { withHPA(c, 0, "") }},
	"a huge backlog": {"error reading-overflows, warning held-at-maximum", "controller overflow", func(c *Cluster) {
		c.Deployment("web", 10)
		c.ServeQueue(30_000_000_000, 0)
		c.HPA("web", webOnQueue, "")
	}},
	"a canary": {"warning extra-pods", "matches 6 pods but the workload has 2 replicas", func(c *Cluster) {
		withHPA(c, 2, "")
		c.Pods(6, 35)
	}},
	"finished pods": {"warning finished-pods", "cpu asks for 2 replicas; without them it asks for 4", func(c *Cluster) {
		withHPA(c, 2, "")
		c.Pods(2, 100)
		c.Pods(3, -1, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
	}},
	"missing pods": {"warning shrinks-above-target", "only 2 of 9 replicas", func(c *Cluster) {
		withHPA(c, 9, "")
		c.Pods(2, 100)
	}},
	"a startup burst": {"warning startup-burst", "CPU usage of new pods", func(c *Cluster) {
		withHPA(c, 3, "")
		c.Pods(2, 30)
		c.Pods(1, 10_000, func(pod *corev1.Pod) {
			pod.Status.StartTime = new(metav1.NewTime(time.Now().Add(-time.Minute)))
			pod.Status.Conditions[0].LastTransitionTime = *pod.Status.StartTime
		})
	}},
	"pods at their limit": {"warning saturated", "are at their CPU limit", func(c *Cluster) {
		withHPA(c, 2, "")
		c.Pods(2, 100, func(pod *corev1.Pod) {
			pod.Spec.Containers[0].Resources.Limits = pod.Spec.Containers[0].Resources.Requests
		})
	}},
	"a quota": {"error blocked-by-quota", "blocks the rest: small", func(c *Cluster) {
		healthy(c, "")
		kubetest.Edit(c.Server, Namespace, "web", func(d *appsv1.Deployment) {
			d.Status.Conditions = []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota: small"},
			}
		})
	}},

	"a scale-up on an earlier recommendation": {"warning window-scales-up", "behavior: {}", func(c *Cluster) {
		healthy(c, "")
		addRescales(c, bellowsEvent(2, 4, decide.Minimum), bellowsEvent(4, 8, decide.DownWindow))
	}},
	"a scale-down as far as the window allows": {"", "", func(c *Cluster) {
		healthy(c, "")
		addRescales(c, bellowsEvent(2, 8, decide.Minimum), bellowsEvent(8, 4, decide.DownWindow))
	}},
	"flapping": {"warning flapping", "4 times in the last hour, between 1 and 4", func(c *Cluster) {
		healthy(c, "")
		addRescales(c, scaledThrough(0, 1, 4, 2, 4, 2, 4)...)
	}},
	"flapping, in repeated events": {"warning flapping", "between 2 and 4", func(c *Cluster) {
		healthy(c, "")
		addRescales(c, repeated("New size: 4; reason: above target", 4), repeated("New size: 2; reason: none", 4))
	}},
	"a steady ramp, in combined events": {"", "", func(c *Cluster) {
		healthy(c, "")
		addRescales(c, bellowsEvent(1, 2, decide.Minimum),
			repeated("(combined from similar events): New size: 14; reason: above target", 9))
	}},
	"an operator that resets the count": {"warning count-reverted", "Stop site-operator", func(c *Cluster) {
		healthy(c, "")
		addRescales(c, repeated("New size: 3; reason: above target", 40))
		kubetest.Edit(c.Server, Namespace, "web", func(d *appsv1.Deployment) {
			fields := metav1.NewFieldsV1(`{"f:spec": {"f:replicas": {}}}`)
			d.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "site-operator", FieldsV1: fields}}
		})
	}},
	"a scale-up in two steps that is undone": {"warning count-reverted", "to 8 replicas about 10", func(c *Cluster) {
		healthy(c, "")
		addRescales(c, repeated("New size: 4; reason: above target", 10),
			repeated("New size: 8; reason: above target", 10))
	}},
	"an unknown writer, for days": {"warning count-reverted", "audit log", func(c *Cluster) {
		healthy(c, "")
		addRescales(c, repeatedSince(72*time.Hour, "New size: 1; reason: All metrics below target", 800))
	}},
	"a count that is reached a few times a day": {"", "", func(c *Cluster) {
		healthy(c, "")
		addRescales(c, repeatedSince(72*time.Hour, "New size: 3; reason: above target", 60))
	}},
	"memory alone holds the maximum": {"warning held-at-maximum", "Raise the memory target", func(c *Cluster) {
		c.Deployment("web", 10)
		c.Pods(10, 2)
		c.HPA("web", Web+", metrics: [{"+utilization("cpu", 50)+"}, {"+average("memory", "32Mi")+"}]", "")
	}},
	"CPU holds it too": {"warning held-at-maximum", "Raise maxReplicas", func(c *Cluster) {
		c.Deployment("web", 10)
		c.Pods(10, 70)
		c.HPA("web", Web+", metrics: [{"+utilization("cpu", 50)+"}, {"+average("memory", "32Mi")+"}]", "")
	}},
	"a wait that needs more than the maximum": {"warning held-at-maximum", "the wait takes 12 pods, but the maximum",
		func(c *Cluster) { withRecordedWait(c, 10, 50, decide.KeepingWait, 12) }},
	"a wait that needs fewer pods than its unused target": {"", "", func(c *Cluster) {
		withRecordedWait(c, 10, 300, decide.KeepingWait, 10)
	}},
	"a wait whose unused target is within the tolerance": {"", "", func(c *Cluster) {
		withRecordedWait(c, 5, 53, decide.KeepingWait, 5)
	}},
	"a wait that is not learned yet": {"warning held-at-maximum", "asks for 30 replicas", func(c *Cluster) {
		withRecordedWait(c, 10, 300, decide.Learning, 10)
	}},
	"a resource that is not served": {"warning unserved-resource", "Write name: cpu", func(c *Cluster) {
		c.Deployment("web", 2)
		c.Pods(2, 50)
		c.HPA("web", Web+", "+metric(utilization("CPU", 50)), "")
	}},
	"a followed HPA with a mistake": {"warning target-type-mismatch", "Make the change in hpa/old", func(c *Cluster) {
		c.Deployment("web", 2)
		c.ServeQueue(20, 0)
		c.ParkedHPA("old", Web+", "+external("queue", "type: Value, averageValue: 10"))
		c.Autoscaler("web", "hpaRef: {name: old}", "")
		c.InstallBellows("bellows-system", true)
	}},
	"a followed HPA that lost its adapter": {"warning hpa-cannot-resume", "no such metric", func(c *Cluster) {
		c.Deployment("web", 2)
		c.InstallBellows("bellows-system", true)
		c.HPA("old, annotations: {"+v1alpha1.ParkedAnnotation+": '{}'}",
			webOnQueue+", behavior: {scaleUp: {selectPolicy: Disabled}, scaleDown: {selectPolicy: Disabled}}",
			"conditions: [{type: ScalingActive, status: 'False', reason: FailedGetExternalMetric, "+
				"message: no such metric}]")
		c.Autoscaler("web",
			"hpaRef: {name: old}, hpaMetrics: [{name: queue, from: {prometheus: {server: main, query: jobs}}}]", "")
	}},
	"an unused setting on a followed HPA": {"warning unused-setting", "under strategy Guarded", func(c *Cluster) {
		healthy(c, "")
		c.ParkedHPA("web", webOnCPU)
		c.Autoscaler("web", "hpaRef: {name: web}, hpaMetrics: [{name: cpu, capacity: 100}]", "")
		c.InstallBellows("bellows-system", true)
	}},
	"a backlog within the tolerance": {"info blocked-by-tolerance", "tolerance: 0", func(c *Cluster) {
		c.Deployment("web", 5)
		c.ServeQueue(53, 0)
		c.Autoscaler("web", webOnQueue, "")
	}},
	"sleeping and waking": {"", "", func(c *Cluster) {
		healthy(c, "")
		addRescales(c, scaledThrough(0, 1, 4, 2, 0, 1, 3, 1, 0, 1, 4, 2)...)
	}},
	"sleeping and waking, in repeated events": {"", "", func(c *Cluster) {
		healthy(c, "")
		addRescales(c, repeated("Scaled from 0 to 1", 6), repeated("Scaled from 1 to 4", 6),
			repeated("Scaled from 4 to 0", 6))
	}},
}

func TestRulesInACluster(t *testing.T) {
	for name, test := range doctorCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := New(t, driver.Table())
			test.build(c)
			report := doctor(c)
			says := func(f Finding) bool { return strings.Contains(f.Message+" "+f.Fix, test.says) }
			if summary(report) != test.want || test.says != "" && !slices.ContainsFunc(report.Findings, says) {
				t.Errorf("want %q with %q, got %+v", test.want, test.says, report.Findings)
			}
			checkClusterPatches(t, report, test.build)
		})
	}
}

func doctor(c *Cluster) *Report {
	snap, views := c.Observe()
	report := Doctor(snap, snap.Autoscalers, views, c.Planner, nil)
	report.CheckLeftovers(snap)
	return report
}
