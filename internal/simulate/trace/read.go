package trace

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Options resolve what is ambiguous in a file. If a file needs one that is empty, the error names its flag.
type Options struct {
	TimeColumn string
	DateOrder  DateOrder
	// Zone is the time zone of timestamps that have none. It is UTC if nil.
	Zone    *time.Location
	Decimal Decimal
	Values  Values
	// Interval is the time that a Count covers, if not that between two points. A log's requests are
	// counted over it.
	Interval time.Duration
	Gaps     Gaps
	Repeats  Repeats
	// ScaleFree says that the caller rescales the trace, so it does not matter whether the values are counts or
	// rates.
	ScaleFree bool
}

// Set is the series of one file or query.
type Set struct {
	options Options
	series  []*series
	// fromTable says that the series are a table's columns, so the file may really be a log of requests.
	fromTable bool
	// Notes say how the input was understood. Reading a series adds to them.
	Notes []string
}

// series is one column, before it is known what its values mean.
type series struct {
	name string
	// values is set if the source says what they are.
	values Values
	// stated says that the source leaves no doubt about values and unit, so nothing is guessed from the name.
	stated bool
	// step is the time between two points, if the source gives it. Only a series that omits idle intervals has one.
	step time.Duration
	// omitsIdle says that the source leaves out the intervals in which nothing was counted.
	omitsIdle bool
	// events says that the rows are known to be separate events, each with a count.
	events bool
	// unit is the one that its values carried, if any.
	unit string
	// read parses the values. It is called only when the series is picked, so that an error in another series does
	// no harm.
	read func() ([]sample, error)
	// counted is set in place of read for the requests of a log, which need no interpreting.
	counted *Trace
}

func (one *series) state(values Values) {
	one.values = values
	one.stated = true
}

// sample is one value of a series. The value is NaN if it is missing.
type sample struct {
	time  time.Time
	value float64
	// covers is the length of the sample's interval, if the source gives one for each sample.
	covers time.Duration
	// line is the sample's line in the file, or 0 if it does not come from a table.
	line int
}

func (s *Set) note(format string, args ...any) {
	note := fmt.Sprintf(format, args...)
	if !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}

// Read reads a table with any separator, a monitoring service's JSON, or a log of requests. Any may be gzipped.
func Read(content io.Reader, options Options) (*Set, error) {
	unpacked, err := unpack(content)
	if err != nil {
		return nil, err
	}
	options.Zone = cmp.Or(options.Zone, time.UTC)
	s := &Set{options: options}
	isLog, err := s.readLog(unpacked)
	if err == nil && !isLog {
		err = s.readSeries(unpacked)
	}
	if err != nil {
		return nil, err
	}
	if len(s.series) == 0 {
		return nil, errors.New("it holds no series: check the query and the time range that it was exported with")
	}
	return s, nil
}

func (s *Set) readSeries(content io.Reader) error {
	decoded, err := readWhole(content)
	if err != nil {
		return err
	}
	switch trimmed := bytes.TrimSpace(decoded); {
	case len(trimmed) == 0:
		return errors.New("it is empty")
	case looksLikeJSON.Match(trimmed):
		return s.readJSON(trimmed)
	}
	err = s.readTable(string(decoded))
	if before, _, found := bytes.Cut(decoded, []byte("\n{")); found && errors.Is(err, errNoDataRows) {
		return fmt.Errorf("line %d starts JSON, but other text comes before it: remove that text",
			bytes.Count(before, []byte("\n"))+2)
	}
	return err
}

// Load returns the series that a name picks, as a rate. With sum, it adds up all
// that the name picks.
func (s *Set) Load(name string, sum bool) (*Trace, error) {
	picked, err := s.pick(name, sum)
	if err != nil {
		return nil, err
	}
	var parts []*Trace
	for i, one := range picked {
		part, err := s.toTrace(one, s.options.Values, len(picked) == 1)
		switch {
		case errors.Is(err, errOneValue) && len(picked) > 1 && s.options.Values == Count:
			// A label such as an order's number makes a series of each row, and none of them may be lost.
			return s.toTrace(pool(picked), Count, true)
		case errors.Is(err, errTooFewValues) && (len(parts) > 0 || i+1 < len(picked)):
			s.note("series with fewer than two values were left out")
		case err != nil:
			return nil, fmt.Errorf("%s: %w", quoted(one.name), err)
		default:
			parts = append(parts, part)
		}
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return sumOf(fmt.Sprintf("the sum of %d series", len(parts)), parts)
}

// Gauge returns a series with its values as they are, such as a queue's length.
func (s *Set) Gauge(name string) (*Trace, error) {
	picked, err := s.pick(name, false)
	if err != nil {
		return nil, err
	}
	level, err := s.toTrace(picked[0], Rate, false)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", quoted(picked[0].name), err)
	}
	return level, nil
}

// pick finds series by their whole name, or else by their number in the list, or else by a part of their name.
func (s *Set) pick(name string, several bool) ([]*series, error) {
	matching := func(match func(*series) bool) []*series {
		return slices.DeleteFunc(slices.Clone(s.series), func(one *series) bool { return !match(one) })
	}
	picked := matching(func(one *series) bool { return name == "" || strings.EqualFold(one.name, name) })
	n, err := strconv.Atoi(name)
	if len(picked) == 0 && err == nil && n >= 1 && n <= len(s.series) {
		picked = s.series[n-1 : n]
	}
	if len(picked) == 0 {
		picked = matching(func(one *series) bool {
			return strings.Contains(strings.ToLower(one.name), strings.ToLower(name))
		})
	}
	switch {
	case len(picked) == 0:
		return nil, fmt.Errorf("no series is named %s; there %s", quoted(name), s.list(s.series))
	case len(picked) > 1 && !several:
		hint := ""
		if s.fromTable {
			hint = "; if each row is one request, pass --values rows"
		}
		return nil, fmt.Errorf("say which series with --column (a name, a part of one, or a number), "+
			"or add them up with --sum; there %s%s", s.list(picked), hint)
	}
	return picked, nil
}

func (s *Set) list(some []*series) string {
	const most = 10
	var names []string
	for _, one := range some[:min(len(some), most)] {
		names = append(names, fmt.Sprintf("%d %s", slices.Index(s.series, one)+1, quoted(one.name)))
	}
	if len(some) == 1 {
		return "is " + names[0]
	}
	if len(some) > most {
		names = append(names, fmt.Sprint(len(some)-most, " more"))
	}
	return "are " + text.List(names)
}

func quoted(s string) string { return `"` + text.Line(s, 140) + `"` }
