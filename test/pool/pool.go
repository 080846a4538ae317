// Package pool is an HTTP service whose bottleneck is a fixed number of workers, and the random traffic to try it with.
// The workers sleep, so its latency does not depend on how busy the machine's CPUs are.
package pool

import (
	"context"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// queuePerWorker bounds the requests that wait. Any more are refused.
const queuePerWorker = 20

// Handler returns the service. Each request to / holds a worker for a random time with the given mean. /metrics has
// the counter requests_total of arrivals, and the histogram request_seconds in both classic and native form.
// It also has the two gauges in which vLLM counts the requests that are being served and those that wait.
func Handler(workers int, serviceTime time.Duration) http.Handler {
	arrivals := prometheus.NewCounter(prometheus.CounterOpts{Name: "requests_total"})
	latency := prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "request_seconds", Buckets: prometheus.DefBuckets, NativeHistogramBucketFactor: 1.1,
	})
	busy := make(chan struct{}, workers)
	admitted := make(chan struct{}, workers*(1+queuePerWorker))
	gauge := func(name string, count func() int) prometheus.Collector {
		options := prometheus.GaugeOpts{Name: name, ConstLabels: prometheus.Labels{"model_name": "chat"}}
		return prometheus.NewGaugeFunc(options, func() float64 { return float64(count()) })
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(arrivals, latency,
		gauge("vllm:num_requests_running", func() int { return len(busy) }),
		gauge("vllm:num_requests_waiting", func() int { return max(len(admitted)-len(busy), 0) }))

	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	mux.Handle("/metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		arrived := time.Now()
		arrivals.Inc()
		select {
		case admitted <- struct{}{}:
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		busy <- struct{}{}
		time.Sleep(time.Duration(rand.ExpFloat64() * float64(serviceTime)))
		<-busy
		<-admitted
		latency.Observe(time.Since(arrived).Seconds())
	})
	return mux
}

// Tally counts requests. One that failed is late.
type Tally struct{ Sent, Late int }

// LateShare returns the share of the requests that were late.
func (t Tally) LateShare() float64 { return float64(t.Late) / float64(max(t.Sent, 1)) }

// Traffic is requests that arrive at random, at a mean rate that slow answers do not lower.
type Traffic struct {
	Client    *http.Client
	URL       string
	PerSecond float64
	Lasts     time.Duration
	Objective time.Duration
}

// Send sends the traffic, and waits for the answers.
func (t Traffic) Send(ctx context.Context) Tally {
	var (
		tally   Tally
		mu      sync.Mutex
		running sync.WaitGroup
	)
	due := time.Now()
	for end := due.Add(t.Lasts); due.Before(end) && ctx.Err() == nil; {
		running.Go(func() {
			inTime := t.sendOne(ctx)
			mu.Lock()
			defer mu.Unlock()
			tally.Sent++
			if !inTime {
				tally.Late++
			}
		})
		due = due.Add(time.Duration(rand.ExpFloat64() / t.PerSecond * float64(time.Second)))
		time.Sleep(time.Until(due))
	}
	running.Wait()
	return tally
}

func (t Traffic) sendOne(ctx context.Context) (inTime bool) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	sent := time.Now()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.URL, http.NoBody)
	if err != nil {
		return false
	}
	response, err := t.Client.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusOK && time.Since(sent) <= t.Objective
}
