package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/adapter/rules"
	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

// These give 200,000 series under 981 names, of which each workload's HPA reads the one that all have.
const (
	adapterWorkloads    = 1000
	adapterPods         = 4
	adapterSeriesPerPod = 50
	adapterNamespaces   = 20
	adapterRounds       = 4
)

// adapterRig is a cluster and a Prometheus, with a proxy before Prometheus that times each query.
type adapterRig struct {
	cluster    *sandbox.Cluster
	prometheus *sandbox.Prometheus
	proxy      *httptest.Server
	// inPrometheus maps a workload's name to the time of its last query.
	inPrometheus sync.Map
}

func adapterWorkload(i int) (namespace, name string) {
	return fmt.Sprint("team-", i%adapterNamespaces), fmt.Sprint("app", i)
}

func benchAdapter(ctx context.Context) error {
	cluster, err := sandbox.Start(ctx, sandbox.Options{})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	r := &adapterRig{cluster: cluster}
	binary, err := sandbox.Build(ctx, sandbox.AdapterPackage)
	if err != nil {
		return err
	}
	if err := r.populate(ctx); err != nil {
		return err
	}
	defer r.proxy.Close()
	return r.measure(ctx, binary)
}

func (r *adapterRig) populate(ctx context.Context) (err error) {
	for i := range adapterNamespaces {
		namespace, _ := adapterWorkload(i)
		if err := createNamespace(ctx, r.cluster, namespace); err != nil {
			return err
		}
	}
	if err := harness.Each(adapterWorkloads*adapterPods, func(i int) error {
		namespace, name := adapterWorkload(i / adapterPods)
		pod := harness.SettledPod(name, fmt.Sprint(name, "-", i%adapterPods))
		_, err := r.cluster.Client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{})
		return err
	}); err != nil {
		return err
	}
	if r.prometheus, err = r.cluster.StartPrometheus(ctx, ""); err != nil {
		return err
	}
	target, _ := url.Parse(r.prometheus.URL)
	forward := httputil.NewSingleHostReverseProxy(target)
	workloadName := regexp.MustCompile(`app\d+`)
	r.proxy = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		form, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(form))
		started := time.Now()
		// A short answer stays in the buffer until this returns, so its time is stored before the adapter has it.
		forward.ServeHTTP(w, request)
		r.inPrometheus.Store(workloadName.FindString(request.URL.RawQuery+string(form)), time.Since(started))
	}))
	return nil
}

// scrape writes a sample of each pod's first few series.
func (r *adapterRig) scrape(ctx context.Context, seriesPerPod int) error {
	for i := range adapterWorkloads {
		namespace, name := adapterWorkload(i)
		var samples []sandbox.Sample
		for j := range adapterPods * seriesPerPod {
			metric, pod := "in_flight", fmt.Sprint(name, "-", j%adapterPods)
			if n := j / adapterPods; n > 0 {
				metric = fmt.Sprintf("team%d_thing%d%s", i%adapterNamespaces, n, []string{"", "_total"}[n%2])
			}
			samples = append(samples, harness.Gauge(metric, float64(j), "namespace", namespace, "pod", pod,
				"service", name, "job", name, "container", "app", "instance", pod+":8080"))
		}
		if err := r.prometheus.Write(ctx, samples); err != nil {
			return err
		}
	}
	return nil
}

func (r *adapterRig) start(ctx context.Context, binary string) (*sandbox.Adapter, error) {
	account, err := harness.AdapterAccount(ctx, r.cluster)
	if err != nil {
		return nil, err
	}
	config, _ := json.Marshal(rules.Config{Rules: rules.Defaults()})
	file, err := r.cluster.WriteFile("adapter.yaml", config)
	if err != nil {
		return nil, err
	}
	return r.cluster.StartAdapter(ctx, binary, account, "--config="+file, "--prometheus-url="+r.proxy.URL,
		"--metrics-relist-interval=1m", "--metrics-max-age=1h")
}

