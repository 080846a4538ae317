// Package exposition reads a few series from a page of Prometheus metrics, in
// text, OpenMetrics or protobuf form.
//
// It skips the other series without parsing them, and keeps no series, which makes it cheap enough to scrape every pod
// every second. No error quotes the page.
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

// maxLine is the length in bytes of the longest line that is parsed. A line that is skipped may have any length.
const maxLine = 32 << 10

// PageError says what is wrong with a page. It quotes nothing from the page, so it is safe to show to a tenant.
type PageError string

func (e PageError) Error() string { return string(e) }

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
	// Buckets is nil unless the series is a native histogram. It then has the buckets above zero, and Value is the
	// count of all observations.
	Buckets []Bucket
}

// Label is a name and its value.
type Label struct{ Name, Value string }

// Label returns a label's value, which is empty if it is not there.
func (s *Series) Label(name string) string {
	value, _ := s.Lookup(name)
	return value
}

// Lookup returns a label's value, and whether the series has the label.
func (s *Series) Lookup(name string) (value string, exists bool) {
	for _, label := range s.Labels {
		if label.Name == name {
			return label.Value, true
		}
	}
	return "", false
}

// Names is the set of metric names to read.
type Names map[string]bool

// Visitor is called with each series that has a wanted name. An error from it ends the parsing. The series and its
// labels are reused once it returns. Their strings are substrings of a whole line, so clone any that you keep.
//
// A page can still turn out to be damaged after some of its series were visited.
type Visitor func(*Series) error

// parser is one pass over a page.
type parser struct {
	page   *bufio.Reader
	wanted Names
	visit  Visitor
	// yield is called between two series, where other work may take its turn.
	yield func() error
	// knownLength says that the response had a Content-Length, so that a truncated page would have been noticed.
	knownLength bool
	// native says that a native histogram is visited too, as one series with the name of its family.
	native bool
}

var buffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, maxLine) }}

// Parse visits the series of a page that is known to be complete. An unknown content type is parsed as text.
func Parse(page io.Reader, contentType string, wanted Names, visit Visitor) error {
	p := parser{wanted: wanted, visit: visit, yield: func() error { return nil }, knownLength: true}
	return p.parse(page, mediaTypeOf(contentType))
}

const (
	protobufType    = "application/vnd.google.protobuf"
	openMetricsType = "application/openmetrics-text"
)

func mediaTypeOf(contentType string) string {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	return mediaType
}

func (p *parser) parse(page io.Reader, mediaType string) (err error) {
	p.page = buffers.Get().(*bufio.Reader)
	p.page.Reset(page)
	defer func() {
		p.page.Reset(nil)
		buffers.Put(p.page)
	}()

	if mediaType == protobufType {
		err = p.readProtobuf()
	} else {
		err = p.readText(mediaType == openMetricsType)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

const (
	errCutShort     = PageError("the page is cut short")
	errUnterminated = PageError("the page may be cut short: end its last line with a newline, or send a Content-Length")
)

// cumulative reports whether a series is a running total, by its family's declared type or else by its name.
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

// plausible reports whether a timestamp in milliseconds is within the years that JSON can encode.
func plausible(stamp float64) bool { return stamp > 0 && stamp < 2.5e14 }
