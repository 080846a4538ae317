package history

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bellows-autoscaler/bellows/internal/simulate/series"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

const (
	podRequests = "kube_pod_container_resource_requests"
	podCreated  = "kube_pod_created"
)

// query reads one field of the records of a batch.
type query struct {
	// what names the series in a message.
	what     string
	required bool
	// isFor picks the workloads to ask about. If it is nil, the query covers them all.
	isFor func(*entry) bool
	write writer
	// by is the label that tells one workload's series apart, if it has several.
	by model.LabelName
	// A value describes the step that began lead before the value's time.
	step, lead time.Duration
	store      func(*Record, ByName)
}

// A writer returns the PromQL for some workloads, and a function that tells which of them a series of its answer
// belongs to.
type writer func([]*entry) (expression string, owner func(model.Metric) int)

func (q query) fail(r *Record, err error) {
	if q.required {
		r.Err = fmt.Errorf("read %s: %w", q.what, err)
	} else {
		r.Notes = append(r.Notes, goingOnWithout(q.what, err))
	}
}

func (b *batch) queries() []query {
	return slices.Concat(b.usageQueries(), b.replicaQueries(), b.specQueries())
}

// usageQueries are for cAdvisor. An HA pair, or a second job, gives each series twice. So a sum first takes one
// series of each container, while a maximum, a mean and a ratio are not changed by copies.
func (b *batch) usageQueries() []query {
	const cpuUsage, workingSet = series.CPUUsage, series.WorkingSet
	coarseRate := series.Over("rate", b.coarse)
	return []query{{
		what: cpuUsage, required: true, by: "container", step: b.step, lead: (b.step + b.window) / 2,
		write: b.byPods(func(p podQuery) string {
			rate := p.Containers(series.Over("rate", b.window), cpuUsage, "")
			return "sum by (workload, container) (" + p.withWorkload("max by (pod, container) ("+rate+")") + ")"
		}),
		store: func(r *Record, answer ByName) {
			r.CPU = answer
			if answer == nil {
				r.Err = ErrNoUsage
			}
		},
	}, {
		what: "the busiest pod's CPU", by: "container", step: b.coarse, lead: b.coarse,
		write: b.byPods(func(p podQuery) string { return p.perContainer("max", coarseRate, cpuUsage) }),
		store: func(r *Record, answer ByName) { r.HottestCPU = answer },
	}, {
		what: "throttling", by: "container", step: b.coarse, lead: b.coarse,
		write: b.byPods(func(p podQuery) string {
			return fmt.Sprintf("%s / (%s > 0)",
				p.perContainer("sum", coarseRate, "container_cpu_cfs_throttled_periods_total"),
				p.perContainer("sum", coarseRate, "container_cpu_cfs_periods_total"))
		}),
		store: func(r *Record, answer ByName) { r.Throttled = answer },
	}, {
		what: workingSet, by: "container", step: b.coarse, lead: b.coarse / 2,
		isFor: func(e *entry) bool { return e.WantsMemory },
		write: b.byPods(func(p podQuery) string { return p.perContainer("avg", "%s", workingSet) }),
		store: func(r *Record, answer ByName) { r.Memory = answer },
	}, {
		what: "the peaks of memory", by: "container", step: b.coarse, lead: b.coarse,
		write: b.byPods(func(p podQuery) string {
			return p.perContainer("max", series.Over("max_over_time", b.coarse), workingSet)
		}),
		store: func(r *Record, answer ByName) { r.PeakMemory = answer },
	}}
}

// replicaQueries ask kube-state-metrics about each built-in kind, and count the pods of the workloads that are left.
func (b *batch) replicaQueries() (queries []query) {
	for _, kind := range []schema.GroupKind{
		workload.Deployment, workload.StatefulSet, workload.ReplicaSet, workload.ReplicationController,
	} {
		metric, label := ReplicasMetric(kind)
		queries = append(queries, query{
			what: metric, step: b.step, lead: b.step / 2,
			isFor: func(e *entry) bool { return e.Target.Kind == kind },
			write: b.byName("max by ("+label+") (%s)", metric, label, func(e *entry) string { return e.Target.Name }),
			store: func(r *Record, answer ByName) { r.Replicas = answer[""] },
		})
	}
	return append(queries, query{
		what: "the number of pods", required: true, step: b.step, lead: b.step,
		isFor: func(e *entry) bool { return e.record.Replicas == nil },
		write: b.byPods(func(p podQuery) string {
			return "count by (workload) (" + p.withWorkload(p.Running(b.lastSample)) + ")"
		}),
		store: func(r *Record, answer ByName) {
			r.Replicas = answer[""]
			r.Counted = true
		},
	})
}

