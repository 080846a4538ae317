package cost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/simulate/history"
	"github.com/bellows-autoscaler/bellows/internal/simulate/scenario"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	day = 24 * time.Hour
	// maxGaps is the share of a history that may be missing.
	maxGaps = 0.1
)

// inquiry is the audit of one workload.
type inquiry struct {
	*Audit
	*subject
	row *Workload

	// plan is that of today's autoscaler. A Deployment without one has the plan of an HPA that keeps its count.
	plan *policy.Plan
	// cpu and memory are the plan's first metrics of those resources, or nil.
	cpu, memory *decide.Metric

	// record is the part of the history that is being judged.
	record *history.Record
	// load is the CPU that the autoscaler measures, in cores. It and replicas have no gaps.
	load, replicas history.Series
	// blockers are the rules of the risks that rule out a cut.
	blockers []string
}

// run fills in the row. It goes as far as the history allows, and each step that cannot go on says why.
func (q *inquiry) run(ctx context.Context, whole *history.Record) error {
	if q.isAtZero && errors.Is(whole.Err, history.ErrNoUsage) {
		q.decline(TooShort, "it is scaled to zero, and ran no pod in that time")
		return nil
	}
	if whole.Err != nil {
		return whole.Err
	}
	q.row.Notes = whole.Notes
	q.readPlan()
	if whole = trim(whole); whole == nil {
		return errors.New("its pods have too few samples in Prometheus: check --since")
	}
	steps := len(whole.Replicas)
	if early := q.Fleet.Until.Sub(whole.Start.Add(time.Duration(steps) * whole.Step)); early >= time.Hour {
		q.note("Prometheus has nothing of it for the last %s", text.Span(early))
	}
	from, change := q.lastChange(whole)
	span := time.Duration(steps-from) * whole.Step
	if span >= time.Hour {
		q.use(whole.Slice(from, steps))
		q.findRisks()
	}
	// A history that Prometheus has in full still lacks a few steps at its ends.
	if span < max(q.MinHistory-q.MinHistory/50, time.Hour) {
		q.use(whole)
		q.account(nil)
		q.declineAsShort(span, change)
		return nil
	}
	q.account(nil)
	if change != "" {
		q.note("only the last %s are judged, since %s changed before that", text.Span(span), change)
	}
	if q.record.Counted {
		q.note("kube-state-metrics has no record of the replicas, so the pods in cAdvisor's series are counted")
	}
	waste := q.findWaste()
	if gaps := q.gaps(); gaps > maxGaps {
		q.decline(TooShort, "Prometheus lacks %s of its history", percent(gaps))
		return nil
	}
	if obstacle := q.obstacle(); obstacle != "" {
		q.decline(NotModelled, "%s", obstacle)
		return nil
	}
	return q.recommend(ctx, waste)
}

func (q *inquiry) readPlan() {
	q.plan = q.Planner.Plan(&q.today().Autoscaler)
	q.cpu = metricOf(q.plan, decide.CPU)
	q.memory = metricOf(q.plan, decide.Memory)
}

func (q *inquiry) use(record *history.Record) {
	q.record = record
	q.replicas = record.Replicas.Filled()
	q.load = q.measured(record.CPU, q.cpuMetric()).Filled()
	if q.load == nil {
		q.load = make(history.Series, len(q.replicas))
	}
	for i, pods := range q.replicas {
		if pods == 0 {
			q.load[i] = 0
		}
	}
}

// cpuMetric returns the autoscaler's CPU metric, or else one that measures whole pods.
func (q *inquiry) cpuMetric() *decide.Metric {
	return cmp.Or(q.cpu, &decide.Metric{Source: decide.Resource, Name: decide.CPU})
}

// measured adds up the containers that a metric covers.
func (q *inquiry) measured(containers history.ByName, metric *decide.Metric) history.Series {
	return containers.Sum(func(name string) bool {
		isInit := func(c decide.Container) bool { return c.Name == name && c.Role == decide.Init }
		if metric.Container != "" {
			return name == metric.Container
		}
		return !slices.ContainsFunc(q.resources.Containers, isInit)
	})
}

