package exposition

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

const (
	errNotProtobuf = PageError("the page has the content type of protobuf, but is not valid protobuf")
	// maxFamily is the size in bytes of the largest metric family that is decoded. Decoding takes many times as much
	// memory.
	maxFamily = 256 << 10
)

// readProtobuf reads length-delimited metric families.
func (p *parser) readProtobuf() error {
	var message bytes.Buffer
	for {
		_, err := p.page.Peek(1)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		size, err := binary.ReadUvarint(p.page)
		if err != nil || size > maxPage {
			return errNotProtobuf
		}
		head, _ := p.page.Peek(min(int(size), 1024))
		var into io.Writer = &message
		if name, known := leadingName(head); known && !p.wantsFamily(name) {
			into = io.Discard
		} else if size > maxFamily {
			return PageError("a selected metric family is larger than 256 KiB: expose a total, or serve text")
		}
		message.Reset()
		_, err = io.CopyN(into, p.page, int64(size))
		if errors.Is(err, io.EOF) {
			return errCutShort
		}
		if err != nil {
			return err
		}
		var family dto.MetricFamily
		if proto.Unmarshal(message.Bytes(), &family) != nil {
			return errNotProtobuf
		}
		if err := p.addFamily(&family); err != nil {
			return err
		}
		// Yield only between families, so that no decoded family is held in memory while waiting.
		if err := p.yield(); err != nil {
			return err
		}
	}
}

// leadingName returns a family's name if it is the first field. Encoders put it there, but the format does not require
// that.
func leadingName(message []byte) (name string, known bool) {
	field, kind, n := protowire.ConsumeTag(message)
	if n < 0 || field != 1 || kind != protowire.BytesType {
		return "", false
	}
	name, n = protowire.ConsumeString(message[n:])
	return name, n >= 0
}

func (p *parser) wantsFamily(name string) bool {
	return p.wanted[name] || p.wanted[name+"_sum"] || p.wanted[name+"_count"] || p.wanted[name+"_bucket"]
}

// addFamily visits each metric as the series that the text format would have for it.
func (p *parser) addFamily(family *dto.MetricFamily) (err error) {
	declared := strings.ToLower(family.GetType().String())
	for _, m := range family.GetMetric() {
		var buckets []Bucket
		add := func(suffix string, value float64, extra ...Label) {
			name := family.GetName() + suffix
			if !p.wanted[name] || err != nil {
				return
			}
			s := Series{Name: name, Value: value, Cumulative: cumulative(name, family.GetName(), declared)}
			s.Buckets = buckets
			for _, label := range m.GetLabel() {
				s.Labels = append(s.Labels, Label{label.GetName(), label.GetValue()})
			}
			s.Labels = append(s.Labels, extra...)
			if plausible(float64(m.GetTimestampMs())) {
				s.Time = time.UnixMilli(m.GetTimestampMs())
			}
			err = p.visit(&s)
		}
		if h := m.GetHistogram(); p.native && p.wanted[family.GetName()] && isNative(h) && err == nil {
			buckets, err = positiveBuckets(h)
			add("", cmp.Or(h.GetSampleCountFloat(), float64(h.GetSampleCount())))
			buckets = nil
		}
		expandMetric(m, add)
	}
	return err
}

func expandMetric(m *dto.Metric, add func(suffix string, value float64, extra ...Label)) {
	bound := func(name string, value float64) Label { return Label{name, strconv.FormatFloat(value, 'g', -1, 64)} }
	switch {
	case m.Gauge != nil:
		add("", m.GetGauge().GetValue())
	case m.Counter != nil:
		add("", m.GetCounter().GetValue())
	case m.Untyped != nil:
		add("", m.GetUntyped().GetValue())
	case m.Summary != nil:
		for _, q := range m.GetSummary().GetQuantile() {
			add("", q.GetValue(), bound("quantile", q.GetQuantile()))
		}
		add("_sum", m.GetSummary().GetSampleSum())
		add("_count", float64(m.GetSummary().GetSampleCount()))
	case m.Histogram != nil:
		h := m.GetHistogram()
		count := cmp.Or(h.GetSampleCountFloat(), float64(h.GetSampleCount()))
		for _, b := range h.GetBucket() {
			add("_bucket", cmp.Or(b.GetCumulativeCountFloat(), float64(b.GetCumulativeCount())),
				bound("le", b.GetUpperBound()))
		}
		if !slices.ContainsFunc(h.GetBucket(), func(b *dto.Bucket) bool { return math.IsInf(b.GetUpperBound(), 1) }) {
			add("_bucket", count, bound("le", math.Inf(1)))
		}
		add("_sum", h.GetSampleSum())
		add("_count", count)
	}
}
