package exposition

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
)

// textParser reads the text format, and OpenMetrics.
type textParser struct {
	*parser
	openMetrics bool
	// declaration is the rest of the last TYPE line.
	declaration []byte
	ended       bool
}

func (p *parser) readText(openMetrics bool) error {
	t := textParser{parser: p, openMetrics: openMetrics}
	for number := 1; ; number++ {
		line, err := p.page.ReadSlice('\n')
		if number == 1 {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			if p.wanted[string(line[:nameLength(line)])] {
				return Fault(fmt.Sprintf("line %d is longer than %d KiB", number, maxLine>>10))
			}
			for line = nil; errors.Is(err, bufio.ErrBufferFull); {
				_, err = p.page.ReadSlice('\n')
			}
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if err := t.readLine(bytes.TrimSpace(line), number); err != nil {
			return err
		}
		switch {
		case err == nil:
		case openMetrics && !t.ended:
			return errCutShort
		default:
			return nil
		}
	}
}

func (t *textParser) readLine(line []byte, number int) error {
	switch {
	case len(line) == 0:
		return nil
	case line[0] == '#':
		comment := bytes.TrimSpace(line[1:])
		if declaration, is := bytes.CutPrefix(comment, []byte("TYPE")); is {
			t.declaration = append(t.declaration[:0], declaration...)
		}
		t.ended = string(comment) == "EOF"
		return nil
	case line[0] == '{':
		// Its name is in quotes, anywhere between the braces.
	default:
		n := nameLength(line)
		if !t.wanted[string(line[:n])] || n < len(line) && !strings.ContainsRune("{ \t", rune(line[n])) {
			return nil
		}
	}

	s := scanner{rest: string(line)}
	name, terms := s.series()
	if !t.wanted[name] {
		return nil
	}
	series, ok := t.readValue(s.rest)
	for _, term := range terms {
		series.Labels, ok = append(series.Labels, Label{strings.Clone(term.name), term.value}), ok && term.operator == "="
	}
	if !ok || s.failed {
		return Fault(fmt.Sprintf("line %d of the page is malformed", number))
	}
	family, declared := t.family()
	// Clones, so that what is kept does not hold on to the whole line.
	series.Name, series.Cumulative = strings.Clone(name), cumulative(name, family, declared)
	return t.add(series)
}

func (t *textParser) family() (name, declared string) {
	s := scanner{rest: string(t.declaration)}
	if name = s.name(); name == "" {
		name = s.quoted()
	}
	return name, strings.ToLower(s.name())
}

// readValue reads a value and any timestamp, and passes over an exemplar.
func (t *textParser) readValue(text string) (series Series, ok bool) {
	text, _, _ = strings.Cut(text, "#")
	fields := strings.Fields(text)
	if len(fields) == 0 || len(fields) > 2 {
		return series, false
	}
	var err error
	if series.Value, err = strconv.ParseFloat(fields[0], 64); err != nil || len(fields) == 1 {
		return series, err == nil
	}
	stamp, err := strconv.ParseFloat(fields[1], 64)
	if t.openMetrics {
		stamp *= 1000
	}
	if plausible(stamp) {
		series.Time = time.UnixMilli(int64(math.Round(stamp)))
	}
	return series, err == nil
}
