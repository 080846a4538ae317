package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Values says what a series' numbers are.
type Values string

// The kinds of value.
const (
	// Rate is an amount a second, or any other level.
	Rate Values = "rate"
	// Count is the amount in the interval that starts at its time.
	Count Values = "count"
	// Counter is a running total, which may restart.
	Counter Values = "counter"
)

// Gaps says what the load was where points are missing.
type Gaps string

// The ways to fill a gap.
const (
	Hold Gaps = "hold"
	Zero Gaps = "zero"
)

const (
	// gapSteps is how many usual steps between two points make a gap.
	gapSteps = 1.75
	// maxValue leaves room for the engine's thousandths.
	maxValue = 1e15
)

// regular turns a series into a trace. alone says that it is worth describing.
func (s *Set) regular(one *series, values Values, alone bool) (*Trace, error) {
	samples, err := one.read()
	if err == nil {
		samples, err = s.ordered(samples)
	}
	if err != nil {
		return nil, err
	}
	step := usualStep(samples)
	if samples = slices.DeleteFunc(samples, func(p sample) bool { return math.IsNaN(p.value) }); len(samples) < 2 {
		return nil, errors.New("it has fewer than two values")
	}
	first, end := samples[0].time.Truncate(time.Second), samples[len(samples)-1].time.Add(step)
	if err := checkSpan(first, end); err != nil {
		return nil, err
	}
	points := len(samples)
	if samples, err = s.toRates(one, samples, values, step); err != nil {
		return nil, err
	}
	if len(samples) < points {
		end = end.Add(-step)
	}
	if alone {
		s.note("%d points, %s apart", points, text.Duration(step))
	}
	t := &Trace{Name: one.name, Start: first.UTC(), Seconds: max(int(end.Sub(first)/time.Second), 1)}
	s.fill(t, samples, step, alone)
	return t, nil
}

// ordered sorts the samples and drops exact repeats.
func (s *Set) ordered(samples []sample) ([]sample, error) {
	byTime := func(a, b sample) int { return a.time.Compare(b.time) }
	if !slices.IsSortedFunc(samples, byTime) {
		slices.SortStableFunc(samples, byTime)
		s.note("rows were put in order of time")
	}
	var kept []sample
	for _, p := range samples {
		switch last := len(kept) - 1; {
		case p.value < 0, p.value > maxValue:
			return nil, fmt.Errorf("%s has the value %g, which is no load: correct it, or leave it empty", p.place(), p.value)
		case last < 0 || !kept[last].time.Equal(p.time):
			kept = append(kept, p)
		case math.IsNaN(kept[last].value):
			kept[last] = p
		case !math.IsNaN(p.value) && p.value != kept[last].value:
			return nil, fmt.Errorf("%s and %s give the same time two values, %g and %g: export times in full, or pass --time-zone if the clocks went back",
				kept[last].place(), p.place(), kept[last].value, p.value)
		}
	}
	return kept, nil
}

func (p *sample) place() string {
	if p.line > 0 {
		return fmt.Sprint("line ", p.line)
	}
	return "the point at " + p.time.UTC().Format(time.DateTime)
}

// usualStep is the median time between two samples.
func usualStep(samples []sample) time.Duration {
	if len(samples) < 2 {
		return 0
	}
	steps := make([]time.Duration, len(samples)-1)
	for i := range steps {
		steps[i] = samples[i+1].time.Sub(samples[i].time)
	}
	slices.Sort(steps)
	step := steps[(len(steps)-1)/2]
	if step > 5*time.Second {
		return step.Round(time.Second)
	}
	return cmp.Or(step.Round(time.Millisecond), step)
}

var (
	// perTime finds a rate's unit of time in a name or a unit. Its groups are in
	// the order of secondsPer.
	perTime = regexp.MustCompile(`(?i)(?:/ ?|per[ _-]?)(?:(s|sec|seconds?)|(m|min|minutes?)|(h|hr|hours?))(?:[^a-z]|$)` +
		`|(?:^|[^a-z])(?:([a-z]{1,3}ps|i?rate|sec|hz)|([rqt]pm)|([rqt]ph))(?:[^a-z]|$)`)
	secondsPer = []float64{1, 60, 3600, 1, 60, 3600}
	// levelName is that of something that is not counted at all.
	levelName   = regexp.MustCompile(`(?i)%|cpu|cores|util|concurren|in[ _-]?flight|active|connections|depth|length|backlog`)
	countName   = regexp.MustCompile(`(?i)count|increase|total|(^|[^a-z])sum([^a-z(]|$)`)
	counterName = regexp.MustCompile(`(?i)total|cumul|counter|_count([^a-z]|$)`)
	notARate    = regexp.MustCompile(`(?i)apps|https|maps|steps|drops|hops|groups`)
)

