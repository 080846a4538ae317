package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"time"

	audit "github.com/bellows-autoscaler/bellows/internal/audit/cost"
	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/planted"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
	"github.com/bellows-autoscaler/bellows/test/servers"
)

const (
	auditedPerNamespace = 20
	auditHistory        = 14 * 24 * time.Hour
)

// auditedFleet is one row of the benchmark.
type auditedFleet struct {
	namespaces int
	interval   time.Duration
}

func (f auditedFleet) size() int { return f.namespaces * auditedPerNamespace }

func benchAudit(ctx context.Context) error {
	fmt.Println("| Workloads | Scrapes | Mean pods | Recommendations | Time | CPU of `bellows` | " +
		"CPU of Prometheus | Peak memory |\n|---|---|---|---|---|---|---|---|")
	for _, f := range []auditedFleet{{25, time.Minute}, {5, 15 * time.Second}} {
		if err := f.measure(ctx); err != nil {
			return err
		}
	}
	return nil
}

// workload returns one of a fleet in which most targets are guessed, so that most workloads need a search.
func (f auditedFleet) workload(i int) *planted.Workload {
	random := rand.New(rand.NewPCG(uint64(i), 0))
	peak := 1.5 + 3*random.Float64()
	w := planted.New(fmt.Sprint("team-", i%f.namespaces), fmt.Sprint("service-", i), planted.Daily(peak/4, peak))
	switch i / f.namespaces % 10 {
	case 0, 1, 2:
		return w.Scaled(2, 30, 70)
	case 3:
		return w.Scaled(8, 30, 70)
	case 4:
		return w.Scaled(2, 10, 70).WithMemoryTarget(40)
	case 5:
		return w.Fixed(int32(peak/0.6) + 1)
	}
	return w.Scaled(2, 30, 30+random.Int32N(21))
}

func (f auditedFleet) plant(ctx context.Context, c *sandbox.Cluster, end time.Time) (*sandbox.Prometheus, error) {
	for i := range f.namespaces {
		if err := createNamespace(ctx, c, fmt.Sprint("team-", i)); err != nil {
			return nil, err
		}
	}
	var past servers.Backfill
	err := harness.Each(f.size(), func(i int) error {
		w := f.workload(i)
		w.Run(end.Add(-auditHistory), end, &planted.Scraper{Into: &past, Interval: f.interval})
		return w.Create(ctx, c.Client)
	})
	if err != nil {
		return nil, err
	}
	return past.StartPrometheus(ctx, c.Supervisor)
}

func (f auditedFleet) measure(ctx context.Context) error {
	c, err := sandbox.Start(ctx, sandbox.Options{})
	if err != nil {
		return err
	}
	defer c.Stop()
	end := time.Now().Truncate(time.Hour)
	prometheus, err := f.plant(ctx, c, end)
	if err != nil {
		return err
	}
	cmd, err := harness.Command(ctx, c, c.Config,
		"audit", "-A", "--prometheus", prometheus.URL, "--until", end.Format(time.RFC3339), "-o", "json")
	if err != nil {
		return err
	}
	var out bytes.Buffer
	cmd.Stdout = &out
	before := prometheus.CPU()
	started := time.Now()
	process, err := c.RunCommand("audit", cmd)
	if err != nil {
		return err
	}
	for running := true; running; process.PeakMemory() {
		select {
		case <-process.Done():
			running = false
		case <-time.After(100 * time.Millisecond):
		}
	}
	took := time.Since(started)
	// Findings make it exit with 1; a whole result shows that it finished.
	var result audit.Result
	if err := json.Unmarshal(out.Bytes(), &result); err != nil {
		return fmt.Errorf("%w: %s", err, process.Log())
	}
	if total := result.Total; total.Workloads != f.size() || total.Failed > 0 {
		return fmt.Errorf("not every workload was audited: %+v", total)
	}
	fmt.Printf("| %d | %.0f s | %.0f | %d | %.0f s | %.0f s | %.0f s | %d MiB |\n", f.size(), f.interval.Seconds(),
		result.Total.PodHours/auditHistory.Hours(), result.Total.Recommendations, took.Seconds(),
		process.CPU().Seconds(), (prometheus.CPU() - before).Seconds(), process.PeakMemory()>>20)
	return nil
}
