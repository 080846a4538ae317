package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/test/harness"
)

// runBesideStockController starts the real stock controller, for subtests that run side by side.
func runBesideStockController(t *testing.T, subtests map[string]func(*env)) {
	parent := exclusiveEnv(t)
	parent.serveMetrics()
	stock, err := parent.cluster.StartStockController(t.Context(), "--kube-api-qps=200",
		"--horizontal-pod-autoscaler-sync-period=500ms", "--horizontal-pod-autoscaler-downscale-stabilization=0s")
	parent.check(err)
	t.Cleanup(stock.Stop)
	for name, subtest := range subtests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := exclusiveEnv(t)
			e.metrics = parent.metrics
			// Stock would go on evaluating them, slowing the later tests.
			defer e.kubectl("", "delete hpa --all")
			subtest(e)
		})
	}
}

func (e *env) hpa(name string) *autoscalingv2.HorizontalPodAutoscaler {
	e.Helper()
	hpa, err := e.cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(e.namespace).Get(e.Context(), name,
		metav1.GetOptions{})
	e.check(err)
	return hpa
}

func (e *env) waitUntilParked(name string, want bool) {
	e.Helper()
	eventually(e, "being parked", want, func() bool { return autoscaler.Parked(e.hpa(name)) })
}

func (e *env) expectRestored(name string, want autoscalingv2.HorizontalPodAutoscalerSpec) {
	e.Helper()
	e.waitUntilParked(name, false)
	if hpa := e.hpa(name); !cmp.Equal(want, hpa.Spec) || autoscaler.HasParkingAnnotation(&hpa.ObjectMeta) {
		e.Errorf("annotations %v; spec (-want +got):\n%s", hpa.Annotations, cmp.Diff(want, hpa.Spec))
	}
}

func (e *env) helm(args string) string {
	e.Helper()
	out, err := harness.Helm(e.Context(), e.cluster, append(strings.Fields(args), "--namespace="+e.namespace)...)
	e.check(err)
	return out
}

// follow calls visit for each event until the test ends.
func (e *env) follow(events watch.Interface, err error) func(visit func(watch.Event)) {
	e.check(err)
	return func(visit func(watch.Event)) {
		var running sync.WaitGroup
		running.Go(func() {
			for event := range events.ResultChan() {
				visit(event)
			}
		})
		e.Cleanup(func() {
			events.Stop()
			running.Wait()
		})
	}
}

// recordCounts returns the whole history of a Deployment's count, whoever sets it.
func (e *env) recordCounts(name string) func() []int32 {
	var (
		mu     sync.Mutex
		counts []int32
	)
	e.follow(e.cluster.Client.AppsV1().Deployments(e.namespace).Watch(e.Context(),
		metav1.ListOptions{ResourceVersion: "0"}))(func(event watch.Event) {
		mu.Lock()
		defer mu.Unlock()
		if d, ok := event.Object.(*appsv1.Deployment); ok && d.Name == name {
			counts = slices.Compact(append(counts, *d.Spec.Replicas))
		}
	})
	return func() []int32 {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(counts)
	}
}

func (e *env) expectCounts(history func() []int32, want ...int32) {
	e.Helper()
	eventually(e, "having seen the last count", true, func() bool { return len(history()) >= len(want) })
	if got := history(); !slices.Equal(got, want) {
		e.Errorf("the count went %v, want %v", got, want)
	}
}

// fakePods stands in for the controllers and a kubelet, for one Deployment
// that only grows. It returns a setter for the total CPU use. One pod carries all
// of it, so the total is the same whichever pods a controller has heard of.
func (e *env) fakePods(name string) (setCPU func(milli int64)) {
	made := 0
	e.follow(e.cluster.Client.AppsV1().Deployments(e.namespace).Watch(e.Context(),
		metav1.ListOptions{ResourceVersion: "0"}))(func(event watch.Event) {
		d, ok := event.Object.(*appsv1.Deployment)
		for ; ok && made < int(*d.Spec.Replicas); made++ {
			pod := harness.SettledPod(name, podName(name, made))
			pod.Labels = d.Spec.Selector.MatchLabels
			if made > 0 {
				e.metrics.SetPodUsage(e.namespace, pod.Name, 0, harness.Usage(0))
			}
			_ = harness.CreatePod(e.Context(), e.cluster.Client, e.namespace, pod)
		}
	})
	return func(milli int64) { e.metrics.SetPodUsage(e.namespace, podName(name, 0), 0, harness.Usage(milli)) }
}

