package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/audit/past"
	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/incident"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
	"github.com/bellows-autoscaler/bellows/test/servers"
)

func decoded[T any](e *env, args string) (value T) {
	e.Helper()
	e.check(json.Unmarshal([]byte(e.command(0, args+" -o json")), &value))
	return value
}

// changesIn words each change of a timeline as "2 → 4 source".
func changesIn(timeline past.Timeline) (changes []string) {
	for _, entry := range timeline.Entries {
		if entry.Kind == past.Change {
			changes = append(changes, entry.Summary+" "+string(entry.Causes[0].Source))
		}
	}
	return changes
}

// morningZone returns a time zone in which it is now past nine.
func morningZone(e *env) *time.Location {
	// The sign in these names is the opposite of the offset's.
	zone, err := time.LoadLocation(fmt.Sprintf("Etc/GMT%+d", (time.Now().UTC().Hour()+3)%24-12))
	e.check(err)
	return zone
}

func TestLastNightsIncidentFromBackfilledBlocks(t *testing.T) {
	sandbox.Require(t, "prometheus")
	e := parallelEnv(t)
	zone := morningZone(e)
	year, month, day := time.Now().In(zone).Date()
	midnight := time.Date(year, month, day, 0, 0, 0, 0, zone)
	var backfill servers.Backfill
	for _, cluster := range []string{"eu", "us"} {
		incident.Recorder{
			Namespace: e.namespace, Interval: time.Minute, Offset: 20 * time.Second, Renamed: true,
			Labels: []string{"cluster", cluster},
		}.Record(&backfill, midnight)
	}
	prometheus, err := backfill.StartPrometheus(t.Context(), e.cluster.Supervisor)
	e.check(err)
	defer prometheus.Kill()
	hpa := harness.HPA(incident.Name, harness.CPU(40))
	hpa.Spec.MinReplicas, hpa.Spec.MaxReplicas = new(int32(2)), 20
	e.createHPA(hpa)

	from := fmt.Sprintf(" --prometheus %s --time-zone %s", prometheus.URL, zone)
	e.expectIn(e.command(2, "history web"+from), "several clusters", `--prometheus-labels 'cluster="eu"'`)
	from += ` --prometheus-labels cluster="eu"`
	e.expectIn(e.command(0, "history web"+from), "8 changes, between 0 and 17 replicas; 40m at the maximum",
		"03:00:30    6 → 10: cpu is at 168% on 6 pods", "those of earlier times have expired")
	timeline := decoded[past.Timeline](e, "history hpa/web --until 04:00 --since 90m"+from)
	want := []string{"6 → 10 kube-state-metrics", "10 → 17 kube-state-metrics"}
	if !slices.Equal(changesIn(timeline), want) {
		t.Errorf("the changes are %q", changesIn(timeline))
	}

	e.expectIn(e.command(0, "explain web --at 03:10"+from),
		"Stayed at 10: cpu is at 101% on 10 pods (target 60%), which asks for 17 replicas; the maximum is 10",
		"the maximum went from 10 to 20", "the HPA was last edited at")
	moment := decoded[past.Moment](e, "explain web --at 03:10"+from)
	if !moment.Time.Equal(midnight.Add(190*time.Minute)) || moment.Recorded ||
		moment.Decision.HeldBy != "TooManyReplicas" {
		t.Errorf("the moment is %+v", moment)
	}
	e.expectIn(e.command(1, "explain web --at 3d"+from), "nothing is known of hpa/web", "keeps data for that long")
	e.expectIn(e.command(1, "explain web --at 03:10"), "pass --prometheus URL")
	e.expectIn(e.command(1, "history absent"+from), "no HPA or Autoscaler named absent")

	e.kubectl("", "create serviceaccount narrow")
	e.kubectl("", "create role narrow --verb=get --resource=horizontalpodautoscalers")
	e.kubectl("", "create rolebinding narrow --role=narrow --serviceaccount="+e.namespace+":narrow")
	narrow, err := e.cluster.ServiceAccountConfig(t.Context(), e.namespace, "narrow")
	e.check(err)
	e.eventuallyHas(func() string {
		_, stdout, stderr := e.bellows(narrow, "explain web --at 03:10 -n "+e.namespace+from)
		return stdout + stderr
	}, "Stayed at 10", "you may not read events")
}

