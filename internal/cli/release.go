package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/handover"
)

type releaseCommand struct {
	targetFlags
	purge                     bool
	leaseNamespace, leaseName string
}

func newReleaseCommand() *cobra.Command {
	r := &releaseCommand{}
	cmd := &cobra.Command{
		Use:   "release (NAME... | -l SELECTOR | --all)",
		Short: "Give adopted HPAs and ScaledObjects back, or wake workloads permanently",
		Long: `Restore an adopted HPA's spec, with the edits made meanwhile, and delete the
Autoscaler that follows it. An Autoscaler with settings of its own is set to
dryRun instead. --all also wakes every workload that Bellows put to sleep.

An adopted ScaledObject is resumed in the same way. If its workload sleeps, it
stays at zero for KEDA to wake, unless KEDA does not resume within ten seconds.

An Autoscaler that sleeps by activation or on a schedule is woken and kept awake.
The activator leaves its Service once a pod is ready, or after two minutes.

It needs no running controller, and is safe to run again.`,
		Example: `  # Give one HPA back
  bellows release web

  # Give a worker back to KEDA
  bellows release scaledobject/mailer

  # Give back the HPAs that have a label
  bellows release -l team=shop

  # Give back everything, as before removing Bellows
  bellows release --all -A`,
		RunE: r.run,
	}
	r.bindTargets(cmd)
	cmd.Flags().BoolVar(&r.all, "all", false, "release every HPA and ScaledObject")
	cmd.Flags().StringVar(&r.leaseNamespace, "leader-elect-resource-namespace", "bellows-system",
		"namespace in which Bellows is installed, which holds its records of sleeping workloads")
	cmd.Flags().StringVar(&r.leaseName, "leader-elect-resource-name", "bellows",
		"name of the leader's Lease, for --purge")
	cmd.Flags().BoolVar(&r.purge, "purge", false,
		"also delete Bellows's Leases; use it only after the controller has been removed")
	return cmd
}

func (r *releaseCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	if r.purge && (len(args) > 0 || cmd.Flags().Changed("selector")) {
		return usagef("--purge takes no NAME and no -l")
	}
	if !r.purge {
		if err := r.parseTargets(cmd, args); err != nil {
			return err
		}
	}
	cluster, namespace, err := r.connectToWrite(ctx)
	if err != nil {
		return err
	}
	handovers := handover.NewClient(cluster, "")
	hasRecords, err := handovers.UseSleepRecords(ctx, r.leaseNamespace)
	if err != nil {
		return err
	}
	if !hasRecords && r.all {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: without permission to list and delete Leases in %s, "+
			"a workload whose Autoscaler was deleted while it slept cannot be found\n", r.leaseNamespace)
	}
	changed := false
	report := func(kind, namespace, name, message string) {
		changed = true
		printChanges(cmd.OutOrStdout())(kind, namespace, name, message)
	}
	switch {
	case r.all:
		err = handovers.ReleaseAll(ctx, namespace, report)
	case !r.purge:
		err = r.releaseTargets(cmd, client.New(cluster), handovers, namespace, report)
	}
	if err != nil {
		return err
	}
	if r.purge {
		err = handovers.Purge(ctx, namespace, r.leaseNamespace, r.leaseName, report)
	}
	if err == nil && !changed {
		fmt.Fprintln(cmd.OutOrStdout(), "nothing to release")
	}
	return err
}

func (r *releaseCommand) releaseTargets(
	cmd *cobra.Command, objects *client.Client, handovers *handover.Client, namespace string, report handover.Report,
) error {
	found, failures, err := r.findTargets(cmd.Context(), objects, namespace, (*client.Finder).FindAdopted)
	if err != nil {
		return err
	}
	var targets []client.Found
	for _, target := range found {
		if err := handover.CheckReleasable(target); err != nil {
			failures = append(failures, r.refuse(cmd, err)...)
		} else {
			targets = append(targets, target)
		}
	}
	if len(targets) > 0 {
		failures = append(failures, handovers.Release(cmd.Context(), namespace, targets, report)...)
	}
	return finish(cmd, failures)
}
