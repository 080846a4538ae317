package cost

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/text"
	"github.com/bellows-autoscaler/bellows/internal/text/terminal"
)

// mostDetailed is how many workloads a terminal gets the details of, unless it asks for all.
const mostDetailed = 10

// Print writes the ranked table, the totals by group, and the details of the workloads that have any.
func (r *Result) Print(out *terminal.Writer, allDetails bool) {
	if len(r.Workloads) == 0 {
		out.Line(terminal.Plain, "There is no autoscaler and no running Deployment here: pass -n or -A.")
	} else {
		r.printTable(out)
		r.printDetails(out, allDetails)
		r.printGroups(out)
	}
	for _, note := range r.Notes {
		out.Labelled(terminal.Faint, "Note", note)
	}
}

func (r *Result) printTable(out *terminal.Writer) {
	rows := [][]string{{"NAMESPACE", "WORKLOAD", "PODS", "COST", "SAVING", "VERDICT", "FINDINGS"}}
	for _, w := range r.Workloads {
		pods := "-"
		cost := "-"
		saving := "-"
		if w.Hours > 0 {
			pods = fmt.Sprintf("%.1f", w.PodHours/w.Hours)
			cost = money(w.MonthlyCost)
		}
		if w.Recommendation != nil {
			pods += fmt.Sprintf(" → %.1f", *w.RecommendedPodHours/w.Hours)
			saving = money(w.MonthlySaving)
		}
		findings := cmp.Or(strings.Join(append(w.Rules(Waste), w.Rules(Risk)...), ", "), "-")
		rows = append(rows, []string{w.Namespace, w.Ref(), pods, cost, saving, string(w.Verdict), findings})
	}
	out.Table(rows)
}

// Ref returns a name such as deployment/web.
func (w *Workload) Ref() string { return strings.ToLower(w.Kind) + "/" + w.Name }

func (r *Result) printDetails(out *terminal.Writer, all bool) {
	// Each verdict has its own allowance, so that the largest savings do not crowd out the risks and the failures.
	shown := map[Verdict]int{}
	hidden := 0
	// One fault of the server fails many workloads in the same words.
	failures := map[string]bool{}
	repeated := 0
	for _, w := range r.Workloads {
		if w.Verdict == Keep && len(w.Findings) == 0 {
			continue
		}
		if w.Verdict == Failed && !all {
			if failures[w.Reason] {
				repeated++
				continue
			}
			failures[w.Reason] = true
		}
		if shown[w.Verdict]++; shown[w.Verdict] > mostDetailed && !all {
			hidden++
			continue
		}
		out.Blank()
		w.printDetails(out)
	}
	if repeated > 0 {
		out.Blank()
		out.Line(terminal.Plain, text.Count(repeated, "more workload")+" failed in the same way.")
	}
	if hidden > 0 {
		out.Blank()
		out.Line(terminal.Faint, fmt.Sprintf("-o wide has the details of %s.", text.Count(hidden, "more workload")))
	}
}

func (w *Workload) printDetails(out *terminal.Writer) {
	out.Line(terminal.Strong, fmt.Sprintf("%s in %s (%s)", w.Ref(), w.Namespace, cmp.Or(w.Autoscaler, "no autoscaler")))
	for _, f := range w.Findings {
		label := "Waste"
		style := terminal.Plain
		if f.Category == Risk {
			label = "Risk"
			style = terminal.Warning
		}
		line := f.Message + "."
		if f.Category == Risk || w.Recommendation == nil || f.Rule == RequestsTooHigh {
			line += " " + f.Fix
		}
		out.Labelled(style, label, line)
	}
	switch r := w.Recommendation; {
	case r != nil:
		out.Labelled(terminal.Strong, "Change", fmt.Sprintf("%s; saves %s a month", r.Summary, money(w.MonthlySaving)))
		out.Labelled(terminal.Plain, "Its risk", r.Risk)
		out.Labelled(terminal.Plain, "Model", "within "+percent(w.Fit.Error)+" of the replicas that ran, on average")
	case w.Verdict == Failed:
		out.Labelled(terminal.Failure, "Failed", w.Reason)
	default:
		out.Labelled(terminal.Plain, "No change", w.Reason)
	}
	for _, note := range w.Notes {
		out.Labelled(terminal.Faint, "Note", note)
	}
}

func (r *Result) printGroups(out *terminal.Writer) {
	rows := [][]string{{strings.ToUpper(r.GroupBy), "WORKLOADS", "COST", "SAVING", "CHANGES", "WITH RISK", "FAILED"}}
	add := func(name string, t Total) {
		rows = append(rows, []string{
			name, strconv.Itoa(t.Workloads), money(t.MonthlyCost), money(t.MonthlySaving),
			strconv.Itoa(t.Recommendations), strconv.Itoa(t.WithRisk), strconv.Itoa(t.Failed),
		})
	}
	for _, g := range r.Groups {
		add(cmp.Or(g.Name, "<none>"), g.Total)
	}
	add("Total", r.Total)
	out.Blank()
	out.Table(rows)
	out.Blank()
	out.Line(terminal.Plain, fmt.Sprintf(
		"Costs and savings are for a month of requests, at %g a core-hour and %g a GiB-hour, from %s of history.",
		r.Prices.CoreHour, r.Prices.GiBHour, text.Span(r.Span())))
}

// money has no currency, since the prices have none.
func money(amount float64) string { return strconv.FormatFloat(amount, 'f', 2, 64) }

// WriteCSV writes a row for each workload.
func (r *Result) WriteCSV(to io.Writer) error {
	rows := [][]string{{
		"namespace", "kind", "name", "autoscaler", "group", "verdict", "hours", "podHours", "recommendedPodHours",
		"monthlyCost", "monthlySaving", "waste", "risk", "recommendation", "recommendationRisk", "reason",
	}}
	for _, w := range r.Workloads {
		var recommended string
		if w.RecommendedPodHours != nil {
			recommended = money(*w.RecommendedPodHours)
		}
		change := cmp.Or(w.Recommendation, &Recommendation{})
		row := []string{
			w.Namespace, w.Kind, w.Name, w.Autoscaler, w.Group, string(w.Verdict), money(w.Hours), money(w.PodHours),
			recommended, money(w.MonthlyCost), money(w.MonthlySaving), strings.Join(w.Rules(Waste), " "),
			strings.Join(w.Rules(Risk), " "), change.Summary, change.Risk, w.Reason,
		}
		for i := range row {
			row[i] = text.Cell(row[i])
		}
		rows = append(rows, row)
	}
	return csv.NewWriter(to).WriteAll(rows)
}
