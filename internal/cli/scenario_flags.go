package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/manifest"
	"github.com/bellows-autoscaler/bellows/internal/simulate/scenario"
	"github.com/bellows-autoscaler/bellows/internal/simulate/trace"
)

var strategies = []v1alpha1.Strategy{v1alpha1.StrategyStock, v1alpha1.StrategyGuarded, v1alpha1.StrategyAdaptive}

// scenarioFlags are the inputs that simulate and tune share. They fill in a scenario.Request.
type scenarioFlags struct {
	request scenario.Request
	inspect inspectFlags
	files   fileFlags
	load    loadFlags
	price   float64
}

func (f *scenarioFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	r := &f.request
	m := &r.Model
	upToADay := durationUpTo(24 * time.Hour)
	upToAnHour := optional(durationUpTo(time.Hour))
	flags.SortFlags = false
	f.files.bind(cmd)
	bindParsed(flags, &r.Strategies, "strategy", "names", "",
		"run under these strategies, such as Stock,Guarded (default: the manifest's)", parseStrategies)
	bindParsed(flags, &m.PodCapacity, "pod-capacity", "load", "", "the load that fills one pod", parsePositive)
	bindParsed(flags, &r.PeakPods, "peak-pods", "number", "",
		"derive a pod's capacity: the peak load fills this many pods", parsePositive)
	bindParsed(flags, &m.Startup, "startup", "duration", scenario.DefaultStartup.String(),
		"time from a pod's creation until it serves", upToADay)
	bindParsed(flags, &f.price, "price", "number", "", "the price of a pod-hour", parsePositive)
	f.load.bind(cmd)

	bindParsed(flags, &m.CPUAtCapacity, "cpu-ceiling", "cpu", "",
		"for CPU history, the CPU that fills one pod (default: its limit, or else its request)", parseMillicores)
	bindParsed(flags, &r.CPURequest, "cpu-request", "cpu", "",
		"a pod's CPU request (default: the workload's)", parseMillicores)
	bindParsed(flags, &r.CPULimit, "cpu-limit", "cpu", "",
		"a pod's CPU limit (default: the workload's)", parseMillicores)
	bindParsed(flags, &m.StartupCPU, "startup-cpu", "percent", "",
		"CPU that a new pod uses while warming up, as a share of its request", percentageBetween(0, 100))
	bindParsed(flags, &m.StartupCPUFor, "startup-cpu-for", "duration", "",
		"how long after its creation a pod uses --startup-cpu (default: --startup)", upToADay)
	flags.BoolVar(&m.Queue, "queue", false,
		"let load wait instead of going unserved; metrics other than CPU then read the backlog")
	bindParsed(flags, &m.MaxWait, "max-wait", "duration", "",
		"with --queue, the wait after which load counts as unserved", durationUpTo(trace.MaxSpan))
	bindQueueFlags(flags, m)
	bindServiceFlags(flags, &m.Service)
	bindParsed(flags, &m.Window, "metric-window", "duration", "",
		"time over which every metric is averaged (default: its source's)", upToAnHour)
	bindParsed(flags, &m.Delay, "metric-delay", "duration", "",
		"age of every new sample (default: its source's)", upToAnHour)
	bindParsed(flags, &m.Period, "metric-period", "duration", "",
		"time between two samples (default: the source's)", upToAnHour)
	bindParsed(flags, &m.InitialReplicas, "initial-replicas", "number", "",
		"pods at the start (default: the autoscaler's recommendation for the first load)", optional(parseReplicas))
	f.inspect.bind(cmd)
	flags.Lookup(syncPeriodFlag).Hidden = false
	cmd.MarkFlagsMutuallyExclusive("pod-capacity", "peak-pods", "cpu-ceiling")
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.ValidArgsFunction = f.inspect.completeNames
}

func parseStrategies(list string) ([]v1alpha1.Strategy, error) {
	var chosen []v1alpha1.Strategy
	for name := range strings.SplitSeq(list, ",") {
		var strategy v1alpha1.Strategy
		flag := choice[v1alpha1.Strategy]{&strategy, strategies}
		if err := flag.Set(strings.TrimSpace(name)); err != nil {
			return nil, err
		}
		if !slices.Contains(chosen, strategy) {
			chosen = append(chosen, strategy)
		}
	}
	return chosen, nil
}

