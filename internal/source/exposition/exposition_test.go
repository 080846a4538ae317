package exposition

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
)

var wanted = Names{
	"pool":        true,
	"hits_total":  true,
	"took_sum":    true,
	"took_count":  true,
	"took_bucket": true,
	"size":        true,
	"size_count":  true,
	"my.dotted":   true,
}

func collect(into *[]Series) Visitor {
	return func(s *Series) error {
		kept := *s
		kept.Labels = slices.Clone(s.Labels)
		*into = append(*into, kept)
		return nil
	}
}

func parseAll(page io.Reader, contentType string, wanted Names) (all []Series, err error) {
	err = Parse(page, contentType, wanted, collect(&all))
	return all, err
}

func fetchAll(t *testing.T, handler http.HandlerFunc) (all []Series, err error) {
	server := httptest.NewServer(handler)
	defer server.Close()
	limits := limiter.NewLimits(limiter.DefaultMemory)
	ctx, task := limits.Start(t.Context(), limiter.Owner{}, time.Minute, 0)
	defer task.End()
	request := Request{
		Transport: server.Client().Transport, URL: server.URL, Task: task, Wanted: wanted, Visit: collect(&all),
	}
	_, err = Fetch(ctx, request)
	return all, err
}

func lines(all []Series) (parts []string) {
	for _, s := range all {
		// OpenMetrics alone writes 1 as 1.0.
		slices.SortFunc(s.Labels, func(a, b Label) int { return strings.Compare(a.Name, b.Name) })
		parts = append(parts,
			strings.ReplaceAll(fmt.Sprintf("%s%q %g %t", s.Name, s.Labels, s.Value, s.Cumulative), `.0"`, `"`))
	}
	slices.Sort(parts)
	return parts
}

// pages gives the same metrics in each format, as the Go client writes them.
func pages(t testing.TB) map[expfmt.Format][]byte {
	pool := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "pool", Help: "pool 7"}, []string{"db"})
	pool.WithLabelValues("a \"b\" \\ } # ,\n\u00e9").Set(-1.5e9)
	hits := prometheus.NewCounter(prometheus.CounterOpts{Name: "hits_total"})
	hits.(prometheus.ExemplarAdder).AddWithExemplar(3, prometheus.Labels{"trace": "x"})
	took := prometheus.NewHistogram(prometheus.HistogramOpts{Name: "took", Buckets: []float64{1}})
	took.Observe(0.5)
	size := prometheus.NewSummary(prometheus.SummaryOpts{Name: "size", Objectives: map[float64]float64{0.5: 0.1}})
	size.Observe(4)
	registry := prometheus.NewRegistry()
	registry.MustRegister(pool, hits, took, size, prometheus.NewGauge(prometheus.GaugeOpts{Name: "pool_size"}),
		prometheus.NewGauge(prometheus.GaugeOpts{Name: "my.dotted"}))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	all := map[expfmt.Format][]byte{}
	for _, kind := range []expfmt.FormatType{expfmt.TypeTextPlain, expfmt.TypeOpenMetrics, expfmt.TypeProtoDelim} {
		var page bytes.Buffer
		format := expfmt.NewFormat(kind).WithEscapingScheme(model.NoEscaping)
		encoder := expfmt.NewEncoder(&page, format)
		for _, family := range families {
			_ = encoder.Encode(family)
		}
		_ = encoder.(expfmt.Closer).Close()
		all[format] = page.Bytes()
	}
	return all
}

func TestEveryFormatReadsAlike(t *testing.T) {
	want := []string{
		`hits_total[] 3 true`, `my.dotted[] 0 false`, `pool[{"db" "a \"b\" \\ } # ,\né"}] -1.5e+09 false`,
		`size[{"quantile" "0.5"}] 4 false`, `size_count[] 1 true`,
		`took_bucket[{"le" "+Inf"}] 1 true`, `took_bucket[{"le" "1"}] 1 true`, `took_count[] 1 true`,
		`took_sum[] 0.5 true`,
	}
	for format, page := range pages(t) {
		got, err := parseAll(bytes.NewReader(page), string(format), wanted)
		if diff := cmp.Diff(want, lines(got)); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", format, err, diff)
		}
		if _, err := parseAll(bytes.NewReader(page[:len(page)-3]), string(format), wanted); err == nil {
			t.Errorf("%s: a page that is cut short passes", format)
		}
	}
}

