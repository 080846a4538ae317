package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/controller"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
	"github.com/bellows-autoscaler/bellows/internal/quantity"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/connection"
	"github.com/bellows-autoscaler/bellows/internal/source/driver"
)

// sourceFlags are the flags that all metric sources share. Each driver adds its own.
type sourceFlags struct {
	memory      string
	connections string
}

func (f *sourceFlags) bind(cmd *cobra.Command, o *controller.Options) {
	flags := cmd.Flags()
	flags.DurationVar(&o.MetricsTimeout, "metrics-timeout", 10*time.Second,
		"deadline of one request to a metrics API, a kubelet, a Prometheus server, a queue or a database")
	flags.StringVar(&f.memory, "metrics-memory", fmt.Sprintf("%dMi", limiter.DefaultMemory>>20),
		"the most memory for reading metrics and keeping their history, as a `quantity`; "+
			"a namespace gets up to a third")
	flags.StringVar(&f.connections, "connections", "",
		"`file` that names queues and databases, and the namespaces that may read each")
	flags.BoolVar(&o.PodRules.AllowHostNetwork, "scrape-host-network", false,
		"also connect to pods on the host's network, which lets their owners reach any port of their nodes")
	flags.BoolVar(&o.PodRules.AllowLoopback, "scrape-loopback", false,
		"also connect to pods with a loopback address, as in a local sandbox")

	o.Drivers = driver.Table()
	o.Drivers.AddFlags(source.Flags{
		FlagSet: flags,
		ChoiceVar: func(value *string, name, usage string, allowed ...string) {
			bindChoice(cmd, value, name, "", usage, allowed...)
		},
		MutuallyExclusive: cmd.MarkFlagsMutuallyExclusive,
	})
}

// complete validates the flags, and has the drivers load the files that theirs name.
func (f *sourceFlags) complete(o *controller.Options) error {
	milliBytes, err := quantity.Parse(f.memory)
	o.MetricsMemory = milliBytes / 1000
	switch {
	case err != nil, o.MetricsMemory < limiter.MinMemory:
		return usagef("--metrics-memory must be a quantity of at least %dMi, such as 512Mi", limiter.MinMemory>>20)
	case o.MetricsTimeout <= 0:
		return usagef("--metrics-timeout must be above zero")
	}
	if err := o.Drivers.Complete(); err != nil {
		return usageError{err}
	}
	return loadConnections(f.connections, o.Drivers)
}

// loadConnections gives the drivers the file that --connections names, if any.
func loadConnections(path string, drivers source.Table) error {
	if path == "" {
		return nil
	}
	if err := connection.Load(path, drivers); err != nil {
		return usagef("--connections: %w", err)
	}
	return nil
}
