package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/diagnose"
	"github.com/bellows-autoscaler/bellows/internal/terminal"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// findingFlags are shared by lint and doctor.
type findingFlags struct {
	output, ignoreFile string
	failOn             diagnose.Severity
}

func (f *findingFlags) bind(cmd *cobra.Command) {
	bindChoice(cmd, &f.output, "output", "o", "the format of the findings", "text", "json", "sarif")
	bindChoice(cmd, &f.failOn, "fail-on", "", "the least severity that makes the exit status 1", diagnose.Error, diagnose.Warning)
	cmd.Flags().StringVar(&f.ignoreFile, "ignore-file", "", "`file` of findings to silence, one \"RULE [PATTERN]\" a line")
}

func (f *findingFlags) ignores(cmd *cobra.Command) (ignores diagnose.Ignores, err error) {
	if f.ignoreFile == "" {
		return nil, nil
	}
	content, err := readText(cmd, f.ignoreFile)
	if err == nil {
		ignores, err = diagnose.ParseIgnores(content)
	}
	if err != nil {
		return nil, usagef("--ignore-file %s: %w", f.ignoreFile, err)
	}
	return ignores, nil
}

// conclude prints a report and turns it into the exit status.
func (f *findingFlags) conclude(cmd *cobra.Command, report *diagnose.Report) (err error) {
	switch f.output {
	case "json":
		err = printJSON(cmd.OutOrStdout(), report)
	case "sarif":
		err = printJSON(cmd.OutOrStdout(), report.SARIF())
	default:
		printFindings(terminal.New(cmd.OutOrStdout()), report)
	}
	switch {
	case err != nil:
		return err
	case report.Unreadable():
		return exitStatus(exitUsage)
	case report.Count(diagnose.Error)+report.Count(f.failOn) > 0:
		return exitStatus(exitFailure)
	}
	return nil
}

func printFindings(out *terminal.Writer, report *diagnose.Report) {
	styles := map[diagnose.Severity]terminal.Style{diagnose.Error: terminal.Failure, diagnose.Warning: terminal.Warning, diagnose.Info: terminal.Faint}
	last := ""
	for _, f := range report.Findings {
		heading := f.Object
		switch {
		case f.Line > 0:
			heading = strings.TrimSpace(fmt.Sprintf("%s:%d: %s", f.File, f.Line, f.Object))
		case f.File != "":
			heading = f.File
		case f.Object == "":
			heading = "the cluster"
		default:
			heading += " in " + f.Namespace
		}
		if heading != last {
			out.Line(terminal.Strong, heading)
		}
		last = heading
		out.Labelled(styles[f.Severity], "  "+string(f.Severity), f.Message+" ["+f.Rule+"]")
		out.Labelled(terminal.Faint, "  fix", f.Fix)
	}
	if len(report.Findings) > 0 {
		out.Blank()
	}
	summary := fmt.Sprintf("%s checked: %s, %s", text.Count(report.Checked, "autoscaler"), text.Count(report.Count(diagnose.Error), "error"), text.Count(report.Count(diagnose.Warning), "warning"))
	if report.Ignored > 0 {
		summary += fmt.Sprintf(", %d silenced", report.Ignored)
	}
	out.Line(terminal.Plain, summary)
}