func TestPagesWrittenByHand(t *testing.T) {
	page := "\ufeffpool 1\r\n  pool\t{ a = \"b\" , }  2  1700000000000\r\nbroken{ 3\npool.other 4\nlong{a=\"" +
		strings.Repeat("x", 3*maxLine) + "\"} 1\n" +
		"hits_total 5\n# TYPE hits_total gauge\nhits_total 6\n# TYPE pool counter\npool NaN"
	got, err := parseAll(strings.NewReader(page), "", wanted)
	want := []string{
		`hits_total[] 5 true`, `hits_total[] 6 false`, `pool[] 1 false`, `pool[] NaN true`, `pool[{"a" "b"}] 2 false`,
	}
	if diff := cmp.Diff(want, lines(got)); diff != "" || err != nil || got[1].Time.Unix() != 1700000000 {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestFetchKeepsToItsLimitsAndEchoesNothing(t *testing.T) {
	var elsewhere bool
	say := func(page string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) }
	}
	for want, handler := range map[string]http.HandlerFunc{
		"line 2 of the page is malformed": say("pool 1\npool secret\n"),
		"line 1 is longer than 32 KiB":    say("pool{secret=\"" + strings.Repeat("x", maxLine)),
		"more than 256 labels":            say("pool{" + strings.Repeat(`a="",`, 1000) + "} 1\n"),
		"status 403": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "secret", http.StatusForbidden)
		},
		"no redirect is followed": func(w http.ResponseWriter, r *http.Request) {
			elsewhere = r.URL.Path == "/secret"
			http.Redirect(w, r, "/secret", http.StatusFound)
		},
		"larger than 16 MiB": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			bomb, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
			defer bomb.Close()
			_, _ = bomb.Write(bytes.Repeat([]byte("x"), maxPage+1))
		},
		"cut short": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "pool 12")
		},
		"the request failed": func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := w.(http.Hijacker).Hijack()
			fmt.Fprint(conn, "-ERR secret\r\n\r\n")
			conn.Close()
		},
	} {
		_, err := fetchAll(t, handler)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") || elsewhere {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAPageThatEndsInMidLineIsNotBelieved(t *testing.T) {
	const (
		untilClosed = "HTTP/1.0 200 OK\r\n\r\n"
		chunked     = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	)
	for answer, whole := range map[string]bool{
		untilClosed + "pool 100\n":                                  true,
		untilClosed + "pool 1":                                      false,
		untilClosed + "pool 1\npo":                                  false,
		untilClosed + "pool 1\n# " + strings.Repeat("x", 2*maxLine): false,
		chunked + "9\r\npool 100\n\r\n0\r\n\r\n":                    true,
		chunked + "9\r\npool 100\n\r\n":                             false,
		// A proxy has put a page that was cut short into chunks.
		chunked + "6\r\npool 1\r\n0\r\n\r\n":                                              false,
		"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\npool 100":                            true,
		"HTTP/1.0 200 OK\r\nContent-Type: " + openMetricsType + "\r\n\r\npool 100\n# EOF": true,
	} {
		got, err := fetchAll(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := w.(http.Hijacker).Hijack()
			fmt.Fprint(conn, answer)
			conn.Close()
		})
		if whole && (err != nil || len(got) != 1 || got[0].Value != 100) {
			t.Errorf("%.80q gives %v, %v", answer, got, err)
		}
		if !whole && (err == nil || !strings.Contains(err.Error(), "cut short")) {
			t.Errorf("%.80q gives %v, want it to be cut short", answer, err)
		}
	}
}

func TestAShortPatternCannotCompileToAHugeOne(t *testing.T) {
	if _, err := ParseSelector(`a{b=~"` + strings.Repeat("x{1000}", 100) + `"}`); !errors.Is(err, ErrLargePatterns) {
		t.Errorf("got %v", err)
	}
	if _, err := ParseSelector(`a{b=~"/api/[0-9a-f]{32}/(` + strings.Repeat("orders|", 130) + `users)"}`); err != nil {
		t.Error(err)
	}
}

