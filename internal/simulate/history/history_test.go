package history

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
	"github.com/bellows-autoscaler/bellows/internal/workload"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

func readFrom(t *testing.T, address string, moments promapi.Range, scrapeInterval time.Duration) (*History, error) {
	client, err := promapi.New(address, http.DefaultTransport)
	if err != nil {
		t.Fatal(err)
	}
	target := workload.Target{Kind: workload.StatefulSet, Namespace: "shop", Name: "web"}
	return Read(t.Context(), client, Request{Target: target, Range: moments, ScrapeInterval: scrapeInterval})
}

func TestOnlyTheQueryForCPUMustSucceed(t *testing.T) {
	moments := promapi.Range{Start: time.Unix(60_000, 0), End: time.Unix(60_120, 0), Step: time.Minute}
	for failing, note := range map[string]string{
		"kube_statefulset_replicas":         "going on without the replicas",
		"kube_pod_status_ready_time":        "going on without the pods' start-up time",
		"cfs_throttled":                     "going on without throttling",
		"container_cpu_usage_seconds_total": "",
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case strings.Contains(r.FormValue("query"), failing):
				// This is how Prometheus answers when a query passes --query.max-samples.
				w.WriteHeader(http.StatusUnprocessableEntity)
				fmt.Fprint(w, `{"status":"error","errorType":"execution",`+
					`"error":"query processing would load too many samples into memory in query execution"}`)
			case strings.HasSuffix(r.URL.Path, "/query"):
				fmt.Fprint(w, `{"status":"success","data":{"resultType":"vector","result":[]}}`)
			default:
				fmt.Fprint(w, `{"status":"success","isPartial":true,"data":{"resultType":"matrix","result":[`+
					`{"metric":{},"values":[[60000,"2"],[60060,"2"],[60120,"2"]]}]}}`)
			}
		}))
		got, err := readFrom(t, server.URL, moments, time.Minute)
		server.Close()
		if (err != nil) != (note == "") {
			t.Fatalf("when %s fails: %v", failing, err)
		}
		if err != nil {
			continue
		}
		notes := strings.Join(got.Notes, "\n")
		if got.CPU == nil || !strings.Contains(notes, note) || strings.Count(notes, "isPartial") != 1 {
			t.Errorf("when %s fails, the notes are:\n%s", failing, notes)
		}
	}
}

func TestAMissedScrapeDoesNotUnderstateTheLoad(t *testing.T) {
	for _, interval := range []time.Duration{time.Minute, 3 * time.Minute} {
		server := sandbox.PrometheusFor(t)
		t.Cleanup(server.Kill)
		// Two pods use a core each, and every fifth scrape of one of them is missed.
		start := time.Now().Add(-3 * time.Hour).Truncate(time.Minute)
		var samples []sandbox.Sample
		for i := range 40 {
			elapsed := time.Duration(i)*interval + 7*time.Second
			for _, pod := range []string{"web-0", "web-1"} {
				if pod == "web-1" && i%5 == 3 {
					continue
				}
				samples = append(samples,
					sandbox.Sample{Value: 1e6 + elapsed.Seconds(), Time: start.Add(elapsed), Labels: map[string]string{
						"__name__": "container_cpu_usage_seconds_total", "namespace": "shop", "pod": pod,
						"container": "app",
					}})
			}
		}
		if err := server.Write(t.Context(), samples); err != nil {
			t.Fatal(err)
		}
		moments := promapi.Range{Start: start.Add(10 * interval), End: start.Add(35 * interval), Step: time.Minute}
		got, err := readFrom(t, server.URL, moments, interval)
		if err != nil {
			t.Fatal(err)
		}
		lowest := math.Inf(1)
		for cores := range got.CPU.Spans() {
			lowest = min(lowest, cores)
		}
		// Prometheus extrapolates only half an interval over a gap at a window's edge.
		if lowest < 1.6 {
			t.Errorf("with scrapes every %s, two cores read as %g", interval, lowest)
		}
	}
}
