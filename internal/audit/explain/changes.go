package explain

import (
	"slices"

	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/text/terminal"
)

// changes is what one explanation says, and an earlier one of the same autoscaler did not.
type changes struct {
	heading  string
	verdicts []string
	lines    []line
}

// changesSince compares the timeless forms of two explanations, so that the passing of time is no change.
func (x *Explanation) changesSince(earlier *Explanation) (c changes) {
	now := x.comparable
	before := earlier.comparable
	if now.heading() != before.heading() {
		c.heading = now.heading()
	}
	c.verdicts = slices.DeleteFunc(now.verdicts(), func(v string) bool { return slices.Contains(before.verdicts(), v) })

	lines := now.details()
	oldLines := before.details()
	for _, l := range lines {
		if !slices.Contains(oldLines, l) {
			c.lines = append(c.lines, l)
		}
	}
	for _, old := range oldLines {
		// A line is not reported as gone if another has taken its place, or if it is a step, which the verdict covers.
		replaced := slices.ContainsFunc(c.lines, func(l line) bool {
			return l.title == old.title && l.subject == old.subject
		})
		if !replaced && old.title != stepsTitle && !slices.Contains(lines, old) {
			c.lines = append(c.lines, line{title: "No longer", text: old.text})
		}
	}
	return c
}

// DiffersFrom reports whether the explanation says anything that an earlier one did not, or the reverse.
func (x *Explanation) DiffersFrom(earlier *Explanation) bool {
	c := x.changesSince(earlier)
	return c.heading != "" || len(c.verdicts) > 0 || len(c.lines) > 0
}

// RenderChanges writes the time, and what has changed since an earlier explanation.
func (x *Explanation) RenderChanges(out *terminal.Writer, earlier *Explanation) {
	c := x.changesSince(earlier)
	heading := narrate.Moment(x.Time)
	if c.heading != "" {
		heading += ": " + c.heading
	}
	out.Blank()
	out.Line(terminal.Faint, heading)
	for _, verdict := range c.verdicts {
		out.Line(terminal.Strong, verdict)
	}
	printLines(out, c.lines)
}
