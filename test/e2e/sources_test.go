package e2e

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/clouds"
	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

// pods returns those of an app that are not being deleted.
func (e *env) pods(app string) []corev1.Pod {
	list, err := e.cluster.Client.CoreV1().Pods(e.namespace).List(e.Context(),
		metav1.ListOptions{LabelSelector: "app=" + app})
	e.check(err)
	return slices.DeleteFunc(list.Items, func(p corev1.Pod) bool { return p.DeletionTimestamp != nil })
}

func TestTheConnectionPoolExample(t *testing.T) {
	exclusiveEnv(t).runRealPods(harness.PoolPackage)
	example, err := os.ReadFile(harness.Path("examples/connection-pool/autoscaler.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	manifest := strings.Replace(string(example), "WindowSeconds: 10", "WindowSeconds: 3", 1)

	t.Run("scraped", func(t *testing.T) {
		e := exclusiveEnv(t)
		e.check(e.installHere("rbac.rankPods=true"))
		expectScalingOnThePool(e, manifest, "--scrape-loopback")
	})
	t.Run("through Prometheus", func(t *testing.T) {
		e := exclusiveEnv(t)
		p := e.startPrometheus(fmt.Sprintf(`
scrape_configs:
- job_name: orders
  scrape_interval: 1s
  kubernetes_sd_configs: [{role: pod, kubeconfig_file: %q, namespaces: {names: [%s]}}]
  relabel_configs:
  - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics, action: keep}
  - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
`, e.cluster.Kubeconfig, e.namespace))
		upstream, _ := url.Parse(p.URL)
		guard := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer sesame" || r.Header.Get("X-Scope-OrgID") != "shop" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			httputil.NewSingleHostReverseProxy(upstream).ServeHTTP(w, r)
		}))
		t.Cleanup(guard.Close)
		e.kubectl("", "create secret generic token --from-literal=value=sesame")
		e.check(e.installHere(strings.ReplaceAll("rbac.rankPods=true,prometheus.secrets={token},S.name=main,S.url="+
			guard.URL+",S.namespaces={"+e.namespace+"},S.tenant=shop,"+
			"S.http.authorization.credentials_file=../secrets/token/value", "S.", "prometheus.servers[0].")))
		manifest := strings.Replace(manifest, "scrape: {port: metrics}",
			"prometheus: {server: main, query: go_sql_in_use_connections}", 1)
		expectScalingOnThePool(e, manifest)
	})
}

func expectScalingOnThePool(e *env, autoscaler string, flags ...string) {
	e.applyExample("connection-pool/deployment.yaml")
	e.kubectl("", "scale deployment orders --replicas=4")
	e.check(harness.WaitForReady(e.Context(), e.cluster, e.namespace, "orders", 4))
	busy, stopLoad := context.WithCancel(e.Context())
	first := e.pods("orders")
	for i, connections := range []int{120, 130, 110, 140} {
		sandbox.KeepBusy(busy, &first[i], connections)
	}
	// It only watches until the source shows the whole load.
	e.apply(autoscaler + "  dryRun: true\n")
	b := e.startReplica("bellows", flags...)
	e.waitForCondition("autoscaler/orders",
		"go_sql_in_use_connections averages 125 on 4 pods (target 100), which asks for 5 replicas")
	e.apply(autoscaler)
	e.check(harness.WaitForReady(e.Context(), e.cluster, e.namespace, "orders", 5))
	e.expectIn(b.Log(), "scaled from 4 to 5")
	e.eventuallyHas(func() string { return e.command(0, "explain orders") },
		"Stays at 5: go_sql_in_use_connections averages 100 on 5 pods (target 100)")

	// The newest pod, which a ReplicaSet would remove first, is among the busy ones.
	newest := slices.DeleteFunc(e.pods("orders"), func(p corev1.Pod) bool {
		return slices.ContainsFunc(first, func(old corev1.Pod) bool { return old.Name == p.Name })
	})[0]
	e.command(0, "hold orders --for 5m")
	stopLoad()
	busiest := []corev1.Pod{first[1], first[3], newest}
	var failures []*atomic.Int64
	for i := range busiest {
		failures = append(failures, sandbox.KeepBusy(e.Context(), &busiest[i], 80))
	}
	sandbox.KeepBusy(e.Context(), &first[0], 20)
	e.command(0, "hold orders --end")
	e.check(harness.WaitForReady(e.Context(), e.cluster, e.namespace, "orders", 3))
	left := e.pods("orders")
	for i, pod := range busiest {
		if !slices.ContainsFunc(left, func(p corev1.Pod) bool { return p.Name == pod.Name }) || failures[i].Load() > 0 {
			e.Errorf("%s was busy, and was removed", pod.Name)
		}
	}
	e.kubectl("", "delete deployment orders")
}

