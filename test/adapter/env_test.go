package adapter

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

func TestMain(m *testing.M) { os.Exit(sandbox.Main(m)) }

// rig is the package's one adapter and its Prometheus.
type rig struct {
	cluster            *sandbox.Cluster
	prometheus         *sandbox.Prometheus
	adapter            *sandbox.Adapter
	binary             string
	config, configFile string
	// intercept, if set, sees each request on its way to Prometheus, and may answer it.
	intercept atomic.Pointer[func(http.ResponseWriter, *http.Request) (handled bool)]
}

var shared struct {
	sync.Once
	rig
	err error
}

func (r *rig) start(ctx context.Context) (err error) {
	if r.binary, err = sandbox.Build(ctx, sandbox.AdapterPackage); err != nil {
		return err
	}
	if r.prometheus, err = r.cluster.StartPrometheus(ctx, ""); err != nil {
		return err
	}
	account, err := harness.AdapterAccount(ctx, r.cluster)
	if err != nil {
		return err
	}
	config, err := os.ReadFile("testdata/config.yaml")
	if err != nil {
		return err
	}
	r.config = string(config)
	if r.configFile, err = r.cluster.WriteFile("adapter.yaml", config); err != nil {
		return err
	}
	target, _ := url.Parse(r.prometheus.URL)
	forward := httputil.NewSingleHostReverseProxy(target)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if intercept := r.intercept.Load(); intercept == nil || !(*intercept)(w, request) {
			forward.ServeHTTP(w, request)
		}
	}))
	// The arguments are those of prometheus-adapter's chart.
	r.adapter, err = r.cluster.StartAdapter(ctx, r.binary, account, "/adapter", "--cert-dir="+r.cluster.Dir,
		"--logtostderr=true", "--prometheus-url="+proxy.URL, "--metrics-relist-interval=300ms", "--v=1",
		"--config="+r.configFile, "--metrics-max-age=10m")
	return err
}

// env is one test's namespace. Tests run one at a time.
type env struct {
	*testing.T
	*rig
	namespace string
}

func newEnv(t *testing.T) *env {
	sandbox.Require(t, "prometheus")
	e := &env{T: t, rig: &shared.rig}
	e.cluster = sandbox.Shared(t)
	shared.Do(func() { shared.err = e.start(t.Context()) })
	e.check(shared.err)
	var err error
	e.namespace, err = harness.CreateNamespace(t.Context(), e.cluster.Client, "adapter")
	e.check(err)
	t.Cleanup(func() {
		e.intercept.Store(nil)
		if log := e.adapter.Log(); t.Failed() {
			t.Log("The adapter's log ends:\n" + log[max(0, len(log)-3000):])
		}
	})
	return e
}

func (e *env) check(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e *env) write(samples ...sandbox.Sample) {
	e.Helper()
	e.check(e.prometheus.Write(e.Context(), samples))
}

// gauge is a series in the test's namespace.
func (e *env) gauge(name string, value float64, labels ...string) sandbox.Sample {
	return harness.Gauge(name, value, append(labels, "namespace", e.namespace)...)
}

// pods creates app-0, app-1 and so on, each with its value of pool_watermark.
func (e *env) pods(app string, watermarks ...float64) {
	e.Helper()
	samples := make([]sandbox.Sample, len(watermarks))
	e.check(harness.Each(len(watermarks), func(i int) error {
		name := fmt.Sprint(app, "-", i)
		samples[i] = e.gauge("pool_watermark", watermarks[i], "pod", name)
		return harness.CreatePod(e.Context(), e.cluster.Client, e.namespace, harness.SettledPod(app, name))
	}))
	e.write(samples...)
}

// requests gives a Service a counter that has risen steadily for longer than its rule looks back.
func (e *env) requests(service string, perSecond float64) {
	e.Helper()
	var samples []sandbox.Sample
	for minute := range 30 {
		sample := harness.Gauge("requests_total", float64(minute)*60*perSecond,
			"kubernetes_namespace", e.namespace, "svc", service, "app", service)
		sample.Time = time.Now().Truncate(time.Minute).Add(time.Duration(minute-24) * time.Minute)
		samples = append(samples, sample)
	}
	e.write(samples...)
}

func (e *env) custom(rest string) string {
	return "/apis/custom.metrics.k8s.io/v1beta2/namespaces/" + e.namespace + "/" + rest
}

func (e *env) external(rest string) string {
	return "/apis/external.metrics.k8s.io/v1beta1/namespaces/" + e.namespace + "/" + rest
}

// get returns the status and the body of a request, without client-go's retries.
func (e *env) get(config *rest.Config, path string) (int, []byte) {
	e.Helper()
	client, err := kubernetes.NewForConfig(config)
	e.check(err)
	status := 0
	result := client.RESTClient().Get().RequestURI(path).MaxRetries(0).Do(e.Context()).StatusCode(&status)
	body, _ := result.Raw()
	return status, body
}

// read gives a list of values as "name=value name=value", and a failure as its status and message.
func (e *env) read(path string) string {
	e.Helper()
	status, body := e.get(e.cluster.Config, path)
	var answer struct {
		Message string
		Items   []struct {
			DescribedObject struct{ Name string }
			MetricLabels    struct{ Queue string }
			Value           string
		}
	}
	if err := json.Unmarshal(body, &answer); err != nil || status != http.StatusOK {
		return fmt.Sprint(status, " ", answer.Message)
	}
	var values []string
	for _, item := range answer.Items {
		values = append(values, item.DescribedObject.Name+item.MetricLabels.Queue+"="+item.Value)
	}
	return strings.Join(values, " ")
}

func (e *env) eventually(want string, got func() string) {
	e.Helper()
	var last string
	ctx, cancel := context.WithTimeout(e.Context(), 40*time.Second)
	defer cancel()
	if harness.Until(ctx, func() (bool, error) {
		last = got()
		return last == want, nil
	}) != nil {
		e.Fatalf("(-want +got):\n%s", cmp.Diff(want, last))
	}
}

// expect waits until a path reads as wanted.
func (e *env) expect(path, want string) {
	e.Helper()
	e.eventually(want, func() string { return e.read(path) })
}

// kubectl returns the output with one space between words.
func (e *env) kubectl(args string) string {
	out, err := e.cluster.Kubectl(e.Context(), "", append(strings.Fields(args), "--namespace="+e.namespace)...)
	if err != nil {
		return err.Error()
	}
	return strings.Join(strings.Fields(out), " ")
}
