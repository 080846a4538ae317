package e2e

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

func TestMain(m *testing.M) {
	code := sandbox.Main(m)
	if code == 0 && ranEveryTest() {
		if missing := rulesNeverReported(); len(missing) > 0 {
			fmt.Println("FAIL: no test made doctor report these rules:", strings.Join(missing, ", "))
			code = 1
		}
	}
	os.Exit(code)
}

// ranEveryTest reports whether there was a cluster to test on, and no flag left tests out.
func ranEveryTest() bool {
	filters := flag.Lookup("test.run").Value.String() + flag.Lookup("test.skip").Value.String()
	return filters == "" && shared.account != nil
}

// env is one test's namespace on the package's cluster.
type env struct {
	*testing.T
	cluster   *sandbox.Cluster
	namespace string
	account   *rest.Config
	metrics   *sandbox.Metrics
}

var shared struct {
	install, serve sync.Once
	account        *rest.Config
	metrics        *sandbox.Metrics
	err            error
	// interceptors maps a namespace to its test's interceptor of metrics requests.
	interceptors sync.Map
}

const anyLease = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: any-lease}
rules: [{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: any-lease}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: any-lease}
subjects: [{kind: ServiceAccount, name: bellows}, {kind: ServiceAccount, name: bellows-watchdog}]
`

// noQueueing keeps one test's hanging requests from queueing another's in the API server. All tests share one service
// account, and so one flow.
const noQueueing = `
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: tests}
spec:
  matchingPrecedence: 2
  priorityLevelConfiguration: {name: exempt}
  rules:
  - subjects: [{kind: Group, group: {name: "system:serviceaccounts"}}]
    resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]
    nonResourceRules: [{verbs: ["*"], nonResourceURLs: ["*"]}]
