package adapterchart

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

const system = "adapter-system"

func TestMain(m *testing.M) { os.Exit(sandbox.Main(m)) }

// env is a cluster with a Prometheus, and the Deployment web in the namespace shop.
type env struct {
	*testing.T
	cluster    *sandbox.Cluster
	prometheus *sandbox.Prometheus
	// port is the adapter's, and that of its Service.
	port int
}

func newEnv(t *testing.T) env {
	sandbox.Require(t, "helm", "prometheus")
	e := env{T: t, cluster: sandbox.Shared(t)}
	ctx := t.Context()
	ports, err := sandbox.FreePorts(ctx, 1)
	e.check(err)
	e.port = ports[0]
	e.prometheus, err = e.cluster.StartPrometheus(ctx, "")
	e.check(err)
	e.kubectl("create namespace shop")
	e.kubectl("create namespace " + system)
	e.kubectl("label namespace " + system + " pod-security.kubernetes.io/enforce=restricted")
	e.check(harness.CreateDeployment(ctx, e.cluster.Client, "shop", harness.Deployment("web", 2), 2))
	for _, pod := range []string{"web-0", "web-1"} {
		e.check(harness.CreatePod(ctx, e.cluster.Client, "shop", harness.SettledPod("web", pod)))
	}
	e.writeSeries()
	return e
}

// writeSeries must be called again within five minutes, after which Prometheus takes the samples for stale.
func (e env) writeSeries() {
	sample := func(name string, value float64, label, labelValue string) sandbox.Sample {
		return harness.Gauge(name, value, "namespace", "shop", "container", "app", label, labelValue)
	}
	e.check(e.prometheus.Write(e.Context(), []sandbox.Sample{
		sample("connections", 120, "pod", "web-0"), sample("connections", 130, "pod", "web-1"),
		sample("usage", 0.25, "pod", "web-0"), sample("usage", 0.5, "pod", "web-1"),
		sample("jobs", 7, "queue", "mail"), sample("jobs", 5, "queue", "print"),
	}))
}

func (e env) step(name string, do func(e env)) {
	passed := e.Run(name, func(t *testing.T) {
		e := e
		e.T = t
		e.writeSeries()
		do(e)
	})
	if !passed {
		e.FailNow()
	}
}

func (e env) check(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e env) kubectl(args string) string {
	e.Helper()
	out, err := e.cluster.Kubectl(e.Context(), "", strings.Fields(args)...)
	e.check(err)
	return out
}

func (e env) helm(args string) {
	e.Helper()
	_, err := harness.Helm(e.Context(), e.cluster, strings.Fields(args)...)
	e.check(err)
}

func (e env) install(flags string) error {
	return harness.InstallRelease(e.Context(), e.cluster, system, "bellows", strings.Fields(fmt.Sprintf(
		"-f testdata/values.yaml --set=adapter.prometheus.url=%s,adapter.prometheus.port=0 "+
			"--set=adapter.listenPort=%d,adapter.service.port=%[2]d %s", e.prometheus.URL, e.port, flags))...)
}

// startPod runs the adapter with the arguments, files and service account of the chart's pods.
func (e env) startPod() *sandbox.Process {
	ctx := e.Context()
	d, err := e.cluster.Client.AppsV1().Deployments(system).Get(ctx, "bellows-adapter", metav1.GetOptions{})
	e.check(err)
	account, err := e.cluster.ServiceAccountConfig(ctx, system, d.Spec.Template.Spec.ServiceAccountName)
	e.check(err)
	kubeconfig, err := e.cluster.WriteKubeconfig("adapter", account)
	e.check(err)
	args, err := harness.WithVolumes(ctx, e.cluster, system, &d.Spec.Template.Spec)
	e.check(err)
	binary, err := sandbox.Build(ctx, sandbox.AdapterPackage)
	e.check(err)
	pod, err := e.cluster.Run("adapter", binary, append(args, "--bind-address=127.0.0.1",
		"--lister-kubeconfig="+kubeconfig, "--authentication-kubeconfig="+kubeconfig,
		"--authorization-kubeconfig="+kubeconfig)...)
	e.check(err)
	// Endpoints may not be on loopback. The API server still expects the Service's own name in the certificate.
	e.kubectl("patch service bellows-adapter -n " + system +
		` -p {"spec":{"type":"ExternalName","externalName":"localhost"}}`)
	return pod
}

// waitFor repeats a request through the API server until its answer or its error has a phrase.
func (e env) waitFor(path, phrase string) {
	e.Helper()
	var last string
	err := harness.Until(e.Context(), func() (bool, error) {
		body, err := e.cluster.Client.Discovery().RESTClient().Get().RequestURI(path).
			SetHeader("Accept", "application/json").DoRaw(e.Context())
		last = fmt.Sprint(string(body), err)
		return strings.Contains(last, phrase), nil
	})
	if err != nil {
		e.Fatal(errors.Join(err, fmt.Errorf("%s: no %q in %s", path, phrase, last)))
	}
}

func (e env) expectIn(text string, phrases ...string) {
	e.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			e.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}
