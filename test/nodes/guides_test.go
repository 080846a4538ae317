package nodes

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/test/kedatest"
	"github.com/bellows-autoscaler/bellows/test/planted"
	"github.com/bellows-autoscaler/bellows/test/pool"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
	"github.com/bellows-autoscaler/bellows/test/servers"
)

const (
	guideSystem   = "bellows-system"
	guidePassword = "redis-password"
	// The tests' Prometheus is a process on the node, so no port has to be forwarded to it.
	portForward   = "kubectl port-forward -n monitoring svc/prometheus-operated 9090 &"
	forwardedPort = "http://localhost:9090"
)

// Each guide installs Bellows for the whole cluster, so they run one after another, in about ten minutes.
func TestTheGuidesWorkAsWritten(t *testing.T) {
	skipUnlessLong(t)
	t.Run("audit", followAudit)
	t.Run("adopt", followAdopt)
	t.Run("keda", followKEDA)
	t.Run("prometheus-adapter", followPrometheusAdapter)
	t.Run("queue-worker", followQueueWorker)
	t.Run("latency", followLatency)
	t.Run("llm", followLLM)
	// This one comes last, because a namespace that had an activator takes minutes to be deleted.
	t.Run("sleep", followSleep)
}

// must returns a function that ends the test if there was an error, and otherwise gives the value.
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func followAudit(t *testing.T) {
	fleet := []*planted.Workload{
		planted.New("shop", "search", planted.Daily(1, 4)).Scaled(2, 30, 35),
		planted.New("shop", "web", planted.Daily(1.5, 6)).Scaled(2, 20, 70),
		planted.New("shop", "orders", planted.Daily(2, 8)).Scaled(2, 6, 70),
		planted.New("shop", "checkout", planted.Daily(0.5, 0.6)).Scaled(2, 12, 70).
			With(func(w *planted.Workload) { *w.App() = corev1.ResourceRequirements{} }),
	}
	var past servers.Backfill
	now := time.Now().Truncate(time.Minute)
	for _, w := range fleet {
		w.Run(now.Add(-7*24*time.Hour), now, &planted.Scraper{Into: &past, Interval: time.Minute})
	}
	prometheus := must(past.StartPrometheus(t.Context(), sandbox.SupervisorFor(t)))(t)
	g := openGuide(t, "audit.md", guideSystem, portForward, "", forwardedPort, prometheus.URL)
	// These workloads exist only for their specs, so the namespace refuses their pods.
	for _, w := range fleet {
		g.check(w.Create(t.Context(), client))
	}

	g.do("Check the autoscalers")
	g.do("Run the audit")
	g.do("Apply one saving")
	target := g.kubectl("get hpa search -o jsonpath={.spec.metrics[0].resource.target.averageUtilization}")
	if !slices.Contains([]string{"65", "70"}, target) {
		t.Errorf("after the patch, the target is %s", target)
	}
}

const (
	serviceMonitorCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  names: {kind: ServiceMonitor, plural: servicemonitors}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`

	// scrapeBellows does what the Prometheus Operator would make of the chart's ServiceMonitor.
	scrapeBellows = `
scrape_configs:
- job_name: bellows
  scrape_interval: 2s
  honor_labels: true
  kubernetes_sd_configs: [{role: endpoints, kubeconfig_file: %q, namespaces: {names: [bellows-system]}}]
  relabel_configs: [{action: keep, source_labels: [__meta_kubernetes_endpoint_port_name], regex: metrics}]`

	onCPU = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 10
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]`
)

func followAdopt(t *testing.T) {
	config := fmt.Sprintf(scrapeBellows, os.Getenv("KUBECONFIG"))
	prometheus := must(sandbox.SupervisorFor(t).StartPrometheus(t.Context(), config))(t)
	g := openGuide(t, "adopt.md", guideSystem, portForward, "",
		forwardedPort, prometheus.URL+" --since 10m --min-trial 20s")
	g.apply(serviceMonitorCRD)
	w := g.deploy("web", app{})
	g.apply(onCPU)
	w.waitForPods(2)
	// Time in which Bellows could not read the metric would count against the trial.
	g.waitFor("the pods' first readings", func() error {
		return containsAll(g.kubectl("get hpa web -o yaml"), "ValidMetricFound")
	})
	before := g.kubectl("get hpa web -o jsonpath={.spec}")

	g.do("Install in shadow mode")
	g.do("Ask for the verdict")
	g.do("Adopt one HPA")
	g.check(containsAll(g.kubectl("get hpa web -o jsonpath={.spec.behavior}"), "Disabled"))
	g.do("Give it back")
	if after := g.kubectl("get hpa web -o jsonpath={.spec}"); after != before {
		t.Errorf("the HPA's spec was %s, and is %s", before, after)
	}
	w.expectCounts(time.Time{}, 1, 2)
}