func (r *adapterRig) measure(ctx context.Context, binary string) error {
	if err := r.scrape(ctx, adapterSeriesPerPod); err != nil {
		return err
	}
	adapter, err := r.start(ctx, binary)
	if err != nil {
		return err
	}
	defer adapter.Stop()
	listed, err := r.cluster.Client.Discovery().ServerResourcesForGroupVersion(string(sandbox.CustomV1beta2))
	if err != nil {
		return err
	}
	fmt.Printf("%d series give %d metrics. Peak memory after discovery: %d MiB.\n\n",
		adapterWorkloads*adapterPods*adapterSeriesPerPod, len(listed.APIResources), adapter.PeakMemory()>>20)

	// Unlike an administrator, this caller makes the adapter ask the API server about each request.
	for _, command := range [][]string{
		{"create", "serviceaccount", "caller"},
		{
			"create", "clusterrolebinding", "caller", "--serviceaccount=default:caller",
			"--clusterrole=system:controller:horizontal-pod-autoscaler",
		},
	} {
		if _, err := r.cluster.Kubectl(ctx, "", command...); err != nil {
			return err
		}
	}
	caller, err := r.cluster.ServiceAccountConfig(ctx, "default", "caller")
	if err != nil {
		return err
	}
	fmt.Println("| Requests | Beyond Prometheus: median | 99th percentile | Most | Adapter's CPU | Peak memory |")
	fmt.Println("|---|---|---|---|---|---|")
	for _, load := range []struct {
		name    string
		workers int
		gap     time.Duration
	}{
		{"Spread over the period", adapterWorkloads, defaultPeriod / adapterWorkloads},
		{"Five at a time, with no pause", 5, 0},
	} {
		cpu := adapter.CPU()
		times, err := r.ask(ctx, caller, load.workers, load.gap)
		if err != nil {
			return err
		}
		ms := func(share float64) float64 { return times[int(share*float64(len(times)-1))].Seconds() * 1000 }
		fmt.Printf("| %s | %.1f ms | %.1f ms | %.0f ms | %.1f ms a request | %d MiB |\n", load.name, ms(0.5), ms(0.99),
			ms(1), (adapter.CPU()-cpu).Seconds()*1000/float64(len(times)), adapter.PeakMemory()>>20)
	}
	return nil
}

// ask makes each HPA's request through the API server once a period, and returns the sorted times less Prometheus's.
func (r *adapterRig) ask(
	ctx context.Context, as *rest.Config, workers int, gap time.Duration,
) ([]time.Duration, error) {
	client, err := kubernetes.NewForConfig(as)
	if err != nil {
		return nil, err
	}
	if err := r.scrape(ctx, 1); err != nil {
		return nil, err
	}
	times := make([]time.Duration, adapterRounds*adapterWorkloads)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	began := time.Now()
	for n := range times {
		round, i := time.Duration(n/adapterWorkloads), n%adapterWorkloads
		if sleep(ctx, time.Until(began.Add(round*defaultPeriod+time.Duration(i)*gap))) != nil {
			break
		}
		group.Go(func() error {
			namespace, name := adapterWorkload(i)
			started := time.Now()
			body, err := client.RESTClient().Get().AbsPath("/apis", string(sandbox.CustomV1beta2), "namespaces",
				namespace, "pods/*/in_flight").Param("labelSelector", "app="+name).MaxRetries(0).DoRaw(ctx)
			took := time.Since(started)
			if err != nil || bytes.Count(body, []byte(`"value"`)) != adapterPods {
				return fmt.Errorf("%s was answered with %s (%w)", name, body, err)
			}
			stored, _ := r.inPrometheus.LoadAndDelete(name)
			inPrometheus, _ := stored.(time.Duration)
			times[n] = took - inPrometheus
			return nil
		})
	}
	err = group.Wait()
	slices.Sort(times)
	return times, err
}