// scraper is a Prometheus that scrapes each second. Like a ServiceMonitor without honorLabels, it gives its targets a
// namespace of their own.
type scraper struct {
	*sandbox.Prometheus
	e       *env
	targets string
}

func (e *env) startScraper() *scraper {
	sandbox.Require(e, "prometheus")
	dir, err := os.MkdirTemp(e.cluster.Dir, "scraper")
	e.check(err)
	s := &scraper{e: e, targets: filepath.Join(dir, "targets.json")}
	s.Prometheus, err = e.cluster.StartPrometheusIn(e.Context(), filepath.Join(dir, "data"), fmt.Sprintf(`
global: {scrape_interval: 1s}
scrape_configs: [{job_name: test, file_sd_configs: [{files: [%q]}]}]
`, s.targets))
	e.check(err)
	e.Cleanup(s.Kill)
	return s
}

func (s *scraper) scrape(address string) {
	content := fmt.Sprintf(`[{"targets": [%q], "labels": {"namespace": "monitoring"}}]`, address)
	s.e.check(os.WriteFile(s.targets, []byte(content), 0o600))
}

// waitFor waits until a query gives a series, and then for the end of the step in which that was scraped.
func (s *scraper) waitFor(query string) {
	s.e.Helper()
	eventually(s.e, query, true, func() bool {
		series, err := harness.Query(s.e.Context(), s.Prometheus, query)
		return err == nil && len(series) > 0
	})
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
}

func TestAnAutoscalersPastFromRealScrapesThroughARestart(t *testing.T) {
	e := parallelEnv(t)
	prometheus := e.startScraper()
	e.createAutoscaled("web", 2, unlimited)
	e.kubectl("", `patch autoscaler web --type=merge -p {"spec":{"maxReplicas":8}}`)
	b := e.start()
	prometheus.scrape(b.MetricsAddress())
	prometheus.waitFor("bellows_current_replicas == 2")
	e.setQueue("web", 4)
	prometheus.waitFor("bellows_current_replicas == 4")
	e.setQueue("web", 12)
	prometheus.waitFor(`count_over_time(bellows_held{reason="TooManyReplicas"}[1m]) >= 3`)
	atMaximum := time.Now().Format(time.RFC3339)

	b.Stop()
	b = e.start()
	prometheus.scrape(b.MetricsAddress())
	prometheus.waitFor(fmt.Sprintf("bellows_current_replicas{instance=%q}", b.MetricsAddress()))
	// The status keeps only four changes, and the latest decision.
	for _, replicas := range []int32{7, 6, 5, 4, 3} {
		e.setQueue("web", replicas)
		e.waitForReplicas("web", replicas)
	}
	prometheus.waitFor("bellows_current_replicas == 3")

	from := " --step 1s --long-stretch 2s --prometheus " + prometheus.URL
	want := []string{
		"2 → 4 event", "4 → 8 event", "8 → 7 event", "7 → 6 status", "6 → 5 status", "5 → 4 status", "4 → 3 status",
	}
	if got := changesIn(decoded[past.Timeline](e, "history web --since 10m"+from)); !slices.Equal(got, want) {
		t.Errorf("the changes are %q, want %q", got, want)
	}
	if got := changesIn(decoded[past.Timeline](e, "history web")); !slices.Equal(got, want) {
		t.Errorf("without Prometheus the changes are %q, want %q", got, want)
	}
	e.expectIn(e.command(0, "explain web --at 0s"), "Stayed at 3", "the last decision in the status")

	// Events expire after an hour, and then only Prometheus has the earlier changes.
	e.kubectl("", "delete events --all")
	history := e.command(0, "history web --since 10m"+from)
	e.expectIn(history, "at the maximum of 8 for",
		"2 → 4: web is at 2 per pod (target 1), which asks for 4 replicas (2 ÷ 1 × 2, rounded up) [recorded: metrics]",
		"4 → 8: web is at 3 per pod (target 1), which asks for 12 replicas (3 ÷ 1 × 4, rounded up); the maximum is 8")
	moment := e.command(0, "explain web --at "+atMaximum+from)
	e.expectIn(moment, ", recorded\n",
		"Stayed at 8: web is at 1.5 per pod (target 1), which asks for 12 replicas (1.5 ÷ 1 × 8, rounded up); "+
			"the maximum is 8")
}

