package report

import (
	"fmt"
	"math"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/simulate/model"
	"github.com/bellows-autoscaler/bellows/internal/simulate/tune"
	"github.com/bellows-autoscaler/bellows/internal/text"
	"github.com/bellows-autoscaler/bellows/internal/text/terminal"
)

const (
	chartHeight = 8
	axisWidth   = 8
)

// PrintFacts prints the report's inputs and assumptions.
func (r *Report) PrintFacts(out *terminal.Writer) {
	for _, f := range r.facts() {
		style := terminal.Strong
		if f.Warning {
			style = terminal.Warning
		}
		out.Labelled(style, f.Label, f.Text)
	}
}

// Print prints the facts, a chart of each run on one scale, and the table.
func (r *Report) Print(out *terminal.Writer) {
	r.PrintFacts(out)
	charts := make([][]column, len(r.Runs))
	top := 1.0
	for i, run := range r.Runs {
		charts[i] = r.columns(run.timeline, out.Width()-axisWidth-1)
		for _, c := range charts[i] {
			top = max(top, c.needed, c.pods)
		}
	}
	for i, run := range r.Runs {
		out.Blank()
		out.Line(terminal.Strong, run.Name)
		r.printChart(out, charts[i], math.Ceil(top))
	}
	out.Line(terminal.Faint, "█ pods in use   ░ spare or starting   ▲ overloaded")
	out.Blank()
	out.Table(r.table())
}

// column is one character of a chart's width. It holds the means over its time, in pods.
type column struct {
	needed, pods float64
	overloaded   bool
}

func (r *Report) columns(t *model.Timeline, width int) []column {
	columns := make([]column, width)
	for i := range columns {
		from := i * len(t.Buckets) / width
		c := &columns[i]
		buckets := t.Buckets[from:max((i+1)*len(t.Buckets)/width, from+1)]
		for _, b := range buckets {
			c.needed += b.Load / r.PodCapacity / float64(len(buckets))
			c.pods += b.Pods / float64(len(buckets))
			c.overloaded = c.overloaded || b.Overloaded
		}
	}
	return columns
}

func (r *Report) printChart(out *terminal.Writer, columns []column, top float64) {
	line := func(label string, mark func(column) string) string {
		var cells strings.Builder
		for _, c := range columns {
			cells.WriteString(mark(c))
		}
		return strings.TrimRight(fmt.Sprintf("%*s%s", axisWidth, label, cells.String()), " ")
	}
	for row := chartHeight; row > 0; row-- {
		label := "│"
		level := top * (float64(row) - 0.5) / chartHeight
		if row == chartHeight {
			label = fmt.Sprintf("%.0f ┤", top)
		}
		out.Unwrapped(terminal.Plain, line(label, func(c column) string {
			switch {
			case min(c.needed, c.pods) >= level:
				return "█"
			case c.pods >= level:
				return "░"
			}
			return " "
		}))
	}
	out.Unwrapped(terminal.Plain, line("0 └", func(c column) string {
		if c.overloaded {
			return "▲"
		}
		return "─"
	}))
	start := r.Load.Start.Format(minuteLayout)
	out.Unwrapped(terminal.Faint,
		fmt.Sprintf("%*s%s%*s", axisWidth, "", start, len(columns)-len(start), "+"+formatSeconds(r.Load.Seconds)))
}

// PrintTuning prints a search's frontier, its diff and its verdict.
func PrintTuning(out *terminal.Writer, result *tune.Result, price float64) {
	if result.Limits != "" {
		out.Labelled(terminal.Strong, "Limits", result.Limits)
	}
	out.Labelled(terminal.Strong, "Search",
		fmt.Sprintf("%d simulations, fitted on the load before %s UTC and checked on the load after",
			result.Simulations, result.Split.Format(minuteLayout)))
	out.Blank()
	rows := [][]string{{"", "POD-HOURS", "UNSERVED", "LATER: POD-HOURS", "UNSERVED", "CHANGES", "SETTINGS"}}
	add := func(name string, p tune.Point) {
		rows = append(rows, []string{
			name, text.Number(p.Fit.PodHours), text.Percent(p.Fit.UnservedShare),
			text.Number(p.Holdout.PodHours), text.Percent(p.Holdout.UnservedShare),
			fmt.Sprint(p.Holdout.ScaleChanges), p.Settings,
		})
	}
	add("current", result.Current)
	add("tuned", result.Tuned)
	for _, p := range result.Frontier {
		add("frontier", p)
	}
	out.Table(rows)
	out.Blank()

	out.Diff(result.Diff)
	if result.Diff == "" {
		out.Line(terminal.Plain, "Nothing that was tried is worth a change to the manifest.")
	}
	out.Blank()
	printTimeAtMaximum(out, result)
	printVerdict(out, result, price)
}

// printTimeAtMaximum warns of the one setting that the search leaves alone, and that can keep the others from
// having any effect.
func printTimeAtMaximum(out *terminal.Writer, result *tune.Result) {
	const notable = 0.01
	today, tuned := result.Current.AtMaximumShare, result.Tuned.AtMaximumShare
	if max(today, tuned) < notable {
		return
	}
	message := fmt.Sprintf("Today the count is at its maxReplicas of %d for %s of the time",
		result.MaxReplicas, text.Percent(today))
	if result.Diff != "" {
		message += ", and with these settings for " + text.Percent(tuned)
	}
	message += "."
	if tuned >= notable {
		message += " No pod can be added then, and tune never changes the maximum: raise it, and tune again."
	}
	out.Line(terminal.Warning, message)
}

func printVerdict(out *terminal.Writer, result *tune.Result, price float64) {
	budget := text.Percent(result.MaxUnserved)
	before := result.Current.Holdout
	after := result.Tuned.Holdout
	switch {
	case !result.Met:
		out.Line(terminal.Failure,
			fmt.Sprintf("The budget of %s cannot be met: the settings that come closest leave %s unserved. "+
				"Raise maxReplicas, shorten the start-up, or allow more.",
				budget, text.Percent(result.Tuned.Fit.UnservedShare)))
	case !result.Held && after.UnservedShare <= result.MaxUnserved:
		out.Line(terminal.Warning,
			fmt.Sprintf("These settings have more overload than today's on the later load: %s unserved in %s, "+
				"against %s in %s. Tune on more load, or pass --allow-more-overload.",
				text.Percent(after.UnservedShare), formatSeconds(after.OverloadedSeconds),
				text.Percent(before.UnservedShare), formatSeconds(before.OverloadedSeconds)))
	case !result.Held:
		out.Line(terminal.Warning,
			fmt.Sprintf("The budget of %s did not hold on the later load: %s went unserved. "+
				"Tune for a smaller --max-unserved, or on more load.",
				budget, text.Percent(after.UnservedShare)))
	default:
		cost := ""
		if price > 0 {
			cost = fmt.Sprintf(" (costing %.2f against %.2f)", after.PodHours*price, before.PodHours*price)
		}
		out.Line(terminal.Strong,
			fmt.Sprintf("The budget of %s held on the later load: %s unserved, with %s pod-hours against today's %s%s.",
				budget, text.Percent(after.UnservedShare), text.Number(after.PodHours),
				text.Number(before.PodHours), cost))
	}
}
