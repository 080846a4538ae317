// Package series reads back from Prometheus what it scraped, for every command that looks at the past. It hides the
// ways in which one cluster's series come to differ from those that were served: renamed labels, and the labels of
// targets, replicas and clusters.
package series

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
	"github.com/bellows-autoscaler/bellows/internal/source/promql"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// exported is what Prometheus puts before a label that clashes with one of the target's, unless honor_labels is set.
// A ServiceMonitor gives its targets the labels namespace, pod and container.
const exported = "exported_"

// maxNotes keeps a server that words each warning differently from filling the output.
const maxNotes = 5

// clusterLabels are the usual names of the label that tells clusters apart in a shared server.
var clusterLabels = []string{
	"cluster", "cluster_name", "cluster_id", "k8s_cluster", "k8s_cluster_name", "kubernetes_cluster",
}

// ClustersError says that the series are those of several clusters.
type ClustersError struct{ Label, First, Second string }

func (e *ClustersError) Error() string {
	return fmt.Sprintf("Prometheus has these series for several clusters, such as %q and %q: "+
		"name yours, as in --prometheus-labels '%s=%[1]q'", text.Line(e.First, 100), text.Line(e.Second, 100), e.Label)
}

// Server is a Prometheus, narrowed to one cluster. It is safe for concurrent use.
type Server struct {
	client   *promapi.Client
	matchers []string
	// checked has the cluster labels that must have one value.
	checked []string

	mu sync.Mutex
	// cluster has the value of each of those that was seen so far.
	cluster map[string]string
	notes   []string
}

// NewServer returns a server whose queries all have some more matchers, such as cluster="eu". They may be empty.
func NewServer(client *promapi.Client, matchers string) *Server {
	s := &Server{client: client, cluster: map[string]string{}}
	if matchers = strings.Trim(matchers, "{}, "); matchers != "" {
		s.matchers = []string{matchers}
	}
	parsed, err := promql.Parser.ParseMetricSelector(s.selector("series"))
	if err != nil {
		// Prometheus rejects the first query, and says why.
		return s
	}
	// Whoever lists several values means them, as for a cluster that was renamed.
	s.checked = slices.DeleteFunc(slices.Clone(clusterLabels), func(label string) bool {
		return slices.ContainsFunc(parsed, func(m *labels.Matcher) bool {
			return m.Name == label && m.Type == labels.MatchRegexp
		})
	})
	return s
}

// Notes says why the answers so far may be incomplete.
func (s *Server) Notes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.notes)
}

// Range evaluates a query. It returns a *ClustersError if this answer and the earlier ones are of several clusters.
func (s *Server) Range(ctx context.Context, query string, times promapi.Range) (model.Matrix, promapi.Caveats, error) {
	matrix, caveats, err := s.client.Range(ctx, query, times)
	s.note(caveats)
	if err != nil {
		return nil, caveats, err
	}
	return matrix, caveats, s.checkCluster(matrix)
}

// Instant evaluates a query at one time.
func (s *Server) Instant(ctx context.Context, query promapi.Instant, each func(*promapi.Sample) error) error {
	caveats, err := s.client.Instant(ctx, query, each)
	s.note(caveats)
	return err
}

// finite is Range without the points that are NaN or infinite.
func (s *Server) finite(ctx context.Context, query string, times promapi.Range) (model.Matrix, error) {
	matrix, _, err := s.Range(ctx, query, times)
	if _, ambiguous := errors.AsType[*ClustersError](err); ambiguous {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("query Prometheus: %w", err)
	}
	for _, stream := range matrix {
		stream.Values = slices.DeleteFunc(stream.Values, func(p model.SamplePair) bool {
			return math.IsNaN(float64(p.Value)) || math.IsInf(float64(p.Value), 0)
		})
	}
	return matrix, nil
}

func (s *Server) note(caveats promapi.Caveats) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, note := range caveats.Notes() {
		if len(s.notes) < maxNotes && !slices.Contains(s.notes, note) {
			s.notes = append(s.notes, note)
		}
	}
}

func (s *Server) checkCluster(matrix model.Matrix) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stream := range matrix {
		for _, label := range s.checked {
			seen, value := s.cluster[label], string(stream.Metric[model.LabelName(label)])
			switch {
			case value == "":
			case seen == "":
				s.cluster[label] = value
			case seen != value:
				return &ClustersError{Label: label, First: min(seen, value), Second: max(seen, value)}
			}
		}
	}
	return nil
}

// clusterMatchers keep a sum, which hides its labels, to the cluster that earlier answers were about.
func (s *Server) clusterMatchers() (matchers []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for label, value := range s.cluster {
		matchers = append(matchers, OneOf(label, []string{value, ""}))
	}
	slices.Sort(matchers)
	return matchers
}

// Equal returns the matcher for a label's value.
func Equal(label, value string) string { return fmt.Sprintf("%s=%q", label, value) }

// OneOf returns the matcher for any of some values.
func OneOf(label string, values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = regexp.QuoteMeta(value)
	}
	return fmt.Sprintf("%s=~%q", label, strings.Join(quoted, "|"))
}

// Objects returns an expression for a metric about objects of a namespace, other than pods. format has a %s for the
// selector, and may add the series up.
func (s *Server) Objects(format, namespace string, m Metric) string {
	return s.inNamespace(format, namespace, Metric{m.Name, slices.Concat(m.Matchers, s.clusterMatchers())})
}

// inNamespace joins the series that kept their namespace and those in which it was renamed.
func (s *Server) inNamespace(format, namespace string, m Metric) string {
	kept := append([]string{Equal("namespace", namespace)}, m.Matchers...)
	kept = append(kept, Equal(exported+"namespace", ""))
	renamed := append([]string{Equal(exported+"namespace", namespace)}, m.Matchers...)
	return fmt.Sprintf(format, s.selector(m.Name, kept...)) + " or " +
		fmt.Sprintf(format, s.selector(m.Name, renamed...))
}

func (s *Server) selector(metric string, matchers ...string) string {
	return metric + "{" + strings.Join(slices.Concat(matchers, s.matchers), ",") + "}"
}