// handoverThroughAChart adopts, upgrades and releases the HPA of a `helm create` chart,
// to which behavior is added.
func handoverThroughAChart(behavior string) func(*env) {
	return func(e *env) {
		chart := filepath.Join(e.TempDir(), "web")
		e.helm("create " + chart)
		file := filepath.Join(chart, "templates", "hpa.yaml")
		template, err := os.ReadFile(file)
		e.check(err)
		e.check(os.WriteFile(file,
			[]byte(strings.Replace(string(template), "  metrics:", behavior+"  metrics:", 1)), 0o600))
		upgrade := func(values string) {
			e.helm("upgrade --install web " + chart + " --set autoscaling.enabled=true," + values)
		}

		history := e.recordCounts("web")
		setCPU := e.fakePods("web")
		p := e.newProxy()
		load := func(milli int64, want int32) {
			setCPU(milli)
			e.waitForReplicas("web", want)
		}
		setCPU(80)
		upgrade("autoscaling.maxReplicas=4")
		load(220, 3)

		e.startAs(p.config, "--hpa=off")
		e.expectIn(e.command(0, "adopt web"), "hpa/web in "+e.namespace+" adopted")
		load(300, 4)
		// The count suits the new target too: a chart that sets selectPolicy hands
		// the HPA back to stock for an instant.
		upgrade("autoscaling.maxReplicas=9,autoscaling.targetCPUUtilizationPercentage=75")
		e.eventuallyHas(func() string { return e.kubectl("", "get autoscaler web") }, "/75%")
		e.waitUntilParked("web", true)
		load(450, 6)

		e.expectIn(e.command(0, "release web"), "autoscaler/web in "+e.namespace+" deleted")
		e.expectIn(e.command(0, "release web"), "nothing to release")
		load(600, 8)
		e.expectCounts(history, 1, 3, 4, 6, 8)
		e.expectScaleWrites(p, "web", 4, 6)

		// The same manifest, under another name, shows what the chart wrote.
		manifest := regexp.MustCompile(`(?s)apiVersion: autoscaling/v2.*`).FindString(e.helm("get manifest web"))
		e.kubectl(strings.Replace(manifest, "  name: web", "  name: twin", 1), "create -f -")
		want := e.hpa("twin").Spec
		e.kubectl("", "delete hpa twin")
		e.expectRestored("web", want)
		upgrade("autoscaling.maxReplicas=10")
	}
}

func (e *env) startWatchdog() *harness.Bellows {
	account, err := e.cluster.ServiceAccountConfig(e.Context(), harness.Namespace, "bellows-watchdog")
	e.check(err)
	return e.stopAtCleanup(harness.StartDaemon(e.Context(), e.cluster, account, "watchdog", "--namespace="+e.namespace,
		"--stale-after=5s",
		"--leader-elect-resource-namespace="+harness.Namespace, "--leader-elect-resource-name="+e.namespace))
}

// killAt lets some writes to HPAs and Autoscalers through, and kills at the next.
func killAt(p *proxy, writes int32, kill func()) {
	var count atomic.Int32
	p.setInterceptor(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodGet || !strings.Contains(r.URL.Path, "autoscalers") || isWrite(r, "status") ||
			count.Add(1) <= writes {
			return false
		}
		kill()
		return true
	})
}