func TestKubeletsAgreeWithMetricsServer(t *testing.T) {
	sandbox.Require(t, "metrics-server")
	e := exclusiveEnv(t)
	stop, err := harness.RunPods(t.Context(), e.cluster, sandbox.NodeOptions{CachedUsage: true})
	e.check(err)
	t.Cleanup(stop)
	e.applyExample("web/deployment.yaml")
	e.cluster.StartLoad(t.Context(), sandbox.LoadOptions{Namespace: e.namespace, Selector: "app=web"}).SetRate(20)
	hpa := harness.HPA("web", harness.CPU(90), autoscalingv2.MetricSpec{Type: "ContainerResource",
		ContainerResource: &autoscalingv2.ContainerResourceMetricSource{
			Name: "memory", Container: "web", Target: harness.Average("1Gi"),
		}})
	hpa.Spec.MaxReplicas = 1
	e.createHPA(hpa)

	e.check(e.installHere("hpa.mode=manage,kubelets.enabled=true"))
	t.Cleanup(func() {
		_, _ = harness.Helm(context.Background(), e.cluster, "uninstall", "bellows", "--no-hooks", "-n", e.namespace)
	})
	otherCA := e.writeUnrelatedCA()
	withWrongCA := e.startReplica("bellows", "--kubelet-certificate-authority="+otherCA)
	e.waitForCondition("web", "its certificate is not trusted", "kubelets.insecureTLS")
	withWrongCA.Stop()

	// There is no resource metrics API yet, which doctor must not report.
	e.startReplica("bellows", "--kubelet-period=1s", "--horizontal-pod-autoscaler-cpu-initialization-period=0s")
	eventually(e, "having both figures", true, func() bool {
		current := e.hpa("web").Status.CurrentMetrics
		return len(current) == 2 && current[0].Resource != nil && current[1].ContainerResource != nil
	})
	e.expectFinding("metrics-api-missing", false)

	server, err := e.cluster.StartMetricsServer(t.Context())
	e.check(err)
	t.Cleanup(server.Stop)
	// Whenever both have the same two samples, they must agree to the last digit.
	var ours, theirs string
	if harness.Until(t.Context(), func() (bool, error) {
		var list struct {
			Items []struct {
				Containers []struct{ Usage corev1.ResourceList }
			}
		}
		raw, _ := e.cluster.Client.Discovery().RESTClient().Get().AbsPath("/apis/metrics.k8s.io/v1beta1/namespaces",
			e.namespace, "pods").SetHeader("Accept", "application/json").DoRaw(t.Context())
		current := e.hpa("web").Status.CurrentMetrics
		_ = json.Unmarshal(raw, &list) // It has no answer at first.
		if len(list.Items) != 1 || current[0].Resource == nil || current[1].ContainerResource == nil {
			return false, nil
		}
		usage := list.Items[0].Containers[0].Usage
		theirs = fmt.Sprint(usage.Cpu().MilliValue(), usage.Memory().Value())
		ours = fmt.Sprint(current[0].Resource.Current.AverageValue.MilliValue(),
			current[1].ContainerResource.Current.AverageValue.Value())
		return ours == theirs && usage.Cpu().MilliValue() > 10, nil
	}) != nil {
		t.Errorf("Bellows reads %s, and metrics-server %s", ours, theirs)
	}
	t.Logf("millicores and bytes: Bellows %s, metrics-server %s", ours, theirs)
}

const scrapingAutoscaler = `---
{apiVersion: autoscaling.bellows.dev/v1alpha1, kind: Autoscaler, metadata: {name: web}, spec: {
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 100, syncPeriod: 500ms,
  strategy: Stock, scaleDownOrder: LeastBusyFirst,
  metrics: [{type: Pods, pods: {metric: {name: level}, target: {type: AverageValue, averageValue: 10}}, from: {%s}}]}}`

