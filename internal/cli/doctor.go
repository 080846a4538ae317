package cli

import "github.com/spf13/cobra"

type doctorCommand struct {
	inspect  inspectFlags
	findings findingFlags

	prometheusURL, prometheusConfig string
}

func newDoctorCommand() *cobra.Command {
	d := &doctorCommand{}
	cmd := &cobra.Command{
		Use:   "doctor [NAME]",
		Short: "Find what is wrong with a cluster's autoscalers",
		Long: `Check one HPA, Autoscaler or ScaledObject, those of a namespace, or all, against
their live workloads and metrics. It only reads, and needs nothing installed. It
skips and lists what you have no permission to read. docs/reference/rules.md has the rules.

Many findings are shown as a table of rules with examples. --rule shows them all.`,
		Example: `  bellows doctor web
  bellows doctor scaledobject/jobs
  bellows doctor -A --severity warning
  bellows doctor -A --rule missing-request -l team=shop -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: d.inspect.completeNames,
		RunE:              d.run,
	}
	d.inspect.bind(cmd)
	d.inspect.bindConnections(cmd)
	d.inspect.bindAllNamespaces(cmd.Flags())
	d.findings.bind(cmd)
	cmd.Flags().StringVar(&d.prometheusURL, "prometheus", "",
		"try an adapter's rules on this `URL` (default: its own Prometheus, through the API server)")
	bindPrometheusConfig(cmd, &d.prometheusConfig)
	return cmd
}

func (d *doctorCommand) run(cmd *cobra.Command, args []string) error {
	if len(args) == 1 && d.inspect.allNamespaces {
		return usagef("give either a NAME or -A")
	}
	if len(args) == 1 && d.findings.selector != "" {
		return usagef("give either a NAME or -l")
	}
	name, err := optionalName(args)
	if err != nil {
		return err
	}
	if err := d.inspect.complete(); err != nil {
		return err
	}
	if err := d.inspect.usePrometheus(d.prometheusURL, d.prometheusConfig); err != nil {
		return err
	}
	if err := d.findings.complete(); err != nil {
		return err
	}
	ignores, err := d.findings.ignores(cmd, nil)
	if err != nil {
		return err
	}
	cluster, namespace, err := d.inspect.connect(cmd.Context())
	if err != nil {
		return err
	}
	d.inspect.selector = d.findings.filter.Selector
	x, err := d.inspect.examine(cmd.Context(), cluster, namespace, name, ignores)
	if err != nil {
		return err
	}
	layout := inFull
	if len(args) == 0 && len(d.findings.filter.Rules) == 0 {
		layout = foldedIfMany
	}
	return d.findings.printReport(cmd, x.report, layout)
}
