// Package history reads what a workload really did from the series that
// cAdvisor and kube-state-metrics leave in Prometheus.
package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bellows-autoscaler/bellows/internal/simulate/series"
	"github.com/bellows-autoscaler/bellows/internal/simulate/trace"
	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
	"github.com/bellows-autoscaler/bellows/internal/text"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// ThrottledShare is the share of CFS periods that must have been throttled for the CPU usage to count as
// understated.
const ThrottledShare = 0.1

// Request says whose history to read.
type Request struct {
	Target workload.Target
	// Container is empty for whole pods.
	Container string
	// Pods is a regular expression for the pods' names. If it is empty, it is derived from the target.
	Pods string
	// Labels are more matchers, such as cluster="eu", for every query.
	Labels string
	Range  promapi.Range
	// ScrapeInterval is the time between two of the server's scrapes of cAdvisor.
	ScrapeInterval time.Duration
}

// History is what Prometheus recorded about a workload.
type History struct {
	// CPU is the total usage of the workload's pods, in cores.
	CPU *trace.Trace
	// Replicas is nil if Prometheus has no record of the replica count.
	Replicas *trace.Trace
	// Startup is the median time from a pod's creation until it was Ready, or 0 if there is no record.
	Startup time.Duration
	// Throttled lists the periods in which CPU was throttled, so that its usage understates the load.
	Throttled []Period
	Notes     []string
}

// Period is a stretch of time.
type Period struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until"`
}

type reader struct {
	Request
	History
	server *series.Server
	pods   series.Pods
}

// Read queries a workload's history. Only the query for CPU must succeed: any other series that is missing or fails
// gives a note.
func Read(ctx context.Context, client *promapi.Client, request Request) (*History, error) {
	r := &reader{Request: request, server: series.NewServer(client, request.Labels)}
	r.Pods = cmp.Or(r.Pods, PodPattern(r.Target))
	r.pods = r.server.Pods(r.Target.Namespace, r.Pods)
	if err := r.readCPU(ctx); err != nil {
		return nil, err
	}
	for _, optional := range []struct {
		what string
		read func(context.Context) error
	}{
		{"the replicas that ran", r.readReplicas},
		{"the pods' start-up time (kube_pod_status_ready_time)", r.readStartup},
		{"throttling (container_cpu_cfs_throttled_periods_total)", r.readThrottling},
	} {
		err := optional.read(ctx)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			r.Notes = append(r.Notes, goingOnWithout(optional.what, err))
		}
	}
	r.Notes = append(r.server.Notes(), r.Notes...)
	return &r.History, nil
}

func goingOnWithout(what string, err error) string {
	return fmt.Sprintf("going on without %s, whose query failed: %v", what, err)
}

// ReplicasMetric returns kube-state-metrics's series for a built-in kind's spec.replicas, and the label with its name.
func ReplicasMetric(kind schema.GroupKind) (metric, label string) {
	label = strings.ToLower(kind.Kind)
	if kind == workload.StatefulSet {
		return "kube_statefulset_replicas", label
	}
	return "kube_" + label + "_spec_replicas", label
}

// window returns the range of a rate query, which is at least four scrape intervals. A rate needs two samples, so
// with less, one late or missed scrape would drop a pod from the sum and understate the load.
func (r *reader) window() time.Duration { return max(4*r.ScrapeInterval, r.Range.Step) }

// rate returns a query for a counter's rate, summed over the containers. It counts each container once, even if
// several jobs scrape it.
func (r *reader) rate(metric string) string {
	return "sum" + r.pods.SelectContainers(series.Over("rate", r.window()), metric, r.Container)
}

// fetch runs a range query, and shifts the result in time. It returns nil if there are fewer than two points.
func (r *reader) fetch(ctx context.Context, query string, shift time.Duration, gaps trace.Gaps) (*trace.Trace, error) {
	matrix, _, err := r.server.Range(ctx, query, r.Range)
	if err != nil || len(matrix) == 0 || len(matrix[0].Values) < 2 {
		return nil, err
	}
	set := trace.FromMatrix(matrix, query, trace.Options{Values: trace.Rate, Gaps: gaps})
	t, err := set.Load("", false)
	if err != nil {
		return nil, err
	}
	if r.CPU == nil {
		r.Notes = append(r.Notes, set.Notes...)
	}
	t.Start = t.Start.Add(shift)
	return t, nil
}