// runUntilKilled runs a command as the administrator. A live controller may do
// the later steps first, and leave it nothing to be killed at.
func (e *env) runUntilKilled(writes int32, mustDie bool, args ...string) {
	p := e.adminProxy()
	cmd, err := harness.Command(e.Context(), e.cluster, p.config, append(args, "-n", e.namespace)...)
	e.check(err)
	started := make(chan struct{})
	killAt(p, writes, func() {
		<-started
		_ = cmd.Process.Kill()
	})
	e.check(cmd.Start())
	close(started)
	if err := cmd.Wait(); cmd.ProcessState.Exited() && mustDie {
		e.Errorf("it ended before it could be killed: %v", err)
	}
}

// interruptedHandover returns a test in which cut kills a process in the middle of a handover.
// Some controller must still scale the workload, and release must restore the HPA.
func interruptedHandover(cut func(e *env, controller *harness.Bellows, p *proxy)) func(*env) {
	return func(e *env) {
		history := e.recordCounts("web")
		// Releasing an HPA that has behavior takes two patches.
		hpa := queueHPA("web")
		hpa.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{}
		e.createQueueWorkload(hpa, 2)
		original := e.hpa("web").Spec
		p := e.newProxy()
		controller := e.startCandidate(p, "--hpa=off")
		e.startWatchdog()
		cut(e, controller, p)
		e.setQueue("web", 4)
		e.expectCounts(history, 2, 4)
		e.command(0, "release web")
		e.expectRestored("web", original)
		eventually(e, "owning a field", false, func() bool { return autoscaler.HandoverUnfinished(e.hpa("web")) })
	}
}

func TestHandoverBesideTheStockController(t *testing.T) {
	subtests := map[string]func(*env){
		"a chart without behavior": handoverThroughAChart(""),
		"a chart with behavior": handoverThroughAChart("  behavior: {scaleDown: {stabilizationWindowSeconds: 600, " +
			"policies: [{type: Pods, value: 1, periodSeconds: 60}]}}\n"),
		"a chart with selectPolicy": handoverThroughAChart("  behavior: {scaleUp: {selectPolicy: Max}, scaleDown: " +
			"{selectPolicy: Min}}\n"),
		"adopt killed after creating": interruptedHandover(func(e *env, _ *harness.Bellows, _ *proxy) {
			// Creating the Autoscaler is its only write; the rest is waiting.
			e.command(0, "adopt web --timeout=0")
		}),
		"the chart: fail back, resume, uninstall": failBackAndUninstall,
		"the chart: shadow mode":                  shadowMode,
	}
	for writes, step := range []string{"parking", "disowning"} {
		name := "the controller killed before " + step
		subtests[name] = interruptedHandover(func(e *env, controller *harness.Bellows, p *proxy) {
			killAt(p, int32(writes), controller.Kill)
			e.command(0, "adopt web --timeout=0")
			e.waitForExit(controller)
		})
		name = "the controller killed before un" + step
		subtests[name] = interruptedHandover(func(e *env, controller *harness.Bellows, p *proxy) {
			e.command(0, "adopt web")
			eventually(e, "owning a field", false, func() bool { return autoscaler.HandoverUnfinished(e.hpa("web")) })
			killAt(p, int32(writes), controller.Kill)
			e.kubectl("", "delete autoscaler web")
			e.waitForExit(controller)
		})
	}
	for writes, step := range []string{"deleting", "un-parking", "disowning"} {
		for who, controllerLives := range map[string]bool{"release": true, "release and the controller": false} {
			name := who + " killed before " + step
			subtests[name] = interruptedHandover(func(e *env, controller *harness.Bellows, _ *proxy) {
				e.command(0, "adopt web")
				if !controllerLives {
					controller.Kill()
				}
				e.runUntilKilled(int32(writes), !controllerLives, "release", "web")
			})
		}
	}
	runBesideStockController(t, subtests)
}