`

// exclusiveEnv sets up a test that has the cluster to itself. The test must undo what it changes
// outside its namespace.
func exclusiveEnv(t *testing.T) *env {
	sandbox.Require(t, "helm")
	e := &env{T: t, cluster: sandbox.Shared(t)}
	shared.install.Do(func() {
		shared.account, shared.err = harness.Install(t.Context(), e.cluster, "--set=adoption.enabled=true")
		if shared.err == nil {
			// Each test elects on a Lease of its own, which the chart cannot know of.
			_, shared.err = e.cluster.Kubectl(t.Context(), anyLease+noQueueing,
				"apply", "-f", "-", "-n", harness.Namespace)
		}
	})
	e.check(shared.err)
	e.account = shared.account
	var err error
	e.namespace, err = harness.CreateNamespace(t.Context(), e.cluster.Client, "e2e")
	e.check(err)
	return e
}

// parallelEnv sets up a test that keeps to its namespace. Such tests run last, in
// parallel, with all metrics APIs and none of the built-in controllers.
func parallelEnv(t *testing.T) *env {
	t.Parallel()
	e := exclusiveEnv(t)
	shared.serve.Do(func() {
		shared.metrics, shared.err = e.cluster.ServeMetrics(t.Context())
		if shared.err == nil {
			shared.metrics.Intercept(interceptByNamespace)
		}
	})
	e.check(shared.err)
	e.metrics = shared.metrics
	return e
}

func (e *env) serveMetrics(apis ...sandbox.MetricsAPI) {
	var err error
	e.metrics, err = e.cluster.ServeMetrics(e.Context(), apis...)
	e.check(err)
	e.metrics.Intercept(interceptByNamespace)
	e.Cleanup(e.metrics.Close)
}

type interceptor = func(http.ResponseWriter, *http.Request) bool

func interceptByNamespace(w http.ResponseWriter, r *http.Request) bool {
	_, rest, _ := strings.Cut(r.URL.Path, "/namespaces/")
	namespace, _, _ := strings.Cut(rest, "/")
	f, _ := shared.interceptors.Load(namespace)
	intercept, _ := f.(interceptor)
	return intercept != nil && intercept(w, r)
}

func (e *env) intercept(f interceptor) { shared.interceptors.Store(e.namespace, f) }

func (e *env) check(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

// start runs Bellows on the test's namespace, at a short period and with no
// scale-down window.
func (e *env) start(flags ...string) *harness.Bellows { return e.startAs(e.account, flags...) }

func (e *env) startAs(config *rest.Config, flags ...string) *harness.Bellows {
	e.Helper()
	b, err := harness.Start(e.Context(), e.cluster, config, append([]string{
		"--hpa=manage", "--namespace=" + e.namespace,
		"--horizontal-pod-autoscaler-sync-period=250ms", "--horizontal-pod-autoscaler-downscale-stabilization=0s",
		"--min-sync-period=100ms",
	}, flags...)...)
	return e.stopAtCleanup(b, err)
}

func (e *env) stopAtCleanup(b *harness.Bellows, err error) *harness.Bellows {
	e.Helper()
	e.check(err)
	e.Cleanup(func() {
		b.Stop()
		if err := b.CheckLog(); err != nil {
			e.Error(err)
		} else if e.Failed() {
			log := b.Log()
			e.Log("Bellows's log:\n" + log[max(0, len(log)-6000):])
		}
	})
	return b
}

func (e *env) kubectl(stdin, args string) string {
	e.Helper()
	out, err := e.cluster.Kubectl(e.Context(), stdin, append(strings.Fields(args), "--namespace="+e.namespace)...)
	e.check(err)
	return out
}

func (e *env) apply(manifest string) {
	e.Helper()
	e.kubectl(manifest, "apply -f -")
}

// eventually waits for got to return want.
func eventually[T comparable](e *env, what string, want T, got func() T) {
	e.Helper()
	var last T
	if harness.Until(e.Context(), func() (bool, error) {
		last = got()
		return last == want, nil
	}) != nil {
		e.Fatalf("%s is %v, want %v", what, last, want)
	}
}

// eventuallyHas waits for some text to hold all of the parts.
func (e *env) eventuallyHas(text func() string, parts ...string) {
	e.Helper()
	var last string
	for _, part := range parts {
		if harness.Until(e.Context(), func() (bool, error) {
			last = text()
			return strings.Contains(last, part), nil
		}) != nil {
			e.Fatalf("no %q in:\n%s", part, last)
		}
	}
}

// queueHPA asks for as many replicas as the external metric of its name reads,
// for as long as nothing sets the target's status.replicas.
func queueHPA(name string) *autoscalingv2.HorizontalPodAutoscaler {
	return harness.HPA(name, harness.External(name, harness.Average("1")))
}

func (e *env) setQueue(name string, length int32) {
	e.metrics.SetExternalMetric(e.namespace, name, sandbox.Series{
		Value: *resource.NewQuantity(int64(length), resource.DecimalSI),
	})
}

// createQueueWorkload makes a Deployment whose metric asks for the count it has.
func (e *env) createQueueWorkload(hpa *autoscalingv2.HorizontalPodAutoscaler, replicas int32) {
	e.Helper()
	e.setQueue(hpa.Name, replicas)
	e.createDeployment(hpa.Name, replicas)
	e.createHPA(hpa)
}

func (e *env) createDeployment(name string, replicas int32) {
	e.Helper()
	e.check(harness.CreateDeployment(e.Context(), e.cluster.Client, e.namespace, harness.Deployment(name, replicas), 0))
}

func (e *env) createHPA(hpa *autoscalingv2.HorizontalPodAutoscaler) {
	e.Helper()
	_, err := e.cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(e.namespace).Create(e.Context(), hpa,
		metav1.CreateOptions{})
	e.check(err)
}

func podName(app string, i int) string { return app + "-" + strconv.Itoa(i) }

// createPods makes settled pods that use some of their 100m of CPU.
func (e *env) createPods(app string, n int, cpuMilli int64) {
	e.Helper()
	e.setCPU(app, n, cpuMilli)
	for i := range n {
		e.check(harness.CreatePod(e.Context(), e.cluster.Client, e.namespace, harness.SettledPod(app, podName(app, i))))
	}
}

func (e *env) setCPU(app string, pods int, cpuMilli int64) {
	for i := range pods {
		e.metrics.SetPodUsage(e.namespace, podName(app, i), 15*time.Second, harness.Usage(cpuMilli))
	}
}

// replicas returns a Deployment's spec.replicas, or -1 if the API server does not answer.
func (e *env) replicas(deployment string) int32 {
	d, err := e.cluster.Client.AppsV1().Deployments(e.namespace).Get(e.Context(), deployment, metav1.GetOptions{})
	if err != nil {
		return -1
	}
	return *d.Spec.Replicas
}

func (e *env) waitForReplicas(deployment string, want int32) {
	e.Helper()
	eventually(e, "the count of "+deployment, want, func() int32 { return e.replicas(deployment) })
}

// conditions lists those of an HPA, or of "autoscaler/NAME", one to a line, as
// Type=Status/Reason: message.
func (e *env) conditions(name string) string {
	if name, ok := strings.CutPrefix(name, "autoscaler/"); ok {
		return listConditions(&e.autoscaler(name).Status.HorizontalPodAutoscalerStatus)
	}
	hpa, err := e.cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(e.namespace).Get(e.Context(), name,
		metav1.GetOptions{})
	if err != nil {
		return err.Error()
	}
	return listConditions(&hpa.Status)
}

func listConditions(s *autoscalingv2.HorizontalPodAutoscalerStatus) string {
	var lines strings.Builder
	for _, c := range s.Conditions {
		fmt.Fprintf(&lines, "%s=%s/%s: %s\n", c.Type, c.Status, c.Reason, c.Message)
	}
	return lines.String()
}

func (e *env) waitForCondition(hpa string, parts ...string) {
	e.Helper()
	e.eventuallyHas(func() string { return e.conditions(hpa) }, parts...)
}

func (e *env) metricsPage(b *harness.Bellows) string {
	e.Helper()
	metricsPage, err := b.Metrics(e.Context())
	e.check(err)
	return metricsPage
}

// metric sums the series that start with prefix.
func (e *env) metric(b *harness.Bellows, prefix string) (sum float64) {
	for _, match := range regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(prefix)+`.* (\S+)$`).
		FindAllStringSubmatch(e.metricsPage(b), -1) {
		value, _ := strconv.ParseFloat(match[1], 64)
		sum += value
	}
	return sum
}

// waitForEvaluations lets Bellows evaluate n more times, for a test that shows
// that it does not do something.
func (e *env) waitForEvaluations(b *harness.Bellows, n int) {
	e.Helper()
	count := func() float64 { return e.metric(b, "bellows_evaluation_lag_seconds_count") }
	goal := count() + float64(n)
	eventually(e, "having evaluated again", true, func() bool { return count() >= goal })
}

// runRealPods starts the built-in controllers, and a node that runs the image
// "webapp" and any further packages.
func (e *env) runRealPods(morePackages ...string) {
	stop, err := harness.RunPods(e.Context(), e.cluster, sandbox.NodeOptions{}, morePackages...)
	e.check(err)
	e.Cleanup(stop)
}

func (e *env) applyExample(name string) {
	e.Helper()
	e.kubectl("", "apply -f "+harness.Path("examples/"+name))
}

func (e *env) waitForCRD(name string) {
	e.Helper()
	e.check(harness.WaitForCRD(e.Context(), e.cluster, name))
}

// removeCRD is for clean-ups, which run after the test's context has ended.
func (e *env) removeCRD(name string) {
	_, err := e.cluster.Kubectl(context.WithoutCancel(e.Context()), "", "delete", "crd", name)
	e.check(err)
}

// autoscaler returns the Autoscaler of that name, or an empty one if there is none.
func (e *env) autoscaler(name string) *autoscaler.Object {
	cluster, err := kube.NewCluster(e.cluster.Config)
	e.check(err)
	a, err := client.New(cluster).Get(e.Context(), e.namespace, name)
	if err != nil {
		return &autoscaler.Object{}
	}
	return a
}

// applyQueueAutoscaler is queueHPA as an Autoscaler, with more fields in flow style.
func (e *env) applyQueueAutoscaler(name, fields string) {
	e.Helper()
	e.apply(strings.ReplaceAll(`---
{apiVersion: autoscaling.bellows.dev/v1alpha1, kind: Autoscaler, metadata: {name: NAME}, spec: {
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}, maxReplicas: 100,
  metrics: [{type: External, external: {metric: {name: NAME}, target: {type: AverageValue, averageValue: 1}}}],
  `, "NAME", name) + fields + `}}`)
}

// createAutoscaled makes a Deployment and an Autoscaler that asks for the count it has.
func (e *env) createAutoscaled(name string, replicas int32, fields string) {
	e.Helper()
	e.setQueue(name, replicas)
	e.createDeployment(name, replicas)
	e.applyQueueAutoscaler(name, fields)
}

// command runs bellows as the administrator, and expects an exit status.
func (e *env) command(wantCode int, args string) string {
	e.Helper()
	code, stdout, stderr := e.bellows(e.cluster.Config, args+" -n "+e.namespace)
	if code != wantCode {
		e.Fatalf("bellows %s: exit status %d, want %d:\n%s%s", args, code, wantCode, stdout, stderr)
	}
	return stdout + stderr
}

func (e *env) expectIn(text string, parts ...string) {
	e.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			e.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func (e *env) waitForExit(b *harness.Bellows) {
	e.Helper()
	select {
	case <-b.Done():
	case <-time.After(harness.Patience):
		e.Fatal("Bellows is still running")
	}
}
