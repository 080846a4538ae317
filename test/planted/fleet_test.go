package planted_test

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/planted"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
	"github.com/bellows-autoscaler/bellows/test/servers"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
)

// end is when the recorded week ends. It is fixed, so that every run has the same weekdays and the same noise.
var end = time.Date(2025, time.March, 12, 0, 0, 0, 0, time.UTC)

func TestMain(m *testing.M) { os.Exit(sandbox.Main(m)) }

// plant is a workload with the verdict and all the findings that it should get.
type plant struct {
	*planted.Workload
	verdict, findings string
}

// plants returns the fleet. The namespace shop is scraped each minute, with some misses, and pair every 15 s by two
// servers. bare has only cAdvisor's CPU and memory.
func plants() []plant {
	type workload = planted.Workload
	shop := func(name string, load planted.Load) *workload { return planted.New("shop", name, load) }
	daily := planted.Daily
	limit := func(cores string) func(*workload) {
		return func(w *workload) { w.App().Limits["cpu"] = resource.MustParse(cores) }
	}
	changed := func(ago time.Duration) func(*workload) {
		return func(w *workload) {
			w.EarlierHPA = w.HPA.DeepCopy()
			w.EarlierHPA.Spec.Metrics[0] = harness.CPU(65)
			w.Changed = end.Add(-ago)
		}
	}
	return []plant{
		// Waste.
		{shop("minimum", daily(0.5, 2)).Scaled(10, 20, 70), "recommended", "minimum-too-high requests-too-high"},
		{shop("night", daily(0.5, 8)).Scaled(8, 20, 70), "recommended", "minimum-too-high"},
		{shop("budget", daily(0.5, 3)).Scaled(8, 20, 70), "recommended", "minimum-too-high"},
		{shop("target", daily(1, 4)).Scaled(2, 30, 35).With(func(w *workload) {
			w.Deployment.Labels = map[string]string{"team": "search"}
		}), "recommended", "target-too-low"},
		{shop("memory", daily(1, 3)).Scaled(2, 12, 70).WithMemoryTarget(40),
			"recommended", "at-maximum memory-pins-count requests-too-high"},
		{shop("rhythm", daily(1, 6)).Fixed(10), "recommended", "no-autoscaler"},
		{shop("requests", daily(0.3, 0.35)).Fixed(3), "recommended", "requests-too-high"},
		{shop("requests-hpa", daily(0.2, 0.4)).Scaled(2, 10, 40), "recommended", "requests-too-high"},
		{shop("mesh", daily(1, 4)).Scaled(2, 30, 40).With(func(w *workload) {
			w.Sidecar = &corev1.Container{Name: "proxy", Image: "none", Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{"cpu": resource.MustParse("250m")},
			}}
		}), "recommended", "target-too-low"},
		{shop("tight", daily(1, 4)).Scaled(2, 30, 45).With(limit("1")), "recommended", "target-too-low"},
		{shop("noisy", daily(1, 4)).Scaled(2, 30, 45).With(func(w *workload) { w.Noise = 0.06 }),
			"recommended", "target-too-low"},
		{shop("bursty", daily(1.5, 4)).Scaled(2, 30, 35).With(limit("1")).With(func(w *workload) { w.Noise = 0.1 }),
			"recommended", "target-too-low"},
		{shop("changed-early", daily(1, 4)).Scaled(2, 30, 40).With(changed(5 * day)), "recommended", "target-too-low"},
		{planted.New("pair", "target", daily(1, 3)).Scaled(2, 30, 40), "recommended", "target-too-low"},
		{planted.New("bare", "target", daily(1, 4)).Scaled(2, 30, 40), "recommended", "target-too-low"},

		// Risk.
		{shop("maximum", daily(2, 8)).Scaled(2, 6, 70), "at-risk", "at-maximum"},
		{shop("throttled", daily(1, 4)).Fixed(2).With(limit("1800m")), "at-risk", "throttled"},
		{shop("flapping", planted.Square(1, 3, 10*time.Minute, 24*time.Minute)).Scaled(2, 12, 60).With(limit("4")),
			"at-risk", "flapping"},
		{shop("failing", daily(2, 4)).Scaled(2, 12, 70).With(func(w *workload) {
			w.MetricsFail = func(t time.Time) bool { return t.UTC().Hour() == 3 }
		}), "at-risk", "failed-metrics"},
		{shop("slow", planted.Square(1.2, 5, 3*time.Hour, day)).Scaled(2, 12, 70).With(func(w *workload) {
			w.Startup = 5 * time.Minute
		}), "at-risk", "slow-startup"},
		{shop("no-requests", daily(0.5, 0.6)).Scaled(2, 12, 70).With(func(w *workload) {
			*w.App() = corev1.ResourceRequirements{}
		}), "not-modelled", "failed-metrics"},

		// Well tuned. The name of the second starts with that of another.
		{shop("tuned", daily(1.5, 6)).Scaled(2, 20, 70), "keep", ""},
		{shop("target-admin", daily(2, 5)).Scaled(3, 20, 65).WithMemoryTarget(90), "keep", ""},
		{shop("steady", daily(1.8, 2)).Fixed(3), "keep", ""},
		{shop("spiky", planted.Square(2, 5.2, time.Hour, 6*time.Hour)).Scaled(2, 20, 40).With(limit("1")), "keep", ""},
		{planted.New("pair", "tuned", daily(1.5, 3)).Scaled(2, 20, 75), "keep", ""},

		// Nothing can be recommended.
		{shop("young", daily(1, 4)).Scaled(2, 30, 40).With(func(w *workload) { w.Created = end.Add(-day) }),
			"too-short", ""},
		{shop("changed-late", daily(1, 4)).Scaled(2, 30, 40).With(changed(day)), "too-short", ""},
		{planted.New("bare", "changed", daily(1, 4)).Scaled(2, 30, 40).With(changed(4 * day)), "no-fit", ""},
		{shop("queue", daily(1, 2)).Scaled(2, 30, 40).With(func(w *workload) {
			w.HPA.Spec.Metrics = append(w.HPA.Spec.Metrics, harness.External("jobs", harness.Average("10")))
			w.External = daily(20, 45)
		}), "not-modelled", ""},
		{shop("keda", daily(1, 3)).Scaled(2, 30, 40).With(func(w *workload) {
			w.HPA.Name = "keda-hpa-keda"
			w.HPA.Labels = map[string]string{"scaledobject.keda.sh/name": "keda"}
		}), "owned", "target-too-low"},
		{shop("unrecorded", daily(1, 3)).Scaled(2, 30, 40).With(func(w *workload) { w.Created = end }), "failed", ""},
		{shop("stopped", daily(1, 3)).Scaled(2, 30, 40).Fixed(0).With(func(w *workload) { w.Created = end }),
			"too-short", ""},
		// Only the last day, which the search does not see, needs the minimum.
		{shop("growing", func(t time.Time) float64 {
			if t.After(end.Add(-day)) {
				return planted.Square(1, 13, time.Hour, 6*time.Hour)(t)
			}
			return 2
		}).Scaled(10, 30, 70).With(func(w *workload) { w.Startup = 45 * time.Second }), "keep", ""},
	}
}

