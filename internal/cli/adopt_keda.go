package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/handover"
	"github.com/bellows-autoscaler/bellows/internal/keda"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

func isScaledObject(name client.Name) bool { return name.Kind == client.ScaledObjectKind }

func (a *adoptCommand) checkScaledObjectFlags() error {
	if (a.reconvert || a.connectionsOut != "") && !slices.ContainsFunc(a.names, isScaledObject) {
		return usagef("--reconvert and --connections-out need a scaledobject/NAME")
	}
	return checkConnectionsOut(a.connectionsOut)
}

// planReplacements returns an Autoscaler for each named ScaledObject that can be adopted, and the reason for each that
// cannot. It prints what will behave differently.
func (a *adoptCommand) planReplacements(
	cmd *cobra.Command, handovers *handover.Client, namespace string, existing []*autoscaler.Object,
) (planned []*v1alpha1.Autoscaler, failures []error) {
	for i, name := range a.names {
		if !isScaledObject(name) || slices.Contains(a.names[:i], name) {
			continue
		}
		key := autoscaler.Key{Kind: autoscaler.KindScaledObject, Namespace: namespace, Name: name.Name}
		strategy := a.strategy
		if current := client.ReplacementOf(key, existing); current != nil && !cmd.Flags().Changed("strategy") {
			strategy = cmp.Or(current.Spec.Strategy, strategy)
		}
		replacement, err := handovers.ConvertScaledObject(cmd.Context(), key, strategy)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		plan, err := replacement.Plan(existing, a.reconvert)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		a.warnOf(cmd, replacement, plan)
		a.replacements = append(a.replacements, replacement)
		planned = append(planned, plan)
	}
	return planned, failures
}

func (a *adoptCommand) warnOf(cmd *cobra.Command, replacement *handover.Replacement, plan *v1alpha1.Autoscaler) {
	warn := func(message string) {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s: %s\n",
			replacement.ScaledObject.Key.Ref(), text.Line(message, 1000))
	}
	switch converted := plan.Spec.ScaledObjectRef.Fingerprint; {
	case plan.UID == "" || a.reconvert:
		for _, note := range replacement.Warnings {
			// The administrator may have added the connection already. A takeover finds out, and prints it if not.
			if note.Reason != keda.HasBlanks || a.dryRun || a.connectionsOut != "" {
				warn(fmt.Sprintf("%s: %s. %s", note.Field, note.Message, note.Fix))
			}
		}
	case converted != "" && converted != replacement.ScaledObject.Fingerprint:
		warn("it has been edited since autoscaler/" + plan.Name + " was made from it. Pass --reconvert to apply that.")
	}
}

// connectionsOf collects the connections that some ScaledObjects need.
func (a *adoptCommand) connectionsOf(include func(autoscaler.Key) bool) *keda.File {
	connections := &keda.File{}
	for _, r := range a.replacements {
		if include(r.ScaledObject.Key) {
			for _, connection := range r.Connections {
				connections.Add(connection)
			}
		}
	}
	return connections
}

func (a *adoptCommand) writeConnections() error {
	return writeFiles(outputFile{"--connections-out", a.connectionsOut, func() ([]byte, error) {
		return renderConnections(a.connectionsOf(func(autoscaler.Key) bool { return true }), false)
	}})
}

// explainPendingReplacements prints the connections that are missing, and says where each ScaledObject is left.
func (a *adoptCommand) explainPendingReplacements(cmd *cobra.Command, pending []*handover.Takeover) (failures []error) {
	lacksConnection := map[autoscaler.Key]bool{}
	dryRuns, live := 0, 0
	for _, t := range pending {
		switch {
		case t.Autoscaler.Spec.ScaledObjectRef == nil:
			continue
		case t.Autoscaler.Spec.DryRun:
			dryRuns++
		default:
			live++
		}
		lacksConnection[handover.AdoptedKey(t.Autoscaler)] = t.LacksConnection
	}
	if missing := a.connectionsOf(func(key autoscaler.Key) bool { return lacksConnection[key] }); missing.Len() > 0 {
		content, err := missing.Marshal()
		if err != nil {
			return []error{err}
		}
		fmt.Fprintf(cmd.ErrOrStderr(),
			"The administrator must add this to the chart's values (docs/reference/queues.md):\n\n%s\n", content)
	}
	if dryRuns > 0 {
		failures = append(failures, fmt.Errorf("%s not taken over, and still scaled by KEDA; "+
			"Bellows only watches, as a dry run, until you run this again", text.Count(dryRuns, "ScaledObject")))
	}
	if live > 0 {
		failures = append(failures, fmt.Errorf("%s not taken over yet; "+
			"Bellows keeps trying until you run `bellows release`", text.Count(live, "ScaledObject")))
	}
	return failures
}
