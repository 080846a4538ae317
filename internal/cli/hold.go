package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
)

type holdCommand struct {
	targetFlags
	replicas          int32
	duration, timeout time.Duration
	end               bool
}

func newHoldCommand() *cobra.Command {
	h := &holdCommand{}
	cmd := &cobra.Command{
		Use:   "hold (NAME... | -l SELECTOR) (--for DURATION [--replicas N] | --end)",
		Short: "Pin a workload's replicas, or pause its autoscaler, for a while",
		Long: `Pin a workload's replicas, or just stop its autoscaler from scaling, for a while.

The hold is kept in annotations, which a GitOps sync leaves alone, and it expires
by itself. It overrides minReplicas, maxReplicas and schedules. Each NAME must
be an Autoscaler, an adopted HPA or ScaledObject, or an HPA that Bellows manages.`,
		Example: `  # Keep 20 pods through an incident
  bellows hold web --replicas 20 --for 2h

  # Pause autoscaling for half an hour, to scale by hand
  bellows hold web --for 30m

  # Freeze a team's workloads in every namespace
  bellows hold -l team=shop -A --for 1h

  # End two holds early
  bellows hold web api --end`,
		RunE: h.run,
	}
	h.bindTargets(cmd)
	cmd.Flags().Int32Var(&h.replicas, "replicas", 0, "the number of replicas to keep (default: change nothing)")
	cmd.Flags().DurationVar(&h.duration, "for", 0, "how long the hold lasts, such as 2h")
	cmd.Flags().BoolVar(&h.end, "end", false, "end the hold now")
	cmd.Flags().DurationVar(&h.timeout, "timeout", 30*time.Second,
		"how long to wait for the controller to confirm, or 0 not to wait")
	return cmd
}

func (h *holdCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	setsReplicas := cmd.Flags().Changed("replicas")
	switch err := h.parseTargets(cmd, args); {
	case err != nil:
		return err
	case h.end && (setsReplicas || h.duration != 0):
		return usagef("--end cannot be used with --for or --replicas")
	case !h.end && h.duration < time.Second:
		return usagef("say how long the hold lasts, such as --for 2h")
	case h.replicas < 0:
		return usagef("--replicas must be 0 or more")
	}
	cluster, namespace, err := h.connectToWrite(ctx)
	if err != nil {
		return err
	}
	objects := client.New(cluster)
	targets, failures, err := h.findTargets(ctx, objects, namespace, (*client.Finder).Find)
	if err != nil {
		return err
	}

	var hold *decide.Hold
	if !h.end {
		hold = &decide.Hold{Until: time.Now().Add(h.duration).UTC().Round(time.Second)}
	}
	if setsReplicas {
		hold.Replicas = &h.replicas
	}
	for result := range objects.SetHolds(ctx, targets, hold, h.timeout) {
		if err := h.show(cmd, hold, result); err != nil {
			failures = append(failures, err)
		}
	}
	return finish(cmd, failures)
}

// show prints what became of one hold, and returns its error, if any.
func (h *holdCommand) show(cmd *cobra.Command, hold *decide.Hold, result client.HoldResult) error {
	out := cmd.OutOrStdout()
	object := result.Key.Ref()
	if h.allNamespaces {
		object += " in " + result.Key.Namespace
	}
	switch {
	case result.Replicas != nil:
		fmt.Fprintf(out, "%s: held at %d until %s\n", object, *result.Replicas, narrate.Moment(hold.Until))
	case result.Err != nil:
	case hold == nil:
		fmt.Fprintf(out, "%s: no hold\n", object)
	default:
		fmt.Fprintf(out, "%s: hold asked for until %s\n", object, narrate.Moment(hold.Until))
	}
	if result.Err != nil && len(h.names) != 1 {
		return fmt.Errorf("%s: %w", object, result.Err)
	}
	return result.Err
}