// withAutoscalers returns two more workloads, which have a history from the start, but objects only in one test.
func withAutoscalers() (own, adopted *planted.Workload) {
	return planted.New("bellows-users", "own", planted.Daily(1, 3)).Scaled(2, 30, 40),
		planted.New("bellows-users", "adopted", planted.Daily(1, 3)).Scaled(2, 30, 40)
}

// objects are those beside the workloads. The user auditor may only read.
const objects = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: pair}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: bare}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: shop}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: budget, namespace: shop}
spec: {minAvailable: 5, selector: {matchLabels: {app: budget}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: auditor}
rules:
- {apiGroups: ["", apps, autoscaling, policy, autoscaling.bellows.dev], resources: ["*"], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: auditor}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: auditor}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: auditor}]
`

var (
	plantOnce  sync.Once
	plantErr   error
	prometheus *sandbox.Prometheus
)

// fleet returns the cluster, in which the fleet exists and has a week of history in Prometheus.
func fleet(t *testing.T) *sandbox.Cluster {
	sandbox.Require(t, "prometheus")
	c := sandbox.Shared(t)
	plantOnce.Do(func() { plantErr = plantFleet(context.WithoutCancel(t.Context()), c) })
	if plantErr != nil {
		t.Fatal(plantErr)
	}
	return c
}

func plantFleet(ctx context.Context, c *sandbox.Cluster) error {
	if _, err := c.Kubectl(ctx, strings.TrimSpace(objects), "apply", "-f", "-"); err != nil {
		return err
	}
	var past servers.Backfill
	scraper := func(interval, offset time.Duration, labels ...string) *planted.Scraper {
		return &planted.Scraper{Into: &past, Interval: interval, Offset: offset, Labels: labels}
	}
	first := scraper(15*time.Second, 0, "cluster", "eu", "prometheus_replica", "0")
	first.Down = func(t time.Time) bool { return t.UTC().Hour() == 11 }
	bare := scraper(time.Minute, 30*time.Second, "cluster", "eu")
	bare.Drop = []string{"kube_", "container_cpu_cfs"}
	usual := scraper(time.Minute, 0, "cluster", "eu")
	usual.Down = func(t time.Time) bool { return t.Unix()/60%37 == 0 }
	scrapers := map[string][]*planted.Scraper{
		"shop": {usual},
		"pair": {first, scraper(15*time.Second, 0, "cluster", "eu", "prometheus_replica", "1")},
		"bare": {bare},
	}
	all := plants()
	err := harness.Each(len(all), func(i int) error {
		all[i].Run(end.Add(-week), end, scrapers[all[i].Deployment.Namespace]...)
		return all[i].Create(ctx, c.Client)
	})
	if err != nil {
		return err
	}
	own, adopted := withAutoscalers()
	own.Run(end.Add(-week), end, scrapers["shop"]...)
	adopted.Run(end.Add(-week), end, scrapers["shop"]...)
	recordRarerKinds(usual)
	// Another cluster has a workload of the same name, with more load.
	planted.New("pair", "target", planted.Daily(4, 5)).Scaled(2, 30, 70).
		Run(end.Add(-week), end, scraper(time.Minute, 0, "cluster", "us"))
	prometheus, err = past.StartPrometheus(ctx, c.Supervisor)
	return err
}