// serveHPAState serves an HPA with one External metric as kube-state-metrics does, and returns the address.
func (e *env) serveHPAState(name string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hpa, err := e.cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(e.namespace).Get(r.Context(), name,
			metav1.GetOptions{})
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		sample := func(metric, labels string, value any) {
			fmt.Fprintf(w, "kube_horizontalpodautoscaler_%s{namespace=%q,horizontalpodautoscaler=%q%s} %v\n",
				metric, e.namespace, name, labels, value)
		}
		sample("spec_min_replicas", "", *hpa.Spec.MinReplicas)
		sample("spec_max_replicas", "", hpa.Spec.MaxReplicas)
		sample("status_current_replicas", "", hpa.Status.CurrentReplicas)
		sample("status_desired_replicas", "", hpa.Status.DesiredReplicas)
		average := fmt.Sprintf(`,metric_name=%q,metric_target_type="average"`, name)
		sample("spec_target_metric", average, hpa.Spec.Metrics[0].External.Target.AverageValue.AsApproximateFloat64())
		for _, m := range hpa.Status.CurrentMetrics {
			if m.External != nil {
				sample("status_target_metric", average, m.External.Current.AverageValue.AsApproximateFloat64())
			}
		}
		for _, c := range hpa.Status.Conditions {
			for _, status := range []string{"true", "false", "unknown"} {
				holds := map[bool]int{true: 1}[strings.EqualFold(string(c.Status), status)]
				sample("status_condition", fmt.Sprintf(",condition=%q,status=%q", c.Type, status), holds)
			}
		}
	}))
	e.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func historyOfTheStockController(e *env) {
	prometheus := e.startScraper()
	hpa := queueHPA("web")
	hpa.Spec.MaxReplicas = 8
	e.setQueue("web", 3)
	e.check(harness.CreateDeployment(e.Context(), e.cluster.Client, e.namespace, harness.Deployment("web", 3), 3))
	e.createHPA(hpa)
	prometheus.scrape(e.serveHPAState("web"))
	settleAt := func(replicas int32) {
		e.waitForReplicas("web", replicas)
		// This is the Deployment controller's work. The HPA's average is over status.replicas.
		e.kubectl("", fmt.Sprintf(
			`patch deployment web --subresource=status --type=merge -p {"status":{"replicas":%d}}`, replicas))
		prometheus.waitFor(fmt.Sprintf(
			"min_over_time(kube_horizontalpodautoscaler_status_current_replicas[3s]) == %d", replicas))
	}
	settleAt(3)
	e.setQueue("web", 5)
	settleAt(5)
	e.setQueue("web", 20)
	settleAt(8)

	from := " --step 1s --long-stretch 1s --horizontal-pod-autoscaler-sync-period=500ms " +
		"--horizontal-pod-autoscaler-downscale-stabilization=0s --prometheus " + prometheus.URL
	history := e.command(0, "history web --since 10m"+from)
	e.expectIn(history, "2 changes", "3 → 5: New size: 5; reason: external metric web", "5 → 8: New size: 8",
		"at the maximum of 8 for at least")
	e.expectIn(e.command(0, "explain web --at 0s"+from), ", reconstructed\n",
		"Stayed at 8: web totals 20 (target 1 per pod), which asks for 20 replicas; the maximum is 8 replicas")
}

func TestThePastBesideTheStockController(t *testing.T) {
	runBesideStockController(t, map[string]func(*env){
		"history": historyOfTheStockController,
		"trial":   trialThroughARestart,
	})
}