// unitSeconds is 0 unless a name or unit says that it is a rate.
func unitSeconds(name string) float64 {
	if match := perTime.FindStringSubmatch(notARate.ReplaceAllString(name, "")); match != nil {
		return secondsPer[slices.IndexFunc(match[1:], func(group string) bool { return group != "" })]
	}
	return 0
}

// kindOf works out what the values are, where there is no doubt.
func (s *Set) kindOf(one *series, samples []sample, step time.Duration) (Values, error) {
	whole, falls := true, 0
	for i, p := range samples {
		if whole = whole && p.value == math.Trunc(p.value); i > 0 && p.value < samples[i-1].value {
			falls++
		}
	}
	name := one.name + " " + one.unit
	switch {
	case unitSeconds(name) > 0:
		return Rate, nil
	case counterName.MatchString(name) && falls*20 < len(samples) && samples[0].value != samples[len(samples)-1].value && one.values != Count:
		return "", errors.New("it hardly ever falls, as a running total would: pass --values counter if it is one, or else --values rate or --values count")
	case one.values != "":
		return one.values, nil
	case step == time.Second, levelName.MatchString(name), !whole && !countName.MatchString(name):
		return Rate, nil
	case s.options.ScaleFree:
		s.note("whether the values are counts or rates makes no difference under --peak-pods")
		return Rate, nil
	}
	return "", fmt.Errorf("its values could be a rate a second or a count per %s: pass --values rate or --values count", text.Duration(step))
}

func (s *Set) toRates(one *series, samples []sample, values Values, step time.Duration) (_ []sample, err error) {
	if values == "" {
		if values, err = s.kindOf(one, samples, step); err != nil {
			return nil, err
		}
	}
	divisor := cmp.Or(unitSeconds(one.unit), unitSeconds(one.name), 1)
	switch values {
	case Counter:
		s.note("the values are a running total, whose rise a second is the load")
		for i := range len(samples) - 1 {
			rise := samples[i+1].value
			if rise >= samples[i].value {
				rise -= samples[i].value
			}
			samples[i].value = rise / samples[i+1].time.Sub(samples[i].time).Seconds()
		}
		return samples[:len(samples)-1], nil
	case Count:
		divisor = step.Seconds()
	case Rate:
	}
	if divisor != 1 {
		s.note("the values are amounts per %s, and were divided by %g", text.Duration(time.Duration(divisor*float64(time.Second))), divisor)
	}
	for i := range samples {
		samples[i].value /= divisor
	}
	return samples, nil
}

// fill gives the trace a point for each second that has samples: their mean.
func (s *Set) fill(t *Trace, samples []sample, step time.Duration, describe bool) {
	var (
		gaps, inSecond int
		missing        time.Duration
	)
	for i, p := range samples {
		at, last := min(int(p.time.Sub(t.Start)/time.Second), t.Seconds-1), len(t.Points)-1
		if inSecond++; last >= 0 && t.Points[last].At == at {
			t.Points[last].Value += (p.value - t.Points[last].Value) / float64(inSecond)
		} else {
			t.Points, inSecond = append(t.Points, Point{at, p.value}), 1
		}
		if i+1 == len(samples) {
			break
		}
		if apart, usual := samples[i+1].time.Sub(p.time), max(step, time.Second); apart.Seconds() > gapSteps*usual.Seconds() {
			gaps, missing = gaps+1, missing+apart-usual
			if s.options.Gaps == Zero {
				t.Points, inSecond = append(t.Points, Point{At: at + int(usual/time.Second)}), 0
			}
		}
	}
	filled := "keep the level before them; --gaps zero takes them for no load"
	if s.options.Gaps == Zero {
		filled = "count as no load"
	}
	switch {
	case gaps > 0 && describe:
		s.note("%s of %s in all: gaps %s", text.Count(gaps, "gap"), text.Duration(missing.Round(time.Second)), filled)
	case gaps > 0:
		s.note("gaps %s", filled)
	}
}
