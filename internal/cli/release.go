package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/handover"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

type releaseCommand struct {
	clusterFlags
	all bool
}

func newReleaseCommand() *cobra.Command {
	r := &releaseCommand{}
	cmd := &cobra.Command{
		Use:   "release (NAME | --all)",
		Short: "Give an adopted HPA back to the stock controller, or wake a workload for good",
		Long: `Restore an adopted HPA's spec, with the edits made meanwhile, and delete the
Autoscaler that follows it. An Autoscaler with settings of its own is set to
dryRun instead. --all also wakes every workload that Bellows put to sleep.

An Autoscaler with activation is woken and kept awake, and the activator leaves
its Service once a pod is ready, or after two minutes.

It needs no running controller, and is safe to run again.`,
		Example: `  # Give one HPA back
  bellows release web

  # Give back everything, as before removing Bellows
  bellows release --all -A`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: r.completeNames,
		RunE:              r.run,
	}
	r.bind(cmd.Flags(), namespaceUsage)
	r.bindAllNamespaces(cmd.Flags())
	cmd.Flags().BoolVar(&r.all, "all", false, "release every HPA")
	return cmd
}

func (r *releaseCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	name, err := nameOrAll(args, r.all, r.allNamespaces)
	if err != nil {
		return err
	}
	cluster, namespace, err := r.connect(ctx)
	if err != nil {
		return err
	}
	client := handover.NewClient(cluster)
	changes, hpa := 0, name.name
	report := func(kind, namespace, name, what string) {
		changes++
		fmt.Fprintf(cmd.OutOrStdout(), "%s in %s %s\n", text.Line(strings.ToLower(kind)+"/"+name, 400), namespace, what)
	}
	release := func() error { return client.Release(ctx, namespace, hpa, report) }
	if !r.all {
		// The Autoscaler may be gone after an earlier run, and its name with it.
		f, err := find(ctx, cluster, namespace, name)
		if err != nil && name.kind == autoscalerKind {
			f, err = find(ctx, cluster, namespace, objectName{hpaKind, name.name})
		}
		switch {
		case err != nil:
			return err
		case f.autoscaler != nil && f.autoscaler.Spec.Activation != nil:
			release = func() error { return client.ReleaseSleeper(ctx, f.autoscaler, report) }
		case f.autoscaler != nil && f.autoscaler.Spec.HPARef == nil:
			return fmt.Errorf("autoscaler/%s has no hpaRef, so there is no HPA to give back: delete it to stop it", name.name)
		case f.autoscaler != nil:
			hpa = f.autoscaler.Spec.HPARef.Name
		}
	}

	if err = release(); err == nil && changes == 0 {
		fmt.Fprintln(cmd.OutOrStdout(), "nothing to release")
	}
	return err
}