func startGuideRedis(t *testing.T) *servers.Redis {
	return must(servers.StartRedis(t.Context(), sandbox.SupervisorFor(t),
		servers.RedisOptions{Host: nodeAddress, Password: guidePassword}))(t)
}

func (g *guide) push(redis *servers.Redis, list string, jobs int) {
	g.check(redis.Client.RPush(g.Context(), list, slices.Repeat([]any{"job"}, jobs)...).Err())
}

// KEDA is the stand-in of package kedatest, and nothing takes the jobs from the list.
func followKEDA(t *testing.T) {
	redis := startGuideRedis(t)
	g := openGuide(t, "keda.md", guideSystem, "redis.data:6379", redis.Address)
	g.apply(kedatest.CRD)
	g.installBellows()
	w := g.deploy("mailer", app{})
	g.push(redis, "mail", 100)
	g.do("")
	g.mustRun("kubectl apply -f mailer.yaml\n")
	operator := &kedatest.Operator{Cluster: must(kube.NewCluster(adminConfig))(t), Namespace: g.namespace,
		Read: func(string) int { return int(redis.Client.LLen(t.Context(), "mail").Val()) }}
	g.inBackground(func(ctx context.Context) {
		wait.UntilWithContext(ctx, func(ctx context.Context) { _, _ = operator.Sync(ctx) }, time.Second)
	})

	g.do("Convert it")
	g.do("Add the connection")
	g.do("Take over")
	g.push(redis, "mail", 100)
	w.waitForCount(2)
	g.do("Go back, if you need to")
	g.do("Remove the ScaledObject")
	g.mustRun("kubectl apply -f mailer-autoscaler.yaml\n")
	g.push(redis, "mail", 100)
	w.waitForCount(3)
	w.expectCounts(time.Time{}, 1, 2, 3)
}

// The old release is a chart that has the values and the objects of prometheus-adapter's, but runs Bellows's adapter.
func followPrometheusAdapter(t *testing.T) {
	chart := must(filepath.Abs("testdata/prometheus-adapter"))(t)
	g := openGuide(t, "prometheus-adapter.md", "monitoring",
		"prometheus-community/prometheus-adapter", chart, "VERSION", "1.0.0")
	g.deployPrometheus()
	// The node has no DNS, so the name of Prometheus's Service is a host alias.
	g.mustRun(fmt.Sprintf("helm install prometheus-adapter %s -n monitoring --wait -f %[1]s/example.yaml "+
		"--set 'hostAliases[0].ip=%s',image.repository=%s,image.tag=%s\n", chart,
		g.kubectl("get service prometheus -o jsonpath={.spec.clusterIP}"), imageRepository, current.version))
	w := g.deploy("web", app{})
	g.apply(onUp)
	w.waitForCount(2)
	expectServer := func(service string) {
		t.Helper()
		const path = "/apis/external.metrics.k8s.io/v1beta1/namespaces/shop/up"
		g.waitForOutput("kubectl get apiservice v1beta1.external.metrics.k8s.io && kubectl get --raw "+path,
			"monitoring/"+service+" True\n"+`"metricName":"up"`)
	}

	g.do("Check your rules")
	g.do("Start the new adapter beside the old one")
	expectServer("prometheus-adapter")
	g.do("Take the APIs over")
	g.do("Go back, if you need to")
	expectServer("prometheus-adapter")
	g.do("Take the APIs over")
	g.do("Remove the old adapter")
	expectServer("bellows-adapter")
	w.expectCounts(time.Time{}, 1, 2)
}

