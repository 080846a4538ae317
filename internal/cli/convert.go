package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bellows-autoscaler/bellows/internal/manifest"
	"github.com/bellows-autoscaler/bellows/internal/text"
	"github.com/bellows-autoscaler/bellows/internal/text/terminal"
)

type convertCommand struct {
	files          fileFlags
	to             string
	migration      manifest.Migration
	connectionsOut string
}

func newConvertCommand() *cobra.Command {
	c := &convertCommand{}
	cmd := &cobra.Command{
		Use:   "convert -f PATH",
		Short: "Rewrite old HPAs as autoscaling/v2, and ScaledObjects as Autoscalers",
		Long: `Rewrite each autoscaling/v1, v2beta1 and v2beta2 HPA as autoscaling/v2, or every
HPA as an Autoscaler. Comments stay, and other documents are left byte for byte.
A converted object loses its live state: its status, the fields that a server
wrote, its owners, a hold, and Bellows's parking. Its YAML aliases are written
out. A file with any problem is left as it is.

Each of KEDA's ScaledObjects becomes an Autoscaler, unless --to v2 is given. What
will behave differently is a warning. One that cannot be converted is refused
with the reason, and the others are still converted. No password from a trigger
is printed. docs/reference/keda.md has the details.`,
		Example: `  bellows convert -f old.yaml > new.yaml
  bellows convert -f k8s/ --in-place
  kubectl get hpa web -o yaml | bellows convert -f - --to autoscaler

  # From KEDA, with the connections that the administrator must add
  kubectl get scaledobjects,triggerauthentications -A -o yaml |
    bellows convert -f - --connections-out connections.yaml > autoscalers.yaml`,
		RunE: c.run,
	}
	c.files.bind(cmd)
	bindChoice(cmd, &c.to, "to", "", "what to write for an HPA", "v2", "autoscaler")
	flags := cmd.Flags()
	flags.BoolVar(&c.migration.InPlace, "in-place", false, "replace each file, in one step, instead of printing it")
	flags.StringVar(&c.connectionsOut, "connections-out", "",
		"write the connections that the ScaledObjects need to a `file`")
	flags.StringVarP(&c.migration.Namespace, "namespace", "n", "", "the namespace of the ScaledObjects that name none")
	return cmd
}

func (c *convertCommand) run(cmd *cobra.Command, args []string) error {
	if c.migration.InPlace && slices.Contains(slices.Concat(c.files.paths, args), manifest.Stdin) {
		return usagef("--in-place cannot rewrite standard input")
	}
	if namespace := c.migration.Namespace; namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return usagef("%q is not the name of a namespace", namespace)
	}
	if c.connectionsOut == manifest.Stdin {
		return usagef("--connections-out needs a file, since standard output has only Kubernetes objects")
	}
	if err := checkConnectionsOut(c.connectionsOut); err != nil {
		return err
	}
	files, err := c.files.load(cmd, args)
	if err != nil {
		return err
	}
	var scaledObjects int
	// v2 is also the default, but only an explicit --to v2 leaves ScaledObjects as they are.
	if c.to != "v2" || !cmd.Flags().Changed("to") {
		scaledObjects = c.migration.Prepare(files)
	}
	connections := &c.migration.Connections
	removesAddresses := c.migration.InPlace && connections.Len() > 0
	if removesAddresses && c.connectionsOut == "" {
		return usagef("--in-place would lose the addresses in the ScaledObjects: add --connections-out FILE")
	}
	// This comes first, so that no address is lost if it fails.
	render := func() ([]byte, error) { return renderConnections(connections, removesAddresses) }
	if err := writeFiles(outputFile{"--connections-out", c.connectionsOut, render}); err != nil {
		return err
	}

	out := &convertOutput{convertCommand: c, cmd: cmd, notes: terminal.New(cmd.ErrOrStderr()), alone: len(files) == 1}
	for _, f := range files {
		// Beside ScaledObjects, only Kubernetes objects are printed.
		if len(f.Objects) == 0 && (f.Skipped != manifest.NotSkipped || scaledObjects > 0 && len(f.Problems) == 0) {
			continue
		}
		if err := out.convert(f); err != nil {
			return err
		}
	}
	out.adviseOnScaledObjects()
	if out.status != 0 {
		return exitStatus(out.status)
	}
	return nil
}

// convertOutput prints or saves the converted files.
type convertOutput struct {
	*convertCommand
	cmd   *cobra.Command
	notes *terminal.Writer
	// alone says that there is only one file.
	alone         bool
	separator     string
	scaledObjects int
	status        int
}

func (o *convertOutput) note(style terminal.Style, f *manifest.File, label string, problems []manifest.Problem) {
	for _, p := range problems {
		line := fmt.Sprintf("%s:%d: %s: %s. %s", f.Name(), max(p.Line, 1), label, p.Message, p.Fix)
		o.notes.Line(style, strings.TrimSpace(line))
	}
}

func (o *convertOutput) convert(f *manifest.File) error {
	content, hpas, problems := f.Convert(o.to == "autoscaler")
	o.note(terminal.Plain, f, "not converted", slices.Concat(problems, f.Refusals))
	if len(f.Refusals) > 0 {
		o.status = max(o.status, exitFailure)
	}
	switch {
	case len(problems) > 0:
		o.status = exitUsage
		return nil
	case !o.migration.InPlace:
		if err := o.print(content); err != nil {
			return err
		}
	case hpas+f.ScaledObjects > 0:
		if err := f.Save(content); err != nil {
			o.notes.Line(terminal.Plain, fmt.Sprintf("%s: not converted: %v", f.Name(), err))
			o.status = max(o.status, exitFailure)
			return nil
		}
	}
	o.note(terminal.Warning, f, "warning", f.Warnings)
	o.scaledObjects += f.ScaledObjects
	var counts []string
	if hpas > 0 || o.alone && f.ScaledObjects+len(f.Refusals) == 0 {
		counts = append(counts, text.Count(hpas, "HPA"))
	}
	if f.ScaledObjects > 0 {
		counts = append(counts, text.Count(f.ScaledObjects, "ScaledObject"))
	}
	if counts != nil {
		o.notes.Line(terminal.Faint, fmt.Sprintf("%s: %s converted", f.Name(), text.List(counts)))
	}
	return nil
}

func (o *convertOutput) print(content string) error {
	if content == "" {
		return nil
	}
	if strings.HasPrefix(content, "---\n") {
		o.separator = strings.TrimSuffix(o.separator, "---\n")
	}
	_, err := fmt.Fprint(o.cmd.OutOrStdout(), o.separator, content)
	o.separator = "---\n"
	if !strings.HasSuffix(content, "\n") {
		o.separator = "\n---\n"
	}
	return err
}

func (o *convertOutput) adviseOnScaledObjects() {
	if o.scaledObjects == 0 {
		return
	}
	connections := text.Count(o.migration.Connections.Len(), "connection")
	switch {
	case o.migration.Connections.Len() == 0:
	case o.connectionsOut == "":
		o.notes.Line(terminal.Warning,
			"The administrator must add "+connections+": run this again with --connections-out FILE.")
	default:
		o.notes.Line(terminal.Plain,
			fmt.Sprintf("%s has %s for the administrator to add.", o.connectionsOut, connections))
	}
	o.notes.Line(terminal.Plain, "KEDA is a second writer while a ScaledObject is in the cluster: "+
		"`bellows adopt scaledobject/NAME` moves one safely. Unlike KEDA, Bellows pauses if you scale a running "+
		"workload to zero by hand.")
}