// specQueries are for the rest of kube-state-metrics, and for Bellows's own metrics.
func (b *batch) specQueries() []query {
	const hpa, prefix = "horizontalpodautoscaler", "kube_horizontalpodautoscaler_"
	hpaName := func(e *entry) string { return e.HPA }
	hasHPA := func(e *entry) bool { return e.HPA != "" }
	ofHPA := func(metric string, store func(*Record, ByName)) query {
		return query{
			what: prefix + metric, isFor: hasHPA, by: "metric_name", step: b.coarse, lead: b.coarse / 2, store: store,
			write: b.byName("max by ("+hpa+", metric_name) (%s)", prefix+metric, hpa, hpaName),
		}
	}
	shareOfTime := series.Over("avg_over_time", b.coarse)
	return []query{
		ofHPA("spec_min_replicas", func(r *Record, answer ByName) { r.MinReplicas = answer[""] }),
		ofHPA("spec_max_replicas", func(r *Record, answer ByName) { r.MaxReplicas = answer[""] }),
		ofHPA("spec_target_metric", func(r *Record, answer ByName) { r.Targets = answer }),
		{
			what: prefix + "status_condition", isFor: hasHPA, step: b.coarse, lead: b.coarse,
			write: b.byName("max by ("+hpa+") ("+shareOfTime+")", prefix+"status_condition", hpa, hpaName,
				`condition="ScalingActive"`, `status="false"`),
			store: func(r *Record, answer ByName) { r.Failing = answer[""] },
		}, {
			what: "bellows_held", step: b.coarse, lead: b.coarse / 2,
			isFor: func(e *entry) bool { return e.Autoscaler != "" },
			write: b.byName("max by (name) (%s)", "bellows_held", "name", func(e *entry) string { return e.Autoscaler },
				`kind="Autoscaler"`, `reason=~"FailedGet.+Metric|Fallback"`),
			store: func(r *Record, answer ByName) {
				if answer != nil {
					r.Failing = answer[""]
				}
			},
		}, {
			what: "the pods' past requests", by: "container", step: 4 * b.coarse, lead: 2 * b.coarse,
			write: b.byPods(func(p podQuery) string {
				// The median is not moved by an evicted pod that lingers with an earlier request.
				requests := p.Containers("%s", podRequests, "", `resource="cpu"`)
				return "quantile by (workload, container) (0.5, " + p.withWorkload(requests) + ")"
			}),
			store: func(r *Record, answer ByName) { r.CPURequests = answer },
		}, {
			what: "the pods' start-up time", step: 16 * b.coarse, lead: b.coarse,
			write: b.byPods(func(p podQuery) string {
				startup := fmt.Sprintf("max by (pod) (%s) - max by (pod) (%s) >= 0",
					p.Pods("%s", "kube_pod_status_ready_time"), p.Pods("%s", podCreated))
				return "quantile by (workload) (0.5, " + p.withWorkload(startup) + ")"
			}),
			store: func(r *Record, answer ByName) { r.Startup = answer[""] },
		},
	}
}

// pods selects the pods whose names match the pattern of one of the workloads.
func (b *batch) pods(entries []*entry) series.Pods {
	patterns := make([]string, len(entries))
	for i, e := range entries {
		patterns[i] = PodPattern(e.Target)
	}
	pods := b.Server.Pods(entries[0].Target.Namespace, strings.Join(patterns, "|"))
	if b.keptLabels {
		return pods.WithKeptLabels()
	}
	return pods
}

// podQuery writes an expression about some workloads' pods.
type podQuery struct {
	series.Layout
	entries []*entry
	// owned, if set, is an expression for the pods that count.
	owned string
}

// withWorkload adds the label workload to series of pods. Each workload's pattern has a group that captures one
// character, and the label lists all groups, so the number of commas before its one character is the workload's index.
// That is far cheaper for Prometheus than joining each pod to its owner, and needs no kube-state-metrics.
func (p podQuery) withWorkload(expression string) string {
	if p.owned != "" {
		expression = fmt.Sprintf("(%s) and on (pod) %s", expression, p.owned)
	}
	var patterns, groups []string
	for i, e := range p.entries {
		pattern := PodPattern(e.Target)
		patterns = append(patterns, "("+pattern[:1]+")"+pattern[1:])
		groups = append(groups, fmt.Sprintf("${%d}", i+1))
	}
	return fmt.Sprintf(`label_replace(%s, "workload", %q, "pod", %q)`,
		expression, strings.Join(groups, ","), strings.Join(patterns, "|"))
}

func (p podQuery) perContainer(aggregation, format, metric string) string {
	return aggregation + " by (workload, container) (" + p.withWorkload(p.Containers(format, metric, "")) + ")"
}

// byPods is the writer for an expression that uses withWorkload.
func (b *batch) byPods(write func(podQuery) string) writer {
	return func(entries []*entry) (string, func(model.Metric) int) {
		var owned string
		if entries[0].byOwner {
			owned = b.ownPods(entries[0])
		}
		expression := b.pods(entries).Either(func(l series.Layout) string { return write(podQuery{l, entries, owned}) })
		return expression, func(labels model.Metric) int {
			return strings.IndexFunc(string(labels["workload"]), func(r rune) bool { return r != ',' })
		}
	}
}

// byName is the writer for a metric that has an object's name in a label. format has a %s for the selector.
func (b *batch) byName(format, metric, label string, nameOf func(*entry) string, matchers ...string) writer {
	return func(entries []*entry) (string, func(model.Metric) int) {
		var names []string
		for _, e := range entries {
			names = append(names, nameOf(e))
		}
		expression := b.Server.Objects(format, entries[0].Target.Namespace,
			series.Metric{Name: metric, Matchers: append([]string{series.OneOf(label, names)}, matchers...)})
		return expression, func(labels model.Metric) int {
			name := string(labels[model.LabelName(label)])
			return slices.IndexFunc(entries, func(e *entry) bool { return nameOf(e) == name })
		}
	}
}
