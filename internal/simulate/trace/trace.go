// Package trace reads load over time: from files as people export them, from
// Prometheus, and from named shapes.
package trace

import (
	"fmt"
	"iter"
	"math"
	"sort"
	"time"
)

// MaxSpan is the length of the longest trace. A longer one probably has a wrong timestamp.
const MaxSpan = 400 * 24 * time.Hour

// Trace gives a value for each second of a period of time.
type Trace struct {
	Name  string
	Start time.Time
	// Seconds is the length of the trace.
	Seconds int
	// Points are in order, and the first is at 0. Each holds until the next.
	Points []Point
}

// Point is a value that applies from the second At.
type Point struct {
	At    int
	Value float64
}

// Duration is the trace's length.
func (t *Trace) Duration() time.Duration { return time.Duration(t.Seconds) * time.Second }

// Time returns the time of one of the trace's seconds.
func (t *Trace) Time(second int) time.Time { return t.Start.Add(time.Duration(second) * time.Second) }

// Spans yields each value with the number of seconds for which it holds.
func (t *Trace) Spans() iter.Seq2[float64, int] {
	return func(yield func(float64, int) bool) {
		for i, p := range t.Points {
			end := t.Seconds
			if i+1 < len(t.Points) {
				end = t.Points[i+1].At
			}
			if !yield(p.Value, end-p.At) {
				return
			}
		}
	}
}

// Peak is the highest value.
func (t *Trace) Peak() (peak float64) {
	for _, p := range t.Points {
		peak = max(peak, p.Value)
	}
	return peak
}

// Mean is the value averaged over time.
func (t *Trace) Mean() (mean float64) {
	for value, seconds := range t.Spans() {
		mean += value * float64(seconds) / float64(t.Seconds)
	}
	return mean
}

// Times returns the trace with every value multiplied.
func (t *Trace) Times(factor float64) *Trace {
	scaled := *t
	scaled.Points = make([]Point, len(t.Points))
	for i, p := range t.Points {
		scaled.Points[i] = Point{p.At, p.Value * factor}
	}
	return &scaled
}

// Head returns the trace's first seconds, or all of it if it is shorter.
func (t *Trace) Head(seconds int) *Trace {
	head := *t
	head.Seconds = min(seconds, t.Seconds)
	head.Points = t.Points[:sort.Search(len(t.Points), func(i int) bool { return t.Points[i].At >= seconds })]
	return &head
}

// Cursor reads a trace forwards.
type Cursor struct {
	points []Point
	offset int
}

// From returns a cursor whose second 0 is at the given time. Outside the trace, the cursor gives the nearest value.
func (t *Trace) From(start time.Time) Cursor {
	return Cursor{t.Points, int(start.Sub(t.Start) / time.Second)}
}

// At returns the value at a second, which must not be before the last one asked for.
func (c *Cursor) At(second int) float64 {
	for len(c.points) > 1 && c.points[1].At <= second+c.offset {
		c.points = c.points[1:]
	}
	return c.points[0].Value
}

// NextChange returns the first second after the given one at which the value may be another.
func (c *Cursor) NextChange(second int) int {
	c.At(second)
	if len(c.points) == 1 {
		return math.MaxInt
	}
	return c.points[1].At - c.offset
}

// sumOf adds traces up, over the time that any of them covers. Each counts as 0 outside its own time, which is right
// for the series of pods that are created and deleted.
func sumOf(name string, parts []*Trace) (*Trace, error) {
	start := parts[0].Start
	end := parts[0].Start
	for _, part := range parts {
		if part.Start.Before(start) {
			start = part.Start
		}
		if last := part.Time(part.Seconds); last.After(end) {
			end = last
		}
	}
	if err := checkSpan(start, end); err != nil {
		return nil, err
	}
	var changes []Point
	for _, part := range parts {
		offset := int(part.Start.Sub(start) / time.Second)
		level := 0.0
		for _, p := range part.Points {
			changes = append(changes, Point{offset + p.At, p.Value - level})
			level = p.Value
		}
		changes = append(changes, Point{offset + part.Seconds, -level})
	}
	sort.SliceStable(changes, func(i, j int) bool { return changes[i].At < changes[j].At })

	sum := &Trace{Name: name, Start: start, Seconds: int(end.Sub(start) / time.Second)}
	var level, peak float64
	for i, change := range changes {
		level += change.Value
		peak = max(peak, level)
		if math.Abs(level) < peak*1e-9 {
			level = 0 // The remainder is a rounding error.
		}
		if change.At < sum.Seconds && changes[i+1].At != change.At {
			sum.Points = append(sum.Points, Point{change.At, level})
		}
	}
	return sum, nil
}

func checkSpan(first, last time.Time) error {
	if last.Sub(first) > MaxSpan {
		return fmt.Errorf("it runs from %s to %s, and the limit is %d days: look for a stray timestamp, or cut it",
			first.UTC().Format(time.DateTime), last.UTC().Format(time.DateTime), MaxSpan/(24*time.Hour))
	}
	return nil
}
