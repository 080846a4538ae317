package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/internal/simulate/report"
	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

func (e *env) startPrometheus(config string) *sandbox.Prometheus {
	e.Helper()
	sandbox.Require(e, "prometheus")
	p, err := e.cluster.StartPrometheus(e.Context(), config)
	e.check(err)
	e.Cleanup(p.Kill)
	return p
}

func (e *env) simulate(args string) (r report.Report) {
	e.Helper()
	e.check(json.Unmarshal([]byte(e.command(0, "simulate -o json "+args)), &r))
	return r
}

// writeHistory records six hours in which web used 0.2 cores, but 0.5 in the third
// and fourth, at 50m a pod. stuck had the same load, and twenty pods throughout.
func (e *env) writeHistory(p *sandbox.Prometheus, start time.Time) {
	var samples []sandbox.Sample
	used := 0.0
	periods := 0.0
	throttled := 0.0
	for elapsed := time.Duration(0); elapsed <= 6*time.Hour; elapsed += 30 * time.Second {
		add := func(value float64, name string, labels ...string) {
			sample := harness.Gauge(name, value, append(labels, "namespace", e.namespace)...)
			sample.Time = start.Add(elapsed)
			samples = append(samples, sample)
		}
		cores := 0.2
		replicas := 4.0
		if elapsed >= 2*time.Hour && elapsed < 4*time.Hour {
			cores = 0.5
		}
		if elapsed > 2*time.Hour+time.Minute && elapsed < 4*time.Hour+6*time.Minute {
			replicas = 10
			add(float64(start.Unix())+7260, "kube_pod_created", "pod", "web-5d4f-zzzzz", "uid", "1")
			add(float64(start.Unix())+7302, "kube_pod_status_ready_time", "pod", "web-5d4f-zzzzz", "uid", "1")
		}
		for _, pod := range []string{
			"web-5d4f-bcdfg", "web-5d4f-hjklm", "stuck-77f-bcdfg", "stuck-77f-hjklm", "web-admin-5d4f-bcdfg",
		} {
			add(used/2, "container_cpu_usage_seconds_total", "pod", pod, "container", "app")
			// cAdvisor also reports the pod as a whole, which must not count twice.
			add(used/2, "container_cpu_usage_seconds_total", "pod", pod)
		}
		add(periods, "container_cpu_cfs_periods_total", "pod", "web-5d4f-bcdfg", "container", "app")
		add(throttled, "container_cpu_cfs_throttled_periods_total", "pod", "web-5d4f-bcdfg", "container", "app")
		add(replicas, "kube_deployment_spec_replicas", "deployment", "web")
		add(20, "kube_deployment_spec_replicas", "deployment", "stuck")
		used += 30 * cores
		periods += 300
		if elapsed >= 3*time.Hour && elapsed < 3*time.Hour+20*time.Minute {
			throttled += 150
		}
	}
	e.check(p.Write(e.Context(), samples))
}

func TestSimulateAndTuneFromPrometheus(t *testing.T) {
	e := parallelEnv(t)
	p := e.startPrometheus("")
	start := time.Now().Add(-7 * time.Hour).Truncate(time.Hour)
	e.writeHistory(p, start)
	for _, name := range []string{"web", "stuck", "unrecorded"} {
		d := harness.Deployment(name, 4)
		if name != "stuck" {
			d.Spec.Template.Spec.Containers[0].Resources.Limits = corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("100m"),
			}
		}
		e.check(harness.CreateDeployment(t.Context(), e.cluster.Client, e.namespace, d, 0))
		e.createHPA(harness.HPA(name, harness.CPU(52)))
	}
	from := fmt.Sprintf(" --prometheus %s --since 350m --until %d", p.URL, start.Add(6*time.Hour).Unix())

	r := e.simulate("web" + from)
	if math.Abs(r.Load.Peak-0.5) > 0.001 || r.PodCapacity != 0.1 || r.StartupSeconds != 42 {
		t.Errorf("read a peak of %g, a capacity of %g and a start-up of %g s; want 0.5, 0.1 and 42",
			r.Load.Peak, r.PodCapacity, r.StartupSeconds)
	}
	if r.Fit == nil || !r.Fit.Good || math.Abs(r.Fit.ActualPodHours-35.9) > 0.3 {
		t.Errorf("the fit is %+v, want a good one to 35.9 pod-hours", r.Fit)
	}
	if len(r.Throttled) != 1 || r.Throttled[0].From.Sub(start.Add(3*time.Hour)).Abs() > 2*time.Minute {
		t.Errorf("throttled in %v, want once, from the fourth hour", r.Throttled)
	}
	if out := e.command(0, "simulate web"+from); !strings.HasPrefix(out, "Model") {
		t.Errorf("the fit does not come first:\n%s", out)
	}

	e.expectIn(e.command(0, "simulate stuck"+from), "without a CPU limit", "--cpu-ceiling")
	if r := e.simulate("stuck --cpu-ceiling 200m" + from); r.Fit.Good || r.PodCapacity != 0.2 {
		t.Errorf("a count that never moved fits as %+v, at a capacity of %g", r.Fit, r.PodCapacity)
	}
	e.expectIn(e.command(1, "simulate unrecorded"+from), "there is no container_cpu_usage_seconds_total", "--pods")

	var tuned struct{ Manifest, Diff string }
	// The jump in the load overloads the pods already, and any higher target would add to that.
	e.expectIn(e.command(0, "tune web"+from), "Nothing that was tried is worth a change")
	e.check(json.Unmarshal([]byte(e.command(0, "tune web -o json --allow-more-overload"+from)), &tuned))
	e.expectIn(tuned.Diff, "-        averageUtilization: 52")
	e.apply(tuned.Manifest)
	target := e.kubectl("", "get hpa web -o jsonpath={.spec.metrics[0].resource.target.averageUtilization}")
	if target == "52" {
		t.Error("applying the tuned manifest left the target as it was")
	}

	// 21,001 points are more than Prometheus gives in one answer.
	r = e.simulate(`--peak-pods 10 --step 1s --query sum(kube_deployment_spec_replicas)` + from)
	if r.Load.Seconds != 21001 || r.Load.Peak != 30 || !strings.Contains(strings.Join(r.Notes, " "), "21001 points") {
		t.Errorf("read %+v; %v", r.Load, r.Notes)
	}
	e.expectIn(e.command(1, "simulate --peak-pods 10 --query sum(("+from), "rejects the query")
	e.expectIn(e.command(2, "simulate --peak-pods 10 --query kube_deployment_spec_replicas"+from), "--column", "--sum")
}
