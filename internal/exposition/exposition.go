// Package exposition reads a few series from a page of Prometheus metrics, in
// text, OpenMetrics or protobuf form.
//
// It passes over the other series without parsing them, which is what makes it
// affordable to read every pod every second. No error quotes the page.
package exposition

import (
	"bufio"
	"errors"
	"io"
	"mime"
	"strings"
	"sync"
	"time"
)

const (
	// MaxSeries is how many series of the wanted names a page may have.
	MaxSeries = 10_000
	// maxKept bounds the memory that they take, counting labelSize for each label
	// beside its text.
	maxKept, labelSize = 4 << 20, 32
	// maxLine is the longest line that is parsed. Others may be of any length.
	maxLine = 32 << 10
)

// Fault is what is wrong with a page, in words that are safe to show.
type Fault string

func (f Fault) Error() string { return string(f) }

// Series is one line of a page.
type Series struct {
	Name   string
	Labels []Label
	Value  float64
	// Time is zero unless the page gives one.
	Time time.Time
	// Cumulative says that the value is a running total: a counter, or the count,
	// sum or a bucket of a histogram or summary.
	Cumulative bool
}

// Label is a name and its value.
type Label struct{ Name, Value string }

// Label returns a label's value, which is empty if it is not there.
func (s *Series) Label(name string) string {
	for _, label := range s.Labels {
		if label.Name == name {
			return label.Value
		}
	}
	return ""
}

// Names is the set of metric names to read.
type Names map[string]bool

// parser is one pass over a page.
type parser struct {
	page   *bufio.Reader
	wanted Names
	found  []Series
	kept   int
}

var buffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, maxLine) }}

// Parse returns the series of the wanted names. A page of an unknown content
// type is taken for text.
func Parse(page io.Reader, contentType string, wanted Names) ([]Series, error) {
	p := parser{page: buffers.Get().(*bufio.Reader), wanted: wanted}
	p.page.Reset(page)
	defer func() {
		p.page.Reset(nil)
		buffers.Put(p.page)
	}()

	var err error
	switch mediaType, _, _ := mime.ParseMediaType(contentType); mediaType {
	case "application/vnd.google.protobuf":
		err = p.readProtobuf()
	default:
		err = p.readText(mediaType == "application/openmetrics-text")
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutShort
	}
	if err != nil {
		return nil, err
	}
	return p.found, nil
}

const (
	errCutShort      = Fault("the page is cut short")
	errTooManySeries = Fault("the page has more than 10,000 series of the names asked for, or 4 MiB of their labels: expose a total")
)

func (p *parser) add(s Series) error {
	for _, label := range s.Labels {
		p.kept += labelSize + len(label.Name) + len(label.Value)
	}
	if len(p.found) == MaxSeries || p.kept > maxKept {
		return errTooManySeries
	}
	p.found = append(p.found, s)
	return nil
}

// cumulative goes by the type that was declared for a family, or else by the name.
func cumulative(name, family, declared string) bool {
	suffix, inFamily := strings.CutPrefix(name, family)
	switch {
	case !inFamily:
	case declared == "gauge" && suffix == "":
		return false
	case declared == "counter" && suffix == "":
		return true
	case declared == "histogram", declared == "summary":
		if suffix == "_sum" || suffix == "_count" || suffix == "_bucket" {
			return true
		}
	}
	return strings.HasSuffix(name, "_total")
}

// plausible keeps a timestamp in milliseconds to the years that JSON can hold.
func plausible(stamp float64) bool { return stamp > 0 && stamp < 2.5e14 }
