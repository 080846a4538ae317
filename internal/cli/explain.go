package cli

import (
	"bytes"
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/audit/explain"
	"github.com/bellows-autoscaler/bellows/internal/source/driver"
	"github.com/bellows-autoscaler/bellows/internal/text/terminal"
)

const watchPeriod = 5 * time.Second

type explainCommand struct {
	inspect            inspectFlags
	at                 explainAtFlags
	output, save, from string
	watch              bool
	set                []string

	settings []explain.Setting
	// shown is the last explanation that was printed, and shownError the last error of a watch since then.
	shown      *explain.Explanation
	shownError string
}

func newExplainCommand() *cobra.Command {
	e := &explainCommand{}
	cmd := &cobra.Command{
		Use:   "explain (NAME | --from FILE)",
		Short: "Explain an autoscaler's replica count",
		Long: `Show an Autoscaler's recorded decision. For an HPA, whoever manages it, and for
KEDA's ScaledObject, fetch the inputs and work the decision out. It only reads,
and needs nothing installed.`,
		Example: `  bellows explain web
  bellows explain hpa/web --watch
  bellows explain scaledobject/jobs

  # Why did it not scale last night?
  bellows explain web --at 03:10 --prometheus http://localhost:9090

  # See what it would decide with another setting, count or reading
  bellows explain web --set maxReplicas=20 --set cpu=90%
  bellows explain web --set behavior.scaleDown.stabilizationWindowSeconds=60

  # Keep the inputs for a bug report, and replay them without the cluster
  bellows explain web --save web.json
  bellows explain --from web.json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: e.inspect.completeNames,
		RunE:              e.run,
	}
	e.inspect.bind(cmd)
	e.inspect.bindConnections(cmd)
	bindChoice(cmd, &e.output, "output", "o", "the format of the explanation", "text", "json")
	cmd.Flags().BoolVarP(&e.watch, "watch", "w", false, "look again every 5 seconds, and print what has changed")
	cmd.Flags().StringArrayVar(&e.set, "set", nil,
		"also decide with `FIELD=VALUE`, where FIELD is a path in the spec, "+
			"replicas or a metric's name; may be repeated")
	cmd.Flags().StringVar(&e.save, "save", "",
		"also write the inputs to a `file`; it holds no environment values or secrets")
	cmd.Flags().StringVar(&e.from, "from", "", "replay a saved `file` instead of asking a cluster")
	e.at.bind(cmd)
	return cmd
}

func (e *explainCommand) run(cmd *cobra.Command, args []string) error {
	if e.at.anyGiven(cmd) {
		return e.explainAt(cmd, args)
	}
	for _, argument := range e.set {
		setting, err := explain.ParseSetting(argument)
		if err != nil {
			return usageError{err}
		}
		e.settings = append(e.settings, setting)
	}
	switch {
	case (e.from == "") == (len(args) == 0):
		return usagef("give either a NAME or --from FILE")
	case e.from != "" && (e.watch || e.save != ""):
		return usagef("--from cannot be used with --watch or --save")
	case e.from != "" && e.at.serverURL != "":
		return usagef("--from asks no server, so leave out --prometheus")
	case e.from != "":
		return e.replay(cmd)
	}
	ctx := cmd.Context()
	name, err := parseName(args[0])
	if err != nil {
		return err
	}
	if err := cmp.Or(e.inspect.complete(), e.inspect.usePrometheus(e.at.serverURL, e.at.httpConfig)); err != nil {
		return err
	}
	cluster, namespace, err := e.inspect.connect(ctx)
	if err != nil {
		return err
	}
	for first := true; ; first = false {
		x, err := e.inspect.examine(ctx, cluster, namespace, name, nil)
		if err == nil {
			err = e.showAndSave(cmd, e.bundleOf(&x))
		}
		switch {
		case ctx.Err() != nil && e.watch:
			return nil
		case !e.watch || first && err != nil:
			return err
		}
		e.warnOnce(cmd, err)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(watchPeriod):
		}
	}
}

func (e *explainCommand) bundleOf(x *examination) *explain.Bundle {
	// Of a ScaledObject's model and its HPA, the HPA has the live readings.
	last := len(x.autoscalers) - 1
	bundle := explain.NewBundle(x.autoscalers[last], x.views[last], e.inspect.defaults, x.report.Findings,
		x.snapshot.Time)
	if k := x.snapshot.KEDAObjectOf(x.autoscalers[0]); k != nil && k.Model == x.autoscalers[0] {
		bundle.ScaledObject = explain.NewScaledObject(k, x.views[0], e.inspect.planner())
	}
	return bundle
}

func (e *explainCommand) replay(cmd *cobra.Command) error {
	var bundle *explain.Bundle
	content, err := readText(cmd, e.from)
	if err == nil {
		bundle, err = explain.Load([]byte(content), driver.Table())
	}
	if err != nil {
		return usagef("cannot replay %s: %w", e.from, err)
	}
	return e.show(cmd, bundle)
}

// warnOnce prints the error of a watch, unless the last round had the same.
func (e *explainCommand) warnOnce(cmd *cobra.Command, err error) {
	out := terminal.New(cmd.ErrOrStderr())
	switch {
	case err == nil && e.shownError != "":
		e.shownError = ""
		out.Line(terminal.Faint, "the watch works again")
	case err != nil && err.Error() != e.shownError:
		e.shownError = err.Error()
		out.Line(terminal.Warning, e.shownError)
	}
}

// show prints the explanation. After the first, it prints only what has changed, or as JSON the whole if anything has.
func (e *explainCommand) show(cmd *cobra.Command, bundle *explain.Bundle) error {
	x, err := bundle.ExplainWith(driver.Table(), e.settings)
	if err != nil {
		return usageError{err}
	}
	earlier := e.shown
	e.shown = x
	switch {
	case earlier != nil && !x.DiffersFrom(earlier):
	case e.output == "json":
		return printJSON(cmd.OutOrStdout(), x)
	case earlier != nil:
		x.RenderChanges(terminal.New(cmd.OutOrStdout()), earlier)
	default:
		x.Render(terminal.New(cmd.OutOrStdout()))
	}
	return nil
}

func (e *explainCommand) showAndSave(cmd *cobra.Command, bundle *explain.Bundle) error {
	if err := e.show(cmd, bundle); err != nil {
		return err
	}
	return e.saveBundle(bundle)
}

func (e *explainCommand) saveBundle(bundle *explain.Bundle) error {
	return writeFiles(outputFile{"--save", e.save, func() ([]byte, error) {
		var content bytes.Buffer
		err := printJSON(&content, bundle)
		return content.Bytes(), err
	}})
}