// gaps returns the share of the time in which pods ran, but their number or their usage is unknown.
func (q *inquiry) gaps() float64 {
	usage := q.measured(q.record.CPU, q.cpuMetric())
	return q.shareOfTime(func(i int) bool {
		return q.replicas[i] > 0 && (usage == nil || math.IsNaN(usage[i]) || math.IsNaN(q.record.Replicas[i]))
	})
}

// obstacle says why the model cannot replay the autoscaler, or is empty.
func (q *inquiry) obstacle() string {
	for i := range q.plan.Metrics {
		metric := &q.plan.Metrics[i]
		name := narrate.MetricName(metric)
		switch {
		case metric.Invalid != "":
			return fmt.Sprintf("its metric %s is invalid: %s", name, metric.Invalid)
		case metric != q.cpu && metric != q.memory:
			return fmt.Sprintf("it scales on %s, and only one CPU and one memory metric can be replayed: "+
				"try `bellows tune --metric`", name)
		case q.lacksRequest(metric):
			return fmt.Sprintf("its %s metric needs a request in each container", name)
		case metric == q.memory && q.measured(q.record.Memory, metric) == nil:
			return "it scales on memory, and Prometheus has no container_memory_working_set_bytes for it"
		}
	}
	switch {
	case q.unclear != "":
		return q.unclear
	case len(q.plan.Problems) > 0:
		return q.plan.Problems[0].Error()
	case q.plan.Strategy == decide.Adaptive:
		return "the Adaptive strategy chooses its own headroom"
	case q.capacity(q.resources) == 0:
		return "its pods have no CPU request, so what one of them can carry is unknown"
	case slices.Max(q.load[:max(q.split()/int(q.record.Step.Seconds()), 1)]) == 0:
		return "its pods used no CPU in the earlier part of the history"
	}
	return ""
}

func (q *inquiry) lacksRequest(metric *decide.Metric) bool {
	request, failure := q.resources.Request(metric)
	return metric.TargetType == decide.Utilization && (failure != nil || request == 0)
}

// startupTime prefers the history, which has more pods, to the live ones.
func (q *inquiry) startupTime() time.Duration {
	if recorded := q.record.Startup.Quantile(0.5); recorded >= 0 {
		return time.Duration(min(max(recorded, 1), 3600)) * time.Second
	}
	return cmp.Or(q.startup, scenario.DefaultStartup)
}

func (q *inquiry) declineAsShort(span time.Duration, change string) {
	needed := fmt.Sprintf("a recommendation needs %s (--min-history)", text.Span(q.MinHistory))
	switch {
	case change == "":
		q.decline(TooShort, "there is %s of history, and %s", text.Span(span), needed)
	case span == 0:
		q.decline(TooShort, "%s is no longer what Prometheus last recorded, and %s", change, needed)
	default:
		q.decline(TooShort, "%s changed %s before the history ends, and %s", change, text.Span(span), needed)
	}
}

func (q *inquiry) decline(verdict Verdict, format string, args ...any) {
	q.row.Verdict = verdict
	q.row.Reason = fmt.Sprintf(format, args...)
}

func (q *inquiry) note(format string, args ...any) {
	q.row.Notes = append(q.row.Notes, fmt.Sprintf(format, args...))
}

func (q *inquiry) report(category Category, rule Rule, message, fix string) {
	q.row.Findings = append(q.row.Findings, Finding{rule, category, message, fix})
}

func (q *inquiry) span() time.Duration { return time.Duration(len(q.replicas)) * q.record.Step }

// steps returns how many steps it takes to cover a duration.
func (q *inquiry) steps(d time.Duration) int { return int((d + q.record.Step - 1) / q.record.Step) }

// shareOfTime returns the share of the steps at which a condition holds.
func (q *inquiry) shareOfTime(holds func(step int) bool) float64 {
	count := 0
	for i := range q.replicas {
		if holds(i) {
			count++
		}
	}
	return float64(count) / float64(len(q.replicas))
}

// timeOf words a share of the history, as in "7h (2% of the time)".
func (q *inquiry) timeOf(share float64) string {
	return fmt.Sprintf("%s (%s of the time)", text.Span(time.Duration(share*float64(q.span()))), percent(share))
}

// percent rounds to a whole number, since a history supports no more precision.
func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