// rateShift returns the shift that moves a rate, which looks back over its window, to the step in the middle of
// that window.
func (r *reader) rateShift() time.Duration { return -(r.window() + r.Range.Step) / 2 }

func (r *reader) readCPU(ctx context.Context) (err error) {
	if r.CPU, err = r.fetch(ctx, r.rate(series.CPUUsage), r.rateShift(), trace.Hold); err != nil {
		return err
	}
	if r.CPU == nil {
		return fmt.Errorf("there is no %s for the pods %s of %s in that time: check --since, --scrape-interval and "+
			"any --prometheus-labels, and --pods if the pods are named otherwise",
			series.CPUUsage, r.Pods, r.Target.Namespace)
	}
	r.CPU.Name = "CPU of " + r.Target.String() + ", in cores"
	return nil
}

func (r *reader) readReplicas(ctx context.Context) (err error) {
	metric, label := ReplicasMetric(r.Target.Kind)
	highest := func(metric string) string {
		return r.server.Objects("max(%s)", r.Target.Namespace,
			series.Metric{Name: metric, Matchers: []string{series.Equal(label, r.Target.Name)}})
	}
	// The pods that there were, a rollout's extra ones included, stand in for those that were asked for.
	query := highest(metric) + " or " + highest("kube_"+label+"_status_replicas")
	if !workload.BuiltIn(r.Target.Kind) {
		query = "count" + r.pods.Select(podCreated)
	}
	// A change that is first seen at one step happened half a step earlier, on average.
	r.Replicas, err = r.fetch(ctx, query, -r.Range.Step/2, trace.Hold)
	if err == nil && r.Replicas == nil {
		r.Notes = append(r.Notes,
			"kube-state-metrics has no record of the replicas, so the model cannot be checked against them")
	}
	return err
}

// readStartup takes the median over the pods that were created in the range.
func (r *reader) readStartup(ctx context.Context) error {
	lowest := series.Over("min_over_time", r.Range.End.Sub(r.Range.Start).Round(time.Second))
	first := func(metric string) string {
		return r.pods.Either(func(l series.Layout) string {
			return "min by (pod, uid) (" + l.Pods(lowest, metric) + ")"
		})
	}
	query := fmt.Sprintf("%s - (%s >= %d) >= 0",
		first("kube_pod_status_ready_time"), first(podCreated), r.Range.Start.Unix())
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	var pods []float64
	err := r.server.Instant(ctx, promapi.Instant{Query: query, At: r.Range.End},
		func(s *promapi.Sample) error {
			if s.HasValue && s.Value >= 0 {
				pods = append(pods, s.Value)
			}
			return nil
		})
	if err != nil || len(pods) == 0 {
		return err
	}
	slices.Sort(pods)
	r.Startup = max(time.Duration(min(pods[len(pods)/2], 86400))*time.Second, time.Second)
	r.Notes = append(r.Notes,
		fmt.Sprintf("pods took %s to become Ready, at the median of %d", text.Duration(r.Startup), len(pods)))
	return nil
}

func (r *reader) readThrottling(ctx context.Context) error {
	query := fmt.Sprintf("%s / (%s > 0)",
		r.rate("container_cpu_cfs_throttled_periods_total"), r.rate("container_cpu_cfs_periods_total"))
	share, err := r.fetch(ctx, query, r.rateShift(), trace.Zero)
	if share == nil {
		return err
	}
	at := share.Start
	for value, seconds := range share.Spans() {
		period := Period{at, at.Add(time.Duration(seconds) * time.Second)}
		last := len(r.Throttled) - 1
		switch {
		case value < ThrottledShare:
		case last >= 0 && r.Throttled[last].Until.Equal(at):
			r.Throttled[last].Until = period.Until
		default:
			r.Throttled = append(r.Throttled, period)
		}
		at = period.Until
	}
	return nil
}
