package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/handover"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

type adoptCommand struct {
	targetFlags
	dryRun   bool
	output   string
	strategy v1alpha1.Strategy
	timeout  time.Duration

	// The rest are for ScaledObjects. replacements has those that are planned.
	reconvert      bool
	connectionsOut string
	replacements   []*handover.Replacement
}

func newAdoptCommand() *cobra.Command {
	a := &adoptCommand{}
	cmd := &cobra.Command{
		Use:   "adopt (NAME... | -l SELECTOR | --all)",
		Short: "Take HPAs over from the stock controller, or ScaledObjects from KEDA",
		Long: `Create an Autoscaler that follows each HPA, and wait for it to take over.

The HPA stays where it is, and later edits to it apply. Once Bellows can read its
metrics it parks the HPA, so that the stock controller enforces only the bounds.
"bellows release" undoes this.

scaledobject/NAME converts one of KEDA's ScaledObjects. The Autoscaler is a dry
run until it can read every source. Bellows then pauses the ScaledObject, and
scales once KEDA has stopped. Later edits to the ScaledObject apply only with
--reconvert. -l and --all select only HPAs.`,
		Example: `  # Take over one HPA
  bellows adopt web

  # Take a worker over from KEDA
  bellows adopt scaledobject/mailer

  # Take over a team's HPAs in every namespace
  bellows adopt -l team=shop -A

  # Write the Autoscalers for a whole namespace to a file for Git, and change nothing
  bellows adopt --all -n shop --dry-run -o yaml > autoscalers.yaml`,
		RunE: a.run,
	}
	a.bindTargets(cmd)
	cmd.Flags().BoolVar(&a.all, "all", false, "adopt every HPA that no other controller owns")
	cmd.Flags().BoolVar(&a.dryRun, "dry-run", false, "say what would be created, and create nothing")
	cmd.Flags().DurationVar(&a.timeout, "timeout", time.Minute,
		"how long to wait for the takeover, or 0 not to wait")
	cmd.Flags().BoolVar(&a.reconvert, "reconvert", false,
		"replace the spec of a ScaledObject's existing Autoscaler with a new conversion")
	cmd.Flags().StringVar(&a.connectionsOut, "connections-out", "",
		"write the connections that the ScaledObjects need to a `file`")
	bindChoice(cmd, &a.strategy, "strategy", "", "the new Autoscalers' strategy", v1alpha1.StrategyGuarded,
		v1alpha1.StrategyStock)
	bindChoice(cmd, &a.output, "output", "o", "the output format; yaml and json print the Autoscalers",
		"text", "yaml", "json")
	return cmd
}

func (a *adoptCommand) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	if err := a.parseTargets(cmd, args); err != nil {
		return err
	}
	if slices.ContainsFunc(a.names, func(n client.Name) bool { return n.Kind == client.AutoscalerKind }) {
		return usagef("adopt takes the name of an HPA, or scaledobject/NAME")
	}
	if err := a.checkScaledObjectFlags(); err != nil {
		return err
	}
	connect := a.connectToWrite
	if a.dryRun {
		connect = a.connect
	}
	cluster, namespace, err := connect(ctx)
	if err != nil {
		return err
	}
	objects := client.New(cluster)
	existing, err := objects.List(ctx, namespace)
	// A dry run goes on without the existing Autoscalers, so that it needs no permission to list them.
	if err != nil && !a.dryRun {
		return err
	}
	hpas, failures, err := a.findHPAs(ctx, objects, namespace)
	if err != nil {
		return err
	}
	planned, refused := handover.PlanAdoption(hpas, existing, a.strategy)
	failures = append(failures, a.refuse(cmd, refused...)...)
	handovers := handover.NewClient(cluster, "")
	replacements, refused := a.planReplacements(cmd, handovers, namespace, existing)
	planned = append(planned, replacements...)
	failures = append(failures, refused...)
	if err := a.writeConnections(); err != nil {
		return err
	}
	if len(planned) == 0 {
		if len(failures) > 0 {
			return finish(cmd, failures)
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "no HPA to adopt")
	}
	if err := a.print(cmd.OutOrStdout(), planned); err != nil {
		return err
	}
	if !a.dryRun && len(planned) > 0 {
		failures = append(failures, a.adopt(cmd, handovers, namespace, planned)...)
	}
	return finish(cmd, failures)
}

