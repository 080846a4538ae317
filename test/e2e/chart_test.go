package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

// installHere installs a release in the test's namespace, limited to it.
func (e *env) installHere(values string, flags ...string) error {
	return harness.InstallRelease(e.Context(), e.cluster, e.namespace, "bellows", append(flags,
		"--set=crd.install=false,watchNamespace="+e.namespace, "--set="+values,
		"--set=extraArgs={--horizontal-pod-autoscaler-sync-period=250ms,--shadow-grace=8s,"+
			"--leader-elect-lease-duration=3s,--leader-elect-renew-deadline=2s,--leader-elect-retry-period=200ms}")...)
}

func (e *env) startReplica(deployment string, flags ...string) *harness.Bellows {
	e.Helper()
	return e.stopAtCleanup(harness.StartReplica(e.Context(), e.cluster, e.namespace, deployment, flags...))
}

func failBackAndUninstall(e *env) {
	history := e.recordCounts("web")
	e.createQueueWorkload(queueHPA("web"), 4)
	e.createQueueWorkload(queueHPA("stocks"), 1)
	e.createAutoscaled("sleeper", 1, "minReplicas: 0, behavior: {scaleDown: {stabilizationWindowSeconds: 0, "+
		"policies: [{type: Pods, value: 1, periodSeconds: 1}]}}")
	original := e.hpa("web").Spec

	e.check(e.installHere("watchdog.staleAfter=5s"))
	controllers := []*harness.Bellows{e.startReplica("bellows"), e.startReplica("bellows")}
	e.expectIn(e.command(1, "adopt web"), "install the chart with adoption.enabled=true")
	const values = "watchdog.staleAfter=5s,adoption.enabled=true"
	e.check(e.installHere(values))
	watchdog := e.startReplica("bellows-watchdog")
	e.waitForCondition("autoscaler/web", "Adopted=True")
	for _, narrowing := range []string{"adoption.enabled=false", values + ",watchNamespace=default"} {
		if err := e.installHere(narrowing); err == nil || !strings.Contains(err.Error(), "would strand it") {
			e.Errorf("an upgrade with %s: %v", narrowing, err)
		}
	}
	// Each controller has its own workload.
	e.setQueue("web", 5)
	e.setQueue("stocks", 2)
	e.waitForReplicas("web", 5)
	e.waitForReplicas("stocks", 2)
	if logs := controllers[0].Log() + controllers[1].Log(); strings.Count(logs, `"msg":"scaled"`) != 1 ||
		strings.Contains(logs, "stocks") {
		e.Errorf("Bellows's logs:\n%s", logs)
	}

	controllers[0].Kill()
	controllers[1].Kill()
	e.setQueue("web", 8)
	e.waitForReplicas("web", 8)
	e.expectRestored("web", original)
	e.eventuallyHas(watchdog.Log, "given back to the stock controller")

	back := e.startReplica("bellows")
	e.waitUntilParked("web", true)
	e.setQueue("web", 9)
	e.eventuallyHas(back.Log, "scaled from 8 to 9")

	e.setQueue("sleeper", 0)
	e.waitForReplicas("sleeper", 0)
	// On a real node the pods would go with their Deployments.
	back.Stop()
	watchdog.Stop()
	output, err := harness.Uninstall(e.Context(), e.cluster, e.namespace, "bellows")
	e.check(err)
	e.expectIn(output, "given back to the stock controller", "woken from zero", "lease/bellows in "+e.namespace)
	if strings.Count(output, "\n") != 4 {
		e.Errorf("the second hook should find nothing but the Lease, but the two print:\n%s", output)
	}
	e.expectRestored("web", original)
	e.setQueue("web", 10)
	e.expectCounts(history, 4, 5, 8, 9, 10)
	if left := e.kubectl("", "get serviceaccounts,roles,rolebindings,jobs,services,pdb -o name"); left != "" ||
		e.replicas("sleeper") != 1 {
		e.Errorf("the sleeper has %d replicas; left behind:\n%s", e.replicas("sleeper"), left)
	}
}

func shadowMode(e *env) {
	e.check(e.installHere("autoscalers.enabled=false,hpa.mode=shadow,hpa.strategy=Guarded"))
	verbs := e.kubectl("", "get roles -o jsonpath={..verbs}")
	e.expectIn(verbs, "list")
	if regexp.MustCompile(`create|update|patch|delete|\*`).MatchString(verbs) {
		e.Errorf("shadow mode may %s", verbs)
	}
	e.createQueueWorkload(queueHPA("agreed"), 2)
	// Finished pods keep the stock controller from growing this one to 4.
	e.createDeployment("stuck", 2)
	e.createPods("stuck", 2, 100)
	for _, name := range []string{"a", "b", "c"} {
		pod := harness.SettledPod("stuck", name)
		pod.Status.Phase = corev1.PodSucceeded
		e.check(harness.CreatePod(e.Context(), e.cluster.Client, e.namespace, pod))
	}
	e.createHPA(harness.HPA("stuck", harness.CPU(50)))
	b := e.startReplica("bellows")
	for _, count := range []int32{3, 4} {
		e.setQueue("agreed", count)
		e.waitForReplicas("agreed", count)
	}

	e.eventuallyHas(b.Log, `"msg":"differs from stock"`, `"stock":2,"bellows":4`,
		"cpu is at 100% on 2 pods (target 50%), which asks for 4 replicas")
	series := func(metric, name string) float64 {
		return e.metric(b, metric+`{kind="HorizontalPodAutoscaler",name="`+name+`"`)
	}
	e.expectIn(e.metricsPage(b), `name="stuck",namespace="`+e.namespace+`",reason="FinishedPods"} 1`)
	if series("bellows_shadow_pod_hours_difference", "stuck") <= 0 ||
		series("bellows_shadow_pod_hours_difference", "agreed") != 0 ||
		series("bellows_shadow_seconds_total", "agreed") == 0 || strings.Count(b.Log(), "differs from stock") != 1 ||
		e.replicas("stuck") != 2 {
		e.Errorf("metrics:\n%s", regexp.MustCompile(`(?m)^bellows_shadow.*`).FindAllString(e.metricsPage(b), -1))
	}
}

