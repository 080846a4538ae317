package cost

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/guard"
	"github.com/bellows-autoscaler/bellows/internal/simulate/history"
	"github.com/bellows-autoscaler/bellows/internal/simulate/tune"
	"github.com/bellows-autoscaler/bellows/internal/snapshot"
)

// batchSize is the most workloads in one query. It bounds the query's samples, and the histories in memory.
const batchSize = 20

// ByNamespace is the value of Audit.GroupBy that is no label.
const ByNamespace = "namespace"

// Audit says what to audit, and how.
type Audit struct {
	Snapshot *snapshot.Snapshot
	Fleet    history.Fleet
	Planner  policy.Planner
	// Search has the limits that every recommendation keeps.
	Search  tune.Options
	Prices  Prices
	GroupBy string
	// MinHistory is the least history under today's settings from which anything is recommended.
	MinHistory time.Duration
	// Concurrency is the most queries in flight.
	Concurrency int
	// Progress, if set, is called at the start and after each workload, never concurrently.
	Progress func(done, total int)
}

// Run audits each workload of the snapshot that has an autoscaler, and each Deployment that has none. What goes
// wrong with one of them is in its row.
func (a *Audit) Run(ctx context.Context) (*Result, error) {
	r := &Result{
		From: a.Fleet.From.UTC(), Until: a.Fleet.Until.UTC(), Prices: a.Prices, GroupBy: a.GroupBy,
		Workloads: []*Workload{}, Notes: a.notesOnAccess(),
	}
	subjects := subjectsOf(a.Snapshot, a.GroupBy)
	if len(subjects) > 0 {
		if err := a.Fleet.Check(ctx, subjects[0].target.Namespace); err != nil {
			return nil, fmt.Errorf("--prometheus: %w", err)
		}
	}
	if len(subjects) > 0 && !slices.ContainsFunc(subjects, func(s *subject) bool { return s.group != "" }) {
		r.Notes = append(r.Notes, fmt.Sprintf("no workload has the label %s: check --group-by", a.GroupBy))
	}
	var mu sync.Mutex
	record := func(rows ...*Workload) {
		mu.Lock()
		defer mu.Unlock()
		r.Workloads = append(r.Workloads, rows...)
		if a.Progress != nil && len(subjects) > 0 {
			a.Progress(len(r.Workloads), len(subjects))
		}
	}
	record()
	var readable []*subject
	for _, s := range subjects {
		if s.err == nil {
			readable = append(readable, s)
		} else {
			record(a.judge(ctx, s, &history.Record{Err: s.err}))
		}
	}
	if err := a.judgeAll(ctx, readable, record); err != nil {
		return nil, err
	}
	r.Notes = append(r.Notes, a.Fleet.Server.Notes()...)
	r.Rank()
	return r, ctx.Err()
}

// judgeAll reads some histories while it judges others. A reader waits for a free judge, so few are held at once.
func (a *Audit) judgeAll(ctx context.Context, subjects []*subject, record func(...*Workload)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var judges errgroup.Group
	judges.SetLimit(runtime.GOMAXPROCS(0))
	readers, readCtx := errgroup.WithContext(ctx)
	readers.SetLimit(a.Concurrency)
	for _, batch := range batchesOf(subjects) {
		readers.Go(func() error {
			members := make([]history.Member, len(batch))
			for i, s := range batch {
				members[i] = s.member()
			}
			records, err := a.Fleet.Read(readCtx, members)
			if err != nil {
				return err
			}
			for i, s := range batch {
				judges.Go(func() error {
					record(a.judge(ctx, s, records[i]))
					records[i] = nil
					return nil
				})
			}
			return nil
		})
	}
	err := readers.Wait()
	if err != nil {
		cancel()
	}
	_ = judges.Wait()
	return err
}

// batchesOf takes subjects that are sorted by namespace.
func batchesOf(subjects []*subject) (batches [][]*subject) {
	for _, s := range subjects {
		last := len(batches) - 1
		if last < 0 || len(batches[last]) == batchSize || batches[last][0].target.Namespace != s.target.Namespace {
			batches = append(batches, nil)
			last++
		}
		batches[last] = append(batches[last], s)
	}
	return batches
}

// judge returns a workload's row. An error or a panic gives it the verdict Failed.
func (a *Audit) judge(ctx context.Context, s *subject, record *history.Record) *Workload {
	q := &inquiry{Audit: a, subject: s, row: s.newRow()}
	if err := guard.Do("audit", func() error { return q.run(ctx, record) }); err != nil {
		q.decline(Failed, "%v", err)
	}
	return q.row
}

func (a *Audit) notesOnAccess() []string {
	notes := []string{}
	for resource, consequence := range map[snapshot.Resource]string{
		snapshot.Deployments:   "none of them is audited",
		snapshot.StatefulSets:  "none of them is audited",
		snapshot.Pods:          "the requests of injected sidecars are unknown",
		snapshot.Budgets:       "check each new minReplicas against yours",
		snapshot.Autoscalers:   "a Deployment that has one looks unscaled",
		snapshot.ScaledObjects: "a Deployment whose ScaledObject is paused looks unscaled",
		snapshot.VPAs:          "change no request that one of them sets",
	} {
		if !a.Snapshot.CanRead(resource) {
			notes = append(notes, fmt.Sprintf("there is no permission to list %s, so %s", resource, consequence))
		}
	}
	slices.Sort(notes)
	return notes
}