// findHPAs is findTargets for HPAs alone, whatever Autoscalers there are of the same names or labels.
func (a *adoptCommand) findHPAs(
	ctx context.Context, objects *client.Client, namespace string,
) (hpas []*autoscaler.HPA, failures []error, err error) {
	all, err := objects.ListHPAs(ctx, namespace)
	if err != nil {
		return nil, nil, err
	}
	if a.selector != nil {
		hpas = slices.DeleteFunc(all, func(hpa *autoscaler.HPA) bool {
			return !a.selector.Matches(labels.Set(hpa.Labels))
		})
		if len(hpas) == 0 && !a.all {
			err = a.nothingMatches("HPA", namespace)
		}
		return hpas, nil, err
	}
	for _, name := range a.names {
		switch i := slices.IndexFunc(all, func(hpa *autoscaler.HPA) bool { return hpa.Name == name.Name }); {
		case name.Kind == client.ScaledObjectKind:
		case i < 0:
			failures = append(failures, &client.NotFoundError{Kind: "HPA", Namespace: namespace, Name: name.Name})
		case !slices.Contains(hpas, all[i]):
			hpas = append(hpas, all[i])
		}
	}
	return hpas, failures, nil
}

// adopt prints each takeover as it happens. At the end it prints why the others were not taken over.
func (a *adoptCommand) adopt(
	cmd *cobra.Command, handovers *handover.Client, namespace string, planned []*v1alpha1.Autoscaler,
) (failures []error) {
	out := cmd.OutOrStdout()
	if a.output != "text" {
		out = cmd.ErrOrStderr()
	}
	if a.timeout <= 0 {
		// A ScaledObject's Autoscaler starts as a dry run, which only the wait below would end. It is safe to start it
		// live, since the controller pauses no ScaledObject before it can read every source.
		for _, p := range planned {
			p.Spec.DryRun = p.Spec.DryRun && p.Spec.ScaledObjectRef == nil
		}
	}
	stored, failures := handovers.Adopt(cmd.Context(), planned)
	if len(stored) == 0 {
		return failures
	}
	if a.timeout <= 0 {
		fmt.Fprintf(out, "%s in place; not waiting for the takeover\n", text.Count(len(stored), "Autoscaler"))
		return failures
	}
	pending := handovers.AwaitAdoption(cmd.Context(), namespace, stored, a.timeout, printChanges(out))
	for _, t := range pending {
		fmt.Fprintf(cmd.ErrOrStderr(), "%s in %s: %s\n",
			handover.AdoptedKey(t.Autoscaler).Ref(), t.Autoscaler.Namespace, text.Line(t.Obstacle, 1000))
	}
	failures = append(failures, a.explainPendingReplacements(cmd, pending)...)
	pending = slices.DeleteFunc(pending, func(t *handover.Takeover) bool { return t.Autoscaler.Spec.HPARef == nil })
	if len(pending) > 0 {
		failures = append(failures, fmt.Errorf("%s not taken over yet, and still scaled by the stock controller; "+
			"Bellows keeps trying until you run `bellows release`", text.Count(len(pending), "HPA")))
	}
	return failures
}

// print writes manifests that can be committed to Git, without the status or the fields that the API server adds.
func (a *adoptCommand) print(out io.Writer, wanted []*v1alpha1.Autoscaler) error {
	list := v1alpha1.AutoscalerList{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"},
		Items:    []v1alpha1.Autoscaler{},
	}
	for _, desired := range wanted {
		manifest := v1alpha1.Autoscaler{
			TypeMeta:   desired.TypeMeta,
			ObjectMeta: metav1.ObjectMeta{Namespace: desired.Namespace, Name: desired.Name},
			Spec:       desired.Spec,
		}
		manifest.Spec.DryRun = false
		list.Items = append(list.Items, manifest)
		switch {
		case a.output == "yaml":
			document, err := yaml.Marshal(&manifest)
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "---\n%s", document)
		case a.output == "text" && a.dryRun:
			fmt.Fprintf(out, "%s in %s would be adopted by autoscaler/%s\n",
				handover.AdoptedKey(desired).Ref(), desired.Namespace, desired.Name)
		}
	}
	if a.output != "json" {
		return nil
	}
	return printJSON(out, &list)
}
