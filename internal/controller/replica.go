package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bellows-autoscaler/bellows/internal/controller/publish"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

// Replica holds what the shards of one process share: the connections to metric sources, the limits and the
// Prometheus metrics. Each shard has a Controller with watches of its own, so that one can come or go without
// disturbing the others.
type Replica struct {
	options Options
	log     *slog.Logger
	// wholeCluster sees every namespace, and is only for reading.
	wholeCluster *kube.Cluster
	sources      *source.Readers
	scaleLimiter *limiter.Limiter
	admission    admission
	budget       publish.Budget
	stock        *stockDetector
	telemetry    *telemetry

	controllersMu sync.RWMutex
	// controllers is replaced, never changed.
	controllers []*Controller
}

// NewReplica opens the metric sources and registers the Prometheus metrics. The caller must Close the result.
func NewReplica(
	cluster *kube.Cluster, options Options, log *slog.Logger, registry prometheus.Registerer,
) (*Replica, error) {
	r := &Replica{
		options:      options,
		log:          log,
		wholeCluster: cluster,
		scaleLimiter: limiter.New(options.ScaleConcurrency),
		budget:       publish.NewBudget(options.RefreshQPS, options.RefreshBurst),
		stock:        newStockDetector(options.StockQuietTime, log),
		telemetry:    newTelemetry(registry),
	}
	registry.MustRegister(collector{r})
	var err error
	r.sources, err = options.Drivers.Open(source.Env{
		Cluster:   cluster,
		Timeout:   options.MetricsTimeout,
		Memory:    options.MetricsMemory,
		CountPods: r.countPods,
		PodRules:  options.PodRules,
		Observe:   r.telemetry.sourceAnswered,
	})
	return r, err
}

// Close closes the metric sources.
func (r *Replica) Close() { r.sources.Close() }

func (r *Replica) add(c *Controller) {
	r.controllersMu.Lock()
	defer r.controllersMu.Unlock()
	r.controllers = append(slices.Clip(r.controllers), c)
}

func (r *Replica) remove(c *Controller) {
	r.controllersMu.Lock()
	defer r.controllersMu.Unlock()
	r.controllers = slices.DeleteFunc(slices.Clone(r.controllers), func(other *Controller) bool { return other == c })
}

func (r *Replica) allControllers() []*Controller {
	r.controllersMu.RLock()
	defer r.controllersMu.RUnlock()
	return r.controllers
}

// leaderships returns one for each shard that this replica leads.
func (r *Replica) leaderships() (all []*leadership) {
	for _, c := range r.allControllers() {
		if l := c.leading(); l != nil {
			all = append(all, l)
		}
	}
	return all
}

// countPods implements source.Env's CountPods. With shards it reports the largest possible count for the whole cluster,
// so that no source asks about all of it: each replica would get, and have to read, the metrics of the others.
func (r *Replica) countPods(namespace string) (pods int) {
	for _, c := range r.allControllers() {
		if namespace == "" && c.shard.Count > 1 {
			return math.MaxInt
		}
		pods += c.workloads.Pods.Count(namespace)
	}
	return pods
}

// pingTimeout is shorter than the timeout of the chart's readiness probe.
const pingTimeout = 4 * time.Second

// Ready returns nil when the caches are full and following the API server, so
// that this replica could lead.
func (r *Replica) Ready() error {
	// A watch on a server that hangs looks like one on a quiet cluster.
	ctx, cancel := context.WithTimeout(context.Background(), pingTimeout)
	defer cancel()
	if err := r.wholeCluster.Ping(ctx); err != nil {
		return fmt.Errorf("the API server does not answer: %w", err)
	}
	problems := []error{r.sources.Health()}
	for _, c := range r.allControllers() {
		for _, informer := range c.informers {
			problems = append(problems, informer.Health())
		}
	}
	return errors.Join(problems...)
}

// stuckAfter is far longer than all the deadlines of one evaluation together, apart
// from that of its metrics, which the administrator sets.
const stuckAfter = 5 * time.Minute

// Healthy returns an error when evaluations are stuck, which a restart would
// mend. An outage of the API server or of a metric does not count.
func (r *Replica) Healthy() error {
	for _, l := range r.leaderships() {
		for _, w := range l.allWorkers() {
			if overdue := w.schedule.overdue(); overdue > stuckAfter+r.options.MetricsTimeout {
				return fmt.Errorf("the evaluation of %s is %s overdue", w.key, overdue.Round(time.Second))
			}
		}
	}
	return nil
}