func TestOnlyTheTargetsRunningPodsAreScraped(t *testing.T) {
	e := parallelEnv(t)
	e.createDeployment("web", 4)
	e.createDeployment("other", 1)
	other, err := e.cluster.Client.AppsV1().Deployments(e.namespace).Get(t.Context(), "other", metav1.GetOptions{})
	e.check(err)
	var forbiddenScrapes, level atomic.Int64
	level.Store(10)
	for i, change := range []func(*corev1.Pod){
		nil, nil, nil,
		func(p *corev1.Pod) { p.Status.Phase = corev1.PodPending },
		func(p *corev1.Pod) { p.Spec.HostNetwork = true },
		func(p *corev1.Pod) {
			p.OwnerReferences = []metav1.OwnerReference{
				*metav1.NewControllerRef(other, appsv1.SchemeGroupVersion.WithKind("Deployment")),
			}
		},
	} {
		pod := harness.SettledPod("web", podName("web", i))
		e.check(harness.ServeFromPod(t.Context(), pod, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if change != nil {
				forbiddenScrapes.Add(1)
			} else if i == 0 {
				w.WriteHeader(http.StatusInternalServerError)
			}
			fmt.Fprintf(w, "# classified\nlevel %d\n", level.Load())
		})))
		if change != nil {
			change(pod)
		}
		e.check(harness.CreatePod(t.Context(), e.cluster.Client, e.namespace, pod))
	}
	e.apply(fmt.Sprintf(scrapingAutoscaler, "scrape: {port: metrics}"))

	strict := e.start()
	e.waitForCondition("autoscaler/web", "ScalingActive=False/FailedGetPodsMetric", "--scrape-loopback")
	strict.Stop()
	b := e.start("--scrape-loopback")
	e.waitForCondition("autoscaler/web", "ScalingActive=True",
		"no sample from 2 of 6 pods; pod web-0: it answers with status 500")
	e.expectFinding("missing-samples", true)

	// Two idle pods, and three taken as busy. Without the right to rank them, it shrinks all the same.
	level.Store(0)
	e.waitForReplicas("web", 3)
	events := func() string { return e.kubectl("", "get events") }
	e.eventuallyHas(events, "FailedRankPods", "rbac.rankPods")
	if all := b.Log() + events() + e.kubectl("", "get autoscaler -o yaml"); forbiddenScrapes.Load() > 0 ||
		strings.Contains(all, "classified") {
		t.Errorf("%d scrapes of pods that are off limits, or a page was echoed", forbiddenScrapes.Load())
	}

	e.apply(fmt.Sprintf(scrapingAutoscaler, "prometheus: {server: main, query: up}"))
	e.waitForCondition("autoscaler/web", "no Prometheus server named main is granted to this namespace")
	e.expectIn(e.command(1, "doctor"), "level is unknown: no Prometheus server named main")
}

const averagingAutoscaler = `---
{apiVersion: autoscaling.bellows.dev/v1alpha1, kind: Autoscaler, metadata: {name: web}, spec: {
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: %d, syncPeriod: 500ms,
  metrics: [{type: Pods, pods: {metric: {name: level}, target: {type: AverageValue, averageValue: 1000}},
    from: {scrape: {port: metrics, window: 5m}}}]}}`

func TestAnEditKeepsTheAverageOfScrapes(t *testing.T) {
	e := parallelEnv(t)
	e.createDeployment("web", 1)
	// Only the first scrape sees any load, so the average is 0 if that is ever forgotten.
	var scrapes atomic.Int64
	pod := harness.SettledPod("web", "web-0")
	e.check(harness.ServeFromPod(t.Context(), pod, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		level := 0
		if scrapes.Add(1) == 1 {
			level = 1000
		}
		fmt.Fprintln(w, "level", level)
	})))
	e.check(harness.CreatePod(t.Context(), e.cluster.Client, e.namespace, pod))
	e.apply(fmt.Sprintf(averagingAutoscaler, 10))
	e.start("--scrape-loopback")
	// averageAt waits for a reading in a status of some generation.
	averageAt := func(generation int) (average string) {
		eventually(e, "having a reading", true, func() bool {
			status := e.kubectl("",
				"get autoscaler web -o jsonpath={.status.observedGeneration}/{..pods.current.averageValue}")
			var current bool
			average, current = strings.CutPrefix(status, fmt.Sprint(generation, "/"))
			return current && average != ""
		})
		return average
	}
	averageAt(1)
	eventually(e, "being scraped again", true, func() bool { return scrapes.Load() > 2 })

	e.apply(fmt.Sprintf(averagingAutoscaler, 11))
	if average := averageAt(2); average == "0" {
		t.Error("an edit of maxReplicas restarted the average")
	}
	e.kubectl("", "delete autoscaler web")
	e.apply(fmt.Sprintf(averagingAutoscaler, 11))
	if average := averageAt(1); average != "0" {
		t.Errorf("a new Autoscaler of the same name starts from an average of %s", average)
	}
}