// build opens what the flags name, and returns the scenario.
func (f *scenarioFlags) build(cmd *cobra.Command, args []string) (*scenario.Scenario, error) {
	if err := f.validate(cmd); err != nil {
		return nil, err
	}
	if err := f.readAutoscalers(cmd, args); err != nil {
		return nil, err
	}
	load, closeLoad, err := f.load.open(cmd)
	if err != nil {
		return nil, err
	}
	defer func() { _ = closeLoad() }()

	r := &f.request
	r.Load = load
	r.Planner = f.inspect.planner()
	r.Namespace = f.inspect.namespaceFlag()
	r.HPAStrategy = f.inspect.hpaStrategy
	r.StartupGiven = cmd.Flags().Changed("startup")
	s, err := scenario.Build(cmd.Context(), *r)
	if _, badInput := errors.AsType[*scenario.InputError](err); badInput {
		return nil, usageError{err}
	}
	return s, err
}

func (f *scenarioFlags) validate(cmd *cobra.Command) error {
	if err := validateDefaults(&f.inspect.defaults); err != nil {
		return err
	}
	r := &f.request
	switch {
	case r.Model.Trouble.During.For > 0 && r.Model.Trouble.Bottleneck == 0:
		return usagef("--bottleneck-during needs --bottleneck")
	case r.CPULimit > 0 && r.CPURequest > r.CPULimit:
		return usagef("--cpu-request must not be above --cpu-limit")
	case r.Model.StartupCPUFor > 0 && r.Model.StartupCPU == 0:
		return usagef("--startup-cpu-for needs --startup-cpu")
	case f.load.isHistory() && (r.Model.PodCapacity > 0 || r.PeakPods > 0):
		return usagef("for CPU history, a pod's capacity is its limit or --cpu-ceiling; " +
			"to replay requests instead, pass --query")
	case !f.load.isHistory() && r.Model.CPUAtCapacity > 0:
		return usagef("--cpu-ceiling is for CPU history, which --prometheus reads; " +
			"for other load, pass --pod-capacity or --peak-pods")
	case slices.Contains(f.files.paths, manifest.Stdin) && f.load.source == manifest.Stdin:
		return usagef("only one of -f and --load can read standard input")
	}
	return f.load.validate(cmd)
}

// readAutoscalers gives the request the files of -f, or else the live autoscaler that the argument names.
func (f *scenarioFlags) readAutoscalers(cmd *cobra.Command, args []string) error {
	if len(args) > 0 && looksLikeFile(args[0]) {
		return usagef("%s is a file: give a manifest with -f, and load with --load", args[0])
	}
	name, err := optionalName(args)
	if err != nil {
		return err
	}
	switch {
	case len(f.files.paths) > 0:
		f.request.Name = name.Name
		f.request.Files, err = f.files.load(cmd, nil)
	case name.Name != "":
		err = f.readCluster(cmd.Context(), name)
	}
	return err
}

// looksLikeFile catches a common mistake. It asks for a dot, since a program may have the same name as its autoscaler.
func looksLikeFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && !info.IsDir() && strings.Contains(name, ".")
}

func (f *scenarioFlags) readCluster(ctx context.Context, name client.Name) error {
	cluster, namespace, err := f.inspect.connect(ctx)
	if err != nil {
		return err
	}
	snap, selected, err := f.inspect.takeSnapshot(ctx, cluster, namespace, name)
	if err != nil {
		return err
	}
	f.request.Snapshot = snap
	f.request.Live = selected[0]
	return nil
}

// isInput reports whether a path is one of the files that build read.
func (f *scenarioFlags) isInput(path string) bool {
	return sameFile(path, f.load.source) || sameFile(path, f.load.httpConfig) ||
		slices.ContainsFunc(f.request.Files, func(file *manifest.File) bool { return sameFile(path, file.Name()) })
}
