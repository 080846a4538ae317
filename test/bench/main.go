// Bench measures Bellows beside the stock controller on a real control plane,
// and prints Markdown tables. Arguments name the benchmarks to run.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

type benchmark struct {
	name string
	run  func(context.Context) error
}

var benchmarks = []benchmark{
	{"fleet", benchFleet},
	{"layouts", benchLayouts},
	{"shards", benchShards},
	{"failover", benchFailover},
	{"pods", benchPods},
	{"doctor", benchDoctor},
	{"audit", benchAudit},
	{"simulate", benchSimulate},
	{"logs", benchLogs},
	{"truth", benchTruth},
	{"reaction", benchReaction},
	{"noise", benchNoise},
	{"scrape", benchScrape},
	{"queues", benchQueues},
	{"tenants", benchTenants},
	{"adaptive", benchAdaptive},
	{"latency", benchLatency},
	{"servicetime", benchServiceTime},
	{"restart", benchRestart},
	{"wait", benchWait},
	{"broker", benchBroker},
	{"zero", benchZero},
	{"adapter", benchAdapter},
	{floodName, benchFlood},
}

func main() {
	// The sandbox's watches would complain as each control plane goes away.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, wanted []string) error {
	if sandbox.IsRerun() {
		if len(wanted) > 0 && wanted[0] == floodName {
			return measureFloods(ctx, wanted[1:])
		}
		return measureZero(ctx)
	}
	var names []string
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			return fmt.Errorf("no benchmark %q: choose among %v", name, names)
		}
	}
	fmt.Printf("%s/%s, %d cores, %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version())
	for _, b := range benchmarks {
		if len(wanted) > 0 && !slices.Contains(wanted, b.name) {
			continue
		}
		fmt.Printf("\n## %s\n\n", b.name)
		if err := b.run(ctx); err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
	}
	return nil
}

// rerunInNetwork starts this program again in a network namespace, where run takes its first branch.
func rerunInNetwork(ctx context.Context, args ...string) error {
	code, err := sandbox.RerunInNetwork(ctx, args...)
	if code != 0 {
		return fmt.Errorf("the run in a network namespace exited with status %d", code)
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func medianTime(runs int, do func() error) (time.Duration, error) {
	times := make([]time.Duration, runs)
	for i := range times {
		started := time.Now()
		if err := do(); err != nil {
			return 0, err
		}
		times[i] = time.Since(started)
	}
	slices.Sort(times)
	return times[runs/2], nil
}
