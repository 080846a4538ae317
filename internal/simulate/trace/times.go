package trace

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// defaultStart, a Monday, is where traces without dates begin.
var defaultStart = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

// epochUnit returns the unit in which a number is a time between 1973 and 2128.
func epochUnit(n float64) (time.Duration, string) {
	for i, name := range []string{"seconds", "milliseconds", "microseconds", "nanoseconds"} {
		if scale := math.Pow(1000, float64(i)); n >= 1e8*scale && n < 5e9*scale {
			return time.Second / time.Duration(scale), name
		}
	}
	return 0, ""
}

// parseEpoch parses a number since 1970, in whichever unit makes it a likely time.
func parseEpoch(cell string) (time.Time, bool) {
	n, err := strconv.ParseFloat(cell, 64)
	unit, _ := epochUnit(n)
	if err != nil || unit == 0 {
		return time.Time{}, false
	}
	return time.Unix(0, int64(n*float64(unit))).Round(time.Millisecond), true
}

func timeNumber(cell string) (float64, bool) {
	// Most are whole numbers, and a log has millions.
	if whole, err := strconv.ParseUint(cell, 10, 64); err == nil {
		return float64(whole), true
	}
	n, ok := splitNumber(cell)
	mark, _ := n.decimal()
	value, _, valid := n.value(cmp.Or(mark, DecimalPoint))
	return value, ok && valid && n.unit == ""
}

// parseUnambiguous parses the formats that have only one reading, such as RFC 3339.
func parseUnambiguous(cell string, zone *time.Location) (time.Time, bool) {
	if len(cell) < 12 {
		return time.Time{}, false
	}
	for _, layout := range []string{
		time.RFC3339, "20060102T150405Z0700", "20060102T150405", "20060102150405", "200601021504",
	} {
		if t, err := time.ParseInLocation(layout, cell, zone); err == nil && t.Year() >= 1970 && t.Year() < 2200 {
			return t, true
		}
	}
	return time.Time{}, false
}

// isDate reports whether a cell is written as a date or a time of day, as opposed to a plain number.
func isDate(cell string) bool {
	_, ok := parseUnambiguous(cell, time.UTC)
	if !ok {
		_, ok = parseDate(cell)
	}
	return ok
}

func isTime(cell string) bool {
	_, ok := timeNumber(cell)
	return ok || isDate(cell)
}

// readTimes gives each row its time.
func (t *table) readTimes() error {
	if !isDate(t.timeOf(&t.rows[0])) {
		return t.readNumberedTimes()
	}
	order, err := t.dateOrder()
	if err != nil {
		return err
	}
	var previous time.Time
	for i := range t.rows {
		r := &t.rows[i]
		cell := t.timeOf(r)
		var ok bool
		r.time, ok = parseUnambiguous(cell, t.options.Zone)
		if !ok {
			w, ok := parseDate(cell)
			if !ok {
				return t.notATime(r)
			}
			if r.time, err = w.resolve(order, t.options.Zone, previous); err != nil {
				return fmt.Errorf("line %d: %s %w", r.line, quoted(cell), err)
			}
			if i == 0 {
				t.noteDateFormat(w, order)
			}
		}
		previous = r.time
	}
	return nil
}

var errNotATime = errors.New("is not a time like the others: correct or remove that row")

func (t *table) notATime(r *row) error {
	return fmt.Errorf("line %d: %s %w", r.line, quoted(t.timeOf(r)), errNotATime)
}

func (s *Set) noteDateFormat(first dateParts, order DateOrder) {
	switch {
	case first.timeOnly:
		s.note("times have no date, so the trace starts on a Monday")
	case first.ambiguousOrder && order == DayFirst:
		s.note("dates have the day first")
	case first.ambiguousOrder && order == MonthFirst:
		s.note("dates have the month first")
	}
	if !first.hasOffset {
		s.note("times are taken as %s (--time-zone)", s.options.Zone)
	}
}

// dateOrder works out whether the day or the month comes first, by looking for a number above 12.
func (t *table) dateOrder() (DateOrder, error) {
	first, _ := parseDate(t.timeOf(&t.rows[0]))
	if t.options.DateOrder != "" || !first.ambiguousOrder {
		return t.options.DateOrder, nil
	}
	if first.ambiguousYear {
		return "", fmt.Errorf("line %d: %s could have the year, the day or the month first: pass --date-order ymd, "+
			"dmy or mdy", t.rows[0].line, quoted(t.timeOf(&t.rows[0])))
	}
	var ambiguous *row
	for i := range t.rows {
		w, _ := parseDate(t.timeOf(&t.rows[i]))
		if order := w.evidentOrder(); order != "" {
			return order, nil
		}
		if w.day != w.month && ambiguous == nil {
			ambiguous = &t.rows[i]
		}
	}
	if ambiguous == nil {
		return DayFirst, nil
	}
	return "", fmt.Errorf("line %d: %s could have the day or the month first: "+
		"pass --date-order dmy or --date-order mdy", ambiguous.line, quoted(t.timeOf(ambiguous)))
}

// ParseTime parses the value of a flag. It accepts only times that are unambiguous.
func ParseTime(s string) (time.Time, error) {
	if t, ok := parseUnambiguous(s, time.UTC); ok {
		return t, nil
	}
	if seconds, err := strconv.ParseInt(s, 10, 64); err == nil && seconds >= 1e8 && seconds < 5e9 {
		return time.Unix(seconds, 0), nil
	}
	if w, ok := parseDate(strings.TrimSpace(s)); ok && !w.ambiguousOrder && !w.timeOnly {
		if t, err := w.resolve("", time.UTC, time.Time{}); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s is not a time such as 2026-03-01T12:00:00Z", quoted(s))
}