// This test has a cluster of its own, since it begins and ends without the chart.
func TestTheChartOwnsTheCRD(t *testing.T) {
	sandbox.Require(t, "helm")
	cluster, err := sandbox.Start(t.Context(), sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Stop)
	e := &env{T: t, cluster: cluster, namespace: "default"}
	e.serveMetrics(sandbox.ExternalAPI)
	controllers, err := cluster.StartWorkloadControllers(t.Context())
	e.check(err)
	t.Cleanup(controllers.Stop)

	e.expectIn(e.command(1, "run"), "the Autoscaler kind is not installed")
	e.createQueueWorkload(queueHPA("plain"), 1)
	e.startAs(cluster.Config)
	e.setQueue("plain", 3)
	e.waitForReplicas("plain", 3)

	// An older chart, whose CRD lacks the short name, on a restricted namespace.
	older := filepath.Join(t.TempDir(), "bellows")
	e.check(os.CopyFS(older, os.DirFS(harness.Path("charts/bellows"))))
	crd, err := os.ReadFile(filepath.Join(older, "files/crd.yaml"))
	e.check(err)
	e.check(os.WriteFile(filepath.Join(older, "files/crd.yaml"),
		[]byte(strings.Replace(string(crd), "- bas\n", "- old\n", 1)), 0o600))
	e.kubectl("", "create namespace system")
	e.kubectl("", "label namespace system pod-security.kubernetes.io/enforce=restricted")
	_, err = harness.Helm(t.Context(), cluster, "install", "bellows", older, "--namespace=system",
		"--set=image.repository=bellows")
	e.check(err)
	e.waitForCRD("autoscalers.autoscaling.bellows.dev")
	e.createAutoscaled("web", 1, "")
	e.setQueue("web", 3)
	e.waitForReplicas("web", 3)

	e.check(harness.InstallRelease(t.Context(), cluster, "system", "bellows"))
	e.expectIn(e.kubectl("", "get crd -o jsonpath={..spec.names.shortNames}"), "bas")
	eventually(e, "pods admitted", 3, func() int {
		pods, _ := cluster.Kubectl(t.Context(), "", "get", "pods", "-n", "system", "-o", "name")
		return strings.Count(pods, "\n")
	})
	for role, verb := range map[string]string{"view": "list", "edit": "patch"} {
		e.kubectl("", "create rolebinding "+role+" --clusterrole="+role+" --user="+role)
		eventually(e, "the refusal of "+role, nil, func() error {
			_, err := cluster.Kubectl(t.Context(), "", "auth", "can-i", verb, "autoscalers", "--as="+role)
			return err
		})
	}
	for _, denied := range [][]string{
		{"patch", "autoscalers", "--as=view"},
		{"patch", "hpa", "--as=system:serviceaccount:system:bellows"},
	} {
		answer, err := cluster.Kubectl(t.Context(), "", append([]string{"auth", "can-i"}, denied...)...)
		if !strings.HasPrefix(answer, "no") {
			t.Errorf("can-i %v answers %q, want no: %v", denied, answer, err)
		}
	}

	_, err = harness.Uninstall(t.Context(), cluster, "system", "bellows")
	e.check(err)
	if e.autoscaler("web").Name == "" {
		t.Error("the uninstall deleted an Autoscaler")
	}
}

func TestTheChartChecksItsValues(t *testing.T) {
	e := parallelEnv(t)
	render := func(values string) (string, error) {
		return harness.Helm(t.Context(), e.cluster, "template", "x", harness.Path("charts/bellows"),
			"--set=image.repository=bellows,"+values)
	}
	for values, want := range map[string]string{
		"image.repository=": "set image.repository", "hpa.mode=on": "hpa/mode", "replica=3": "replica",
		"autoscalers.enabled=false": "nothing to do",
	} {
		if _, err := render(values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", values, err, want)
		}
	}
	manifests, err := render("serviceMonitor.enabled=true,serviceMonitor.labels.release=prom," +
		"priorityClassName=high,rbac.customKinds=false,metricsAPIs.custom=false")
	e.check(err)
	e.expectIn(manifests, "kind: ServiceMonitor", "\n    release: prom\n", `priorityClassName: "high"`,
		"topology.kubernetes.io/zone", "kind: PodDisruptionBudget")
	if strings.Contains(manifests, "*/scale") || strings.Contains(manifests, "[custom.metrics.k8s.io]") {
		t.Error("rights that were turned off are still granted")
	}
}
