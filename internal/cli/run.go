package cli

import (
	"context"
	"io"
	stdlog "log"
	"os"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/controller"
	"github.com/bellows-autoscaler/bellows/internal/controller/election"
	"github.com/bellows-autoscaler/bellows/internal/kube"
)

type runCommand struct {
	cluster  clusterFlags
	daemon   daemonFlags
	sources  sourceFlags
	options  controller.Options
	election election.Options
	notices  []notice
}

func newRunCommand() *cobra.Command {
	r := &runCommand{}
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the controller",
		Long: `Run the controller until it is stopped. It scales Autoscaler objects.

With --hpa=shadow it evaluates every HorizontalPodAutoscaler beside the
stock controller, and reports where it would differ. It then changes nothing and
takes no Lease, unless --autoscalers is given too.

With --hpa=manage it also scales every HorizontalPodAutoscaler. Switch the stock
controller off first, by starting kube-controller-manager with
--controllers=*,-horizontal-pod-autoscaler-controller.`,
		Example: `  # Scale Autoscalers, beside the stock controller
  bellows run

  # See what Guarded would do with today's HPAs
  bellows run --hpa=shadow --hpa-strategy=Guarded

  # Replace the stock controller
  bellows run --hpa=manage

  # The same, as one of three replicas that share the work
  bellows run --hpa=manage --shards 3

  # The same from a laptop, for one namespace
  bellows run --hpa=manage -n shop --leader-elect=false --log-format=text`,
		Args: cobra.NoArgs,
		RunE: r.run,
	}
	flags := cmd.Flags()
	o := &r.options
	r.cluster.bindDaemon(cmd, "manage only this namespace (default: all)")
	r.daemon.bind(cmd)
	bindDefaults(flags, &o.Defaults)
	bindChoice(cmd, &o.HPA, "hpa", "", "what to do with HorizontalPodAutoscalers", controller.HPAOff,
		controller.HPAShadow, controller.HPAManage)
	bindChoice(cmd, &o.HPAStrategy, "hpa-strategy", "", "the strategy for HorizontalPodAutoscalers",
		v1alpha1.StrategyStock, v1alpha1.StrategyGuarded)
	flags.BoolVar(&o.Autoscalers, "autoscalers", false,
		"scale Autoscaler objects (default: with --hpa=off, and with --hpa=manage if RBAC permits it)")
	flags.DurationVar(&o.ShadowGrace, "shadow-grace", time.Minute,
		"how long a difference from the stock controller may last and still count as one of timing")
	flags.DurationVar(&o.StockQuietTime, "stock-quiet-time", 5*time.Minute,
		"how long to leave HPAs alone after the stock controller wrote to one")
	r.sources.bind(cmd, o)
	flags.IntVar(&o.ScaleConcurrency, "concurrent-horizontal-pod-autoscaler-syncs", 5,
		"scale requests in flight at once, not counting slow ones")
	flags.Float64Var(&o.RefreshQPS, "kube-api-qps", 20,
		"writes per second for events, and for status updates that can wait; it never delays scaling")
	flags.IntVar(&o.RefreshBurst, "kube-api-burst", 30, "the burst allowed above --kube-api-qps")

	bindActivationNamespaces(flags, &o.Activation.Namespaces)
	flags.DurationVar(&o.Activation.RoutingDelay, "routing-delay", 15*time.Second,
		"time allowed for a change of a Service's endpoints to reach every proxy")

	flags.BoolVar(&o.Elected, "leader-elect", true, "act only while holding a Lease, so that several replicas can run")
	flags.IntVar(&r.election.Shards, "shards", 1,
		"spread the namespaces over this many Leases, which the running replicas share evenly")
	bindLease(flags, &r.election.Namespace, &r.election.Name)
	flags.DurationVar(&r.election.LeaseDuration, "leader-elect-lease-duration", 15*time.Second,
		"how long a standby waits after the leader last renewed the Lease")
	flags.DurationVar(&r.election.RenewDeadline, "leader-elect-renew-deadline", 10*time.Second,
		"how long the leader goes on writing without renewing the Lease")
	flags.DurationVar(&r.election.RetryPeriod, "leader-elect-retry-period", 2*time.Second,
		"time between attempts to renew the Lease; a standby looks at it four times as often")
	return cmd
}

func (r *runCommand) validate() error {
	o := &r.options
	switch {
	case o.ShadowGrace < 0, o.Activation.RoutingDelay < 0:
		return usagef("--shadow-grace and --routing-delay must be 0s or more")
	case o.StockQuietTime <= 0:
		return usagef("--stock-quiet-time must be above zero")
	case o.ScaleConcurrency < 1:
		return usagef("--concurrent-horizontal-pod-autoscaler-syncs must be at least 1")
	case !(o.RefreshQPS > 0):
		return usagef("--kube-api-qps must be above zero")
	case o.RefreshBurst < 1:
		return usagef("--kube-api-burst must be at least 1")
	case r.election.Shards > 1 && !o.Elected:
		return usagef("--shards needs Leases: remove --leader-elect=false")
	case r.election.Shards > 1 && r.cluster.namespaceFlag() != "":
		return usagef("--shards divides namespaces, so it cannot divide one: remove --shards or --namespace")
	}
	if err := r.election.Validate(); err != nil {
		return usageError{err}
	}
	if err := validateDefaults(&o.Defaults); err != nil {
		return err
	}
	return r.sources.complete(o)
}

func (r *runCommand) run(cmd *cobra.Command, _ []string) error {
	if err := r.validate(); err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		// The heap is nearly all long-lived caches, so the default of letting it double would save little CPU.
		debug.SetGCPercent(70)
	}
	log := r.daemon.logger(cmd.ErrOrStderr())
	// net/http writes unsolicited responses to the standard logger, and what a scraped pod sends must not be logged.
	stdlog.SetOutput(io.Discard)
	config, ownNamespace, err := r.cluster.load()
	if err != nil {
		return err
	}
	r.options.Namespace = r.cluster.namespaceFlag()
	if r.election.Namespace == "" {
		r.election.Namespace = ownNamespace
	}
	r.options.Activation.LeaseNamespace = r.election.Namespace
	r.options.Activation.Pool = r.election.Name

	cluster, err := kube.Connect(cmd.Context(), kube.ReadOnly(config))
	if err != nil {
		return err
	}
	if err := r.checkAccess(cmd, cluster); err != nil {
		return err
	}
	if !r.options.Writes() {
		config = kube.ReadOnly(config)
	}

	registry := newRegistry()
	replica, err := controller.NewReplica(cluster, r.options, log, registry)
	if err != nil {
		return err
	}
	defer replica.Close()
	// The probes and the metrics outlast the signal to stop, since a replica works on while it hands its shards over.
	serving, stopServing := context.WithCancel(context.WithoutCancel(cmd.Context()))
	defer stopServing()
	p := &process{replica: replica, config: config, log: log, serve: func(ready func() error) error {
		if err := r.daemon.serve(serving, registry, replica.Healthy, ready); err != nil {
			return err
		}
		for _, n := range r.notices {
			log.Log(serving, n.level, n.text)
		}
		return nil
	}}
	switch {
	case !r.options.Elected:
		return p.runUnelected(cmd.Context())
	case r.election.Shards == 1:
		return p.runElected(cmd.Context(), r.election)
	default:
		return p.runSharded(cmd.Context(), r.election)
	}
}