func TestSelectors(t *testing.T) {
	series := &Series{Name: "a", Labels: []Label{{"path", "/api/v1"}, {"code", "200"}}}
	for text, want := range map[string]bool{
		`a`: true, `b`: false, ` a { } `: true, `{"a", "code"="200"}`: true, `a{path='/api/v1',}`: true,
		`a{code!="200"}`: false, `a{absent=""}`: true,
		`a{code=~"2\d\d"}`: true, `a{code=~"2\\d\\d"}`: true, "a{code=~`20`}": false, `a{code=~"5..|2"}`: false,
		`a{code!~"5..", path=~"/api.*"}`: true,
	} {
		if s, err := ParseSelector(text); err != nil || s.Matches(series) != want {
			t.Errorf("%s: %v, want %t", text, err, want)
		}
	}
	for _, text := range []string{
		``, `{a="b"}`, `a{b}`, `a{b=c}`, `a{b="c"`, `a{b="c" d="e"}`, `a{b=~"("}`, `a{b=~"x)|(y"}`,
		`rate(a[1m])`, `a + b`,
	} {
		if _, err := ParseSelector(text); err == nil {
			t.Errorf("%s passes", text)
		}
	}
}

// FuzzText compares the parser with Prometheus's own: it must accept the pages that one accepts, and read the same.
func FuzzText(f *testing.F) {
	f.Add("# TYPE pool gauge\npool{a=\"b\\n\",c=\"\\\\\"} 1.5 17\npool 2\nother 3\n")
	f.Add("{\"pool\",\"a.b\"=\"c\"} +Inf\n")
	f.Fuzz(compareWithPrometheus)
}

func compareWithPrometheus(t *testing.T, page string) {
	got, err := parseAll(strings.NewReader(page), "text/plain", Names{"pool": true})
	reference := expfmt.NewTextParser(model.UTF8Validation)
	families, referenceErr := reference.TextToMetricFamilies(strings.NewReader(page))
	// Prometheus's parser also takes names that are partly in quotes, which no exporter writes.
	if referenceErr != nil || strings.Contains(page, "summary") ||
		strings.Contains(page, "histogram") || unusualName.MatchString(page) {
		return
	}
	if err != nil {
		if len(page) < maxLine && strings.Count(page, "=") <= maxLabels {
			t.Fatalf("a valid page within the limits is refused: %v", err)
		}
		return
	}
	want := families["pool"].GetMetric()
	if len(got) != len(want) {
		t.Fatalf("%d series, want %d", len(got), len(want))
	}
	for i, m := range want {
		value := m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetUntyped().GetValue()
		if value != got[i].Value && !math.IsNaN(value) {
			t.Errorf("%g, want %g", got[i].Value, value)
		}
		for _, label := range m.GetLabel() {
			if value := got[i].Label(label.GetName()); value != label.GetValue() {
				t.Errorf("%s is %q, want %q", label.GetName(), value, label.GetValue())
			}
		}
	}
}

var unusualName = regexp.MustCompile(
	`(?m)^\s*(\w*"|pool[^{\s]|[^\s\w#{]|\{[^"]|\{"pool"[^,}])|^\s*pool\s*\{\s*"|[{,]\s*\w+"`)

func FuzzAnyFormat(f *testing.F) {
	for format, page := range pages(f) {
		f.Add(string(format), page)
	}
	f.Fuzz(func(t *testing.T, format string, page []byte) {
		got, _ := parseAll(bytes.NewReader(page), format, wanted)
		for _, s := range got {
			if _, err := s.Time.MarshalJSON(); err != nil || !wanted[s.Name] {
				t.Errorf("%+v, %v", s, err)
			}
		}
	})
}

func FuzzSelector(f *testing.F) {
	f.Add(`a{b=~"c\d",'e'!="f"}`)
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := ParseSelector(text); err == nil && (s.Name == "" || s.Matches(&Series{Name: s.Name + "x"})) {
			t.Errorf("%+v", s)
		}
	})
}

func TestSkippedLinesHideNoSeriesAndAreCounted(t *testing.T) {
	// The page is several buffers long, so that lines span the ends of buffers.
	var page strings.Builder
	const rounds = 3000
	for i := range rounds {
		fmt.Fprintf(&page, "other %d\npo 1\npool_size 1\npool %d\n", i, i)
	}
	page.WriteString("pool x\n")
	many := Names{"pool": true}
	for i := range maxSieveNames {
		many[fmt.Sprint("pool_", i)] = true
	}
	for _, names := range []Names{{"pool": true}, many} {
		for _, reader := range []func(io.Reader) io.Reader{iotest.HalfReader, iotest.OneByteReader} {
			got, err := parseAll(reader(strings.NewReader(page.String())), "", names)
			want := fmt.Sprint("line ", 4*rounds+1, " of")
			if len(got) != rounds || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("with %d names there are %d series, and the error %v", len(names), len(got), err)
			}
		}
	}
}