// amazonWorkspace serves a Prometheus that gives every query the value 1, behind
// Amazon's check of signatures. It returns the address and the sigv4 block for it.
func (e *env) amazonWorkspace(partial *atomic.Bool) (address, sigv4 string) {
	server := httptest.NewServer(&clouds.AmazonWorkspace{
		AmazonKeys: clouds.AmazonKeys{Region: "eu-west-1", AccessKey: "AKID", SecretKey: "sesame"},
		Prometheus: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			data := `"resultType":"vector","result":[{"metric":{},"value":[1,"1"]}]`
			if strings.HasSuffix(r.URL.Path, "_range") {
				data = fmt.Sprintf(`"resultType":"matrix","result":[{"metric":{},"values":[[%s,"1"],[%s,"1"]]}]`,
					r.FormValue("start"), r.FormValue("end"))
			}
			fmt.Fprintf(w, `{"status":"success","isPartial":%t,"data":{%s}}`, partial.Load(), data)
		}),
	})
	e.Cleanup(server.Close)
	return server.URL + clouds.AmazonWorkspacePath, "sigv4: {region: eu-west-1, access_key: AKID, secret_key: sesame}"
}

func init() {
	// The controllers that these tests start inherit this environment, and so ask no metadata service.
	for name, value := range clouds.NoAmazonCredentials {
		_ = os.Setenv(name, value)
	}
}

// writeUnrelatedCA returns the path of a CA certificate that has signed nothing in the sandbox.
func (e *env) writeUnrelatedCA() string {
	server := httptest.NewTLSServer(nil)
	server.Close()
	return e.tempFile(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}

func (e *env) tempFile(content string) string {
	path := filepath.Join(e.TempDir(), "file.yaml")
	e.check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestASteadySignedAnswerShrinksOnlyOnceItIsWhole(t *testing.T) {
	e := parallelEnv(t)
	var partial atomic.Bool
	partial.Store(true)
	address, sigv4 := e.amazonWorkspace(&partial)
	e.createDeployment("web", 4)
	e.apply(`---
{apiVersion: autoscaling.bellows.dev/v1alpha1, kind: Autoscaler, metadata: {name: web}, spec: {
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 10, syncPeriod: 500ms,
  maxSampleAge: 2s,
  behavior: {scaleDown: {stabilizationWindowSeconds: 0}},
  metrics: [{type: External, external: {metric: {name: jobs}, target: {type: AverageValue, averageValue: 10}},
    from: {prometheus: {server: main, query: jobs}}}]}}`)
	b := e.start("--prometheus-servers=" +
		e.tempFile(fmt.Sprintf("servers: [{name: main, url: %q, namespaces: ['*'], %s}]", address, sigv4)))
	e.waitForCondition("autoscaler/web", "isPartial")
	// By then the value has been the same for longer than maxSampleAge.
	e.waitForEvaluations(b, 8)
	if replicas := e.replicas("web"); replicas != 4 {
		t.Errorf("a partial answer took it to %d", replicas)
	}
	partial.Store(false)
	e.waitForReplicas("web", 1)
	e.waitForCondition("autoscaler/web", "ScalingActive=True")
	if strings.Contains(b.Log(), "maxSampleAge") {
		t.Errorf("a steady value counted as stale:\n%s", b.Log())
	}

	partial.Store(true)
	simulate := "simulate --peak-pods 10 --step 2m --since 4m --query jobs --prometheus " + address
	e.expectIn(e.command(1, simulate), "status 403")
	e.expectIn(e.command(0, simulate+" --prometheus-config "+e.tempFile(sigv4)), "isPartial")
}
