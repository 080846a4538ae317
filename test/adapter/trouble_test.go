package adapter

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

// ownMetric returns one line of the adapter's own metrics.
func (e *env) ownMetric(name string) string {
	_, page := e.get(e.adapter.Direct, "/metrics")
	_, rest, _ := strings.Cut(string(page), "\nbellows_adapter_"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

func TestTheConfigurationReloadsAndABadOneChangesNothing(t *testing.T) {
	e := newEnv(t)
	e.write(e.gauge("queue_depth", 5, "queue", "mail"))
	replace := func(config, wantLoaded string) {
		t.Helper()
		e.check(os.WriteFile(e.configFile, []byte(config), 0o600))
		e.eventually(wantLoaded, func() string { return e.ownMetric("config_loaded") })
	}
	added := e.config + `- seriesQuery: queue_depth
  resources: {template: <<.Resource>>}
  name: {as: doubled}
  metricsQuery: 2 * <<.Series>>{<<.LabelMatchers>>}
`
	// An editor on Windows saves it so.
	replace("\uFEFF"+strings.ReplaceAll(added, "\n", "\r\n"), "1")
	e.expect(e.external("doubled"), "mail=10")

	replace(strings.Replace(added, "2 * ", "3 * (", 1), "0")
	if got := e.read(e.external("doubled")); got != "mail=10" {
		t.Errorf("after a bad configuration the metric reads %q", got)
	}
	if !strings.Contains(e.adapter.Log(), "externalRules[3].metricsQuery: the query is malformed") {
		t.Error("the log does not name the mistake")
	}
	replace(e.config, "1")
	e.expect(e.external("doubled"), "404 no rule gives the name doubled")
}

func TestAnOutageFailsRequestsAndKeepsTheNames(t *testing.T) {
	e := newEnv(t)
	e.pods("web", 3)
	path := e.custom("pods/*/connection_pool_watermark")
	e.expect(path, "web-0=3")

	e.intercept.Store(new(func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, "a secret of the proxy", http.StatusBadGateway)
		return true
	}))
	e.eventually("0", func() string { return e.ownMetric(`rule_listed{rule="rules[0]"}`) })
	e.expect(path, "500 the Prometheus query of rules[0] gave no value: "+
		"the server answers with status 502: check the address and the credentials")
	if names := e.listed("custom.metrics.k8s.io/v1beta2", "pods/connection_pool_watermark"); names == "" {
		t.Error("the metric is no longer listed")
	}
	if status, body := e.get(e.adapter.Direct, "/readyz"); status != http.StatusOK {
		t.Errorf("it is not ready: %s", body)
	}
	e.intercept.Store(nil)
	e.expect(path, "web-0=3")
}

func TestDiscoveryNeverAsksForSeries(t *testing.T) {
	e := newEnv(t)
	var seriesRequests atomic.Int32
	e.intercept.Store(new(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path == "/api/v1/series" {
			seriesRequests.Add(1)
		}
		return false
	}))
	e.write(e.gauge("pool_fresh", 1, "pod", "a"))
	e.eventually("pods/connection_pool_fresh", func() string {
		return e.listed("custom.metrics.k8s.io/v1beta2", "pods/connection_pool_fresh")
	})
	if seriesRequests.Load() > 0 {
		t.Errorf("it made %d requests for series", seriesRequests.Load())
	}
}

func TestAWorkloadOfTwoThousandPods(t *testing.T) {
	e := newEnv(t)
	const app = "checkout-frontend-7d9c6b5f48"
	samples, want := make([]sandbox.Sample, 2000), make([]string, 2000)
	e.check(harness.Each(len(samples), func(i int) error {
		pod := harness.SettledPod(app, fmt.Sprintf("%s-%05d", app, i))
		samples[i], want[i] = e.gauge("pool_watermark", 7, "pod", pod.Name), pod.Name+"=7"
		_, err := e.cluster.Client.CoreV1().Pods(e.namespace).Create(t.Context(), pod, metav1.CreateOptions{})
		return err
	}))
	e.write(samples...)
	path := e.custom("pods/*/connection_pool_watermark")
	e.expect(path, strings.Join(want, " "))

	// This is a proxy that allows only GET, with nginx's limit on the length of a URL.
	var refused atomic.Bool
	e.intercept.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case r.Method != http.MethodGet:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case len(r.RequestURI) > 8<<10:
			refused.Store(true)
			w.WriteHeader(http.StatusRequestURITooLong)
		default:
			return false
		}
		return true
	}))
	// The selector makes it another query, which the last answer cannot serve.
	if got := strings.Fields(e.read(path + "?metricLabelSelector=!x")); !slices.Equal(got, want) || !refused.Load() {
		t.Errorf("through the proxy it gave %d words, starting %q", len(got), got[:min(len(got), 20)])
	}
}

func TestWrongUsageIsNamed(t *testing.T) {
	e := newEnv(t)
	values, err := e.cluster.WriteFile("values.yaml", []byte("rules: {custom: []}"))
	e.check(err)
	for args, want := range map[string]string{
		"":                                    "--config is required",
		"--confg=x":                           "unknown flag: --confg",
		"-c /nowhere.yaml":                    "load /nowhere.yaml: open /nowhere.yaml: no such file",
		"-c " + values:                        "rules: it cannot be a YAML object. Write a list",
		"-c x --prometheus-url=prometheus:90": "--prometheus-url: the address must be a URL",
		"-c x --metrics-relist-interval=0":    "must be positive",
	} {
		cmd := exec.CommandContext(t.Context(), e.binary, strings.Fields("--bind-address=127.0.0.1 "+args)...)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), want) {
			t.Errorf("%q ended with %s and printed %q, want %q", args, cmd.ProcessState, out, want)
		}
	}
}