func followQueueWorker(t *testing.T) {
	redis := startGuideRedis(t)
	g := openGuide(t, "queue-worker.md", guideSystem, "redis.data:6379", redis.Address, "after: 5m", "after: 10s")
	g.installBellows()
	g.do("Define the connection")

	must(run(t.Context(), "", "cluster/image", workerImage, filepath.Join(builds, "queue-worker")))(t)
	g.kubectl("create secret generic redis --from-literal=url=redis://:%s@%s", guidePassword, redis.Address)
	deployment, _, _ := strings.Cut(string(must(os.ReadFile("../../examples/queue-worker/redis.yaml"))(t)), "---\n")
	g.apply(strings.NewReplacer("redis-worker", "worker", "queue-worker:1", workerImage).Replace(deployment))
	w := g.follow("worker")
	w.waitForPods(1)
	g.push(redis, "jobs", 400)
	g.do("Try the Autoscaler as a dry run")
	w.expectCounts(time.Time{}, 1)
	g.do("Let it scale")
	w.waitForPods(0)
	if done := redis.Client.LLen(t.Context(), "jobs.done").Val(); done != 400 || slices.Max(w.counts(time.Time{})) < 2 {
		t.Errorf("%d of 400 jobs were finished, with the counts %v", done, w.counts(time.Time{}))
	}

	// One pod completes ten jobs a second.
	g.push(redis, "jobs", 3000)
	g.do("State a wait instead of a target")
	learned := w.status("worker").Decisions[0].Metrics[0].Adaptive.Wait.PodRate.AsApproximateFloat64()
	if learned < 6 || learned > 14 {
		t.Errorf("Bellows has learned that a pod completes %g jobs a second", learned)
	}
}

// newConnections gives each request a connection of its own, so that the Service spreads them at random.
var newConnections = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// inBackground runs a function until the test ends, or for at most trafficLimit.
func (e env) inBackground(do func(context.Context)) {
	ctx, cancel := context.WithTimeout(e.Context(), trafficLimit)
	var running sync.WaitGroup
	running.Go(func() {
		defer cancel()
		do(ctx)
	})
	e.Cleanup(running.Wait)
}

func followLatency(t *testing.T) {
	g := openGuide(t, "latency.md", guideSystem)
	g.installBellows()
	w := g.deployPool("api", "--service-time=100ms")
	w.waitForRoute(w.service())
	traffic := pool.Traffic{
		Client: newConnections, URL: "http://" + w.service().address, PerSecond: 25, Lasts: trafficLimit,
	}
	g.inBackground(func(ctx context.Context) { traffic.Send(ctx) })
	g.do("Write the Autoscaler")
	g.do("Simulate it")
	g.do("Apply it")
	if most := slices.Max(w.counts(time.Time{})); most < 3 {
		t.Errorf("25 requests a second got %d pods", most)
	}
}

func followSleep(t *testing.T) {
	// The node has no DNS, so the Service gets an address that the test knows beforehand.
	const address = "10.202.0.80"
	g := openGuide(t, "sleep.md", guideSystem, "idleAfter: 10m", "idleAfter: 5s", "web.shop.svc", address)
	g.installBellows()
	manifests := fmt.Sprintf(workloadManifests, "web", app{}.podTemplate("web"), "web.test")
	g.apply(strings.Replace(manifests, "  selector: {app: web}", "  selector: {app: web}\n  clusterIP: "+address, 1))
	w := g.follow("web")
	w.waitForPods(1)
	g.do("Turn the activator on")
	g.do("Write the Autoscaler")
	g.do("See it sleep")
	w.waitForPods(0)
	g.check(w.service().send(t.Context(), healthPath))
	w.expectCounts(time.Time{}, 1, 0)
	// The guide's command would be repeated if it failed. This request is not.
	var first sync.WaitGroup
	first.Go(func() {
		if err := w.service().send(t.Context(), "/"); err != nil {
			t.Errorf("the first request: %v", err)
		}
	})
	g.do("Wake it")
	first.Wait()
	g.do("Keep it awake again")
	w.waitForPods(1)
}

// The server is that of package pool, with 16 places and a start of 45 seconds.
func followLLM(t *testing.T) {
	g := openGuide(t, "llm.md", guideSystem)
	g.installBellows()
	w := g.deployPool("llm", "--workers=16", "--service-time=2s", "--startup=45s")
	g.do("Write the Autoscaler")
	w.waitForRoute(w.service())
	url := "http://" + w.service().address
	for range 46 {
		g.inBackground(func(ctx context.Context) {
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, http.NoBody)
				if response, err := newConnections.Do(request); err == nil {
					_ = response.Body.Close()
				}
			}, 10*time.Millisecond)
		})
	}
	w.waitForCount(4)
	g.do("Watch a rise in the load")
	w.waitForPods(4)
	if counts := w.counts(time.Time{}); slices.Max(counts) != 4 {
		t.Errorf("the counts were %v, but the load needs 4 pods", counts)
	}
}