func TestAdoptionWaitsForMetricsAndKeepsEdits(t *testing.T) {
	e := parallelEnv(t)
	e.createQueueWorkload(queueHPA("web"), 2)
	e.metrics.SetExternalMetric(e.namespace, "web")
	keda := queueHPA("keda-hpa-jobs")
	keda.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "keda.sh/v1alpha1", Kind: "ScaledObject", Name: "jobs", UID: "1", Controller: new(true),
	}}
	e.createHPA(keda)
	e.start("--hpa=off")

	e.expectIn(e.command(1, "adopt keda-hpa-jobs"), "belongs to ScaledObject/jobs")
	_, manifest, warnings := e.bellows(e.cluster.Config, "adopt --all --dry-run -o yaml -n "+e.namespace)
	e.expectIn(warnings, "skipped: hpa/keda-hpa-jobs")
	if strings.Contains(manifest, "status") || e.autoscaler("web").Name != "" {
		t.Errorf("a dry run gave:\n%s", manifest)
	}
	e.apply(manifest)
	e.expectIn(e.command(1, "adopt --all --timeout=2s"), "waiting for metrics: web is unknown")
	e.waitUntilParked("web", false)
	e.setQueue("web", 2)
	e.waitUntilParked("web", true)

	// The HPA's bounds stay in force, and an edit to it is followed and kept.
	e.kubectl("",
		`patch hpa web -p {"spec":{"maxReplicas":5,"behavior":{"scaleDown":{"stabilizationWindowSeconds":7}}}}`)
	e.expectIn(e.command(1, "hold hpa/web --replicas 9 --for 1h"), "held at 5", "outside the bounds of the HPA")
	e.kubectl("", `patch autoscaler web --type=merge -p {"spec":{"cooldown":{"scaleUp":"1m"}}}`)
	want := e.hpa("web").Spec
	*want.Behavior.ScaleUp.SelectPolicy = "Max"
	*want.Behavior.ScaleDown.SelectPolicy = "Max"
	e.expectIn(e.command(0, "release --all"), "set to dryRun")
	e.expectRestored("web", want)

	// It comes back during the hold, and goes again with a plain deletion.
	e.command(0, "adopt web")
	e.kubectl("", "delete autoscaler web")
	e.expectRestored("web", want)
}

func TestStandsDownWhenSomethingKeepsUnparking(t *testing.T) {
	e := parallelEnv(t)
	e.createQueueWorkload(scaleToZeroHPA("web"), 1)
	e.setQueue("web", 0)
	original := e.hpa("web").Spec
	e.start("--hpa=off")
	e.command(0, "adopt web")
	e.waitForReplicas("web", 0)
	for range 3 {
		e.waitForCondition("autoscaler/web", "Adopted=True")
		e.waitUntilParked("web", true)
		time.Sleep(300 * time.Millisecond)
		e.kubectl("", `patch hpa web --type=merge -p {"spec":{"behavior":null}}`)
	}
	e.waitForCondition("autoscaler/web", "Adopted=False/HPAKeepsBeingUnparked", "have the GitOps tool ignore it")
	eventually(e, "being marked", false, func() bool {
		return autoscaler.HasParkingAnnotation(&e.hpa("web").ObjectMeta)
	})
	e.expectRestored("web", original)
	// The sleep was not mistaken for a pause on the way.
	e.waitForReplicas("web", 1)
}

func TestTheWatchdogWakesASleeperOnce(t *testing.T) {
	e := parallelEnv(t)
	e.createAutoscaled("web", 1, "minReplicas: 0")
	e.createAutoscaled("witness", 1, "minReplicas: 0")
	controller := e.startCandidate(e.newProxy(), "--hpa=off")
	e.setQueue("web", 0)
	e.waitForReplicas("web", 0)
	controller.Kill()
	e.startWatchdog()
	e.waitForReplicas("web", 1)
	e.waitForCondition("autoscaler/web", "ScaledToZero=False")

	// Once the watchdog has woken the witness, it has also seen the paused workload and left it alone.
	e.kubectl("", "scale deployment web witness --replicas=0")
	e.kubectl("", `patch autoscaler witness --subresource=status --type=merge -p `+
		`{"status":{"desiredReplicas":0,"conditions":[{"type":"ScaledToZero","status":"True"}]}}`)
	e.waitForReplicas("witness", 1)
	if e.replicas("web") != 0 {
		t.Error("a person's pause was overwritten")
	}
}
