package series

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
)

// The series of cAdvisor that every reader needs.
const (
	CPUUsage   = "container_cpu_usage_seconds_total"
	WorkingSet = "container_memory_working_set_bytes"
)

// SampleJitter allows for cAdvisor, which dates each sample by when it took it, some seconds before the scrape.
const SampleJitter = 20 * time.Second

// Pods writes queries about some pods.
type Pods struct {
	server             *Server
	namespace, pattern string
	// keptLabels says that no series of theirs has renamed labels.
	keptLabels bool
}

// Pods returns the pods of a namespace whose names match a regular expression.
func (s *Server) Pods(namespace, pattern string) Pods {
	return Pods{server: s, namespace: namespace, pattern: pattern}
}

// WithKeptLabels returns the pods with queries that do not look for renamed labels. Each further selector makes
// Prometheus try the pattern on every pod's name that it has, so a reader that makes many queries asks
// [Server.Renames] first.
func (p Pods) WithKeptLabels() Pods {
	p.keptLabels = true
	return p
}

// Renames reports whether some metrics about a namespace had renamed labels in any hour between two times.
func (s *Server) Renames(
	ctx context.Context, namespace string, from, until time.Time, metrics ...string,
) (bool, error) {
	var counts []string
	for _, metric := range metrics {
		counts = append(counts, "count("+s.selector(metric, Equal(exported+"namespace", namespace))+")")
	}
	hours := promapi.Range{Start: until.Add(-until.Sub(from).Truncate(time.Hour)), End: until, Step: time.Hour}
	matrix, _, err := s.Range(ctx, strings.Join(counts, " or "), hours)
	return len(matrix) > 0, err
}

// Layout selects the pods' series under one of the ways in which Prometheus may have stored their labels.
type Layout struct {
	pods     Pods
	matchers []string
	// prefix is exported_ if Prometheus has renamed the labels pod and container, and otherwise empty.
	prefix string
}

// Either writes an expression for each layout, and joins them. The join costs Prometheus least if each has added its
// series up already.
func (p Pods) Either(write func(Layout) string) string {
	return p.either(p.server.clusterMatchers(), write)
}

func (p Pods) either(cluster []string, write func(Layout) string) string {
	layouts := []Layout{{matchers: []string{Equal("namespace", p.namespace), Equal(exported+"namespace", "")}}}
	if renamed := Equal(exported+"namespace", p.namespace); !p.keptLabels {
		layouts = append(layouts,
			// A target that is no pod, such as a kubelet, has only the namespace of its Service.
			Layout{matchers: []string{renamed, Equal(exported+"pod", "")}},
			Layout{matchers: []string{renamed}, prefix: exported})
	}
	var expressions []string
	for _, l := range layouts {
		l.pods = p
		l.matchers = slices.Concat(l.matchers, cluster)
		expressions = append(expressions, write(l))
	}
	return "(" + strings.Join(expressions, " or ") + ")"
}

// Pods selects a metric of the pods. format has a %s for the selector, and must keep its labels. The result has pod and
// container as the exporter served them.
func (l Layout) Pods(format, metric string, matchers ...string) string {
	pods := fmt.Sprintf("%spod=~%q", l.prefix, l.pods.pattern)
	expression := fmt.Sprintf(format,
		l.pods.server.selector(metric, slices.Concat(l.matchers, []string{pods}, matchers)...))
	if l.prefix == "" {
		return expression
	}
	for _, label := range []string{"pod", "container"} {
		expression = fmt.Sprintf(`label_replace(%s, %q, "$1", %q, "(.*)")`, expression, label, l.prefix+label)
	}
	return expression
}

// Containers is Pods for a metric of each container, or of the named one.
func (l Layout) Containers(format, metric, container string, matchers ...string) string {
	label := l.prefix + "container"
	// cAdvisor also reports each pod as a whole, with no container, and its sandbox as POD.
	which := []string{label + `!=""`, label + `!="POD"`}
	if container != "" {
		which = []string{Equal(label, container)}
	}
	return l.Pods(format, metric, slices.Concat(which, matchers)...)
}

// Over returns the format that applies a function to a range of samples.
func Over(function string, window time.Duration) string {
	return function + "(%s[" + model.Duration(window).String() + "])"
}

// Select returns an expression for a metric of the pods, with one series for each pod.
func (p Pods) Select(metric string, matchers ...string) string {
	return p.Either(func(l Layout) string { return "max by (pod) (" + l.Pods("%s", metric, matchers...) + ")" })
}

// SelectContainers returns an expression with one series for each container, or for the named one in each pod. Each
// counts once, however many servers or jobs scrape it.
func (p Pods) SelectContainers(format, metric, container string, matchers ...string) string {
	return p.Either(func(l Layout) string {
		return "max by (pod, container) (" + l.Containers(format, metric, container, matchers...) + ")"
	})
}

// Running returns an expression with a series for each pod that cAdvisor has seen within some time. Its series get no
// staleness marker, so a plain selector would count a pod for five more minutes.
func (l Layout) Running(within time.Duration) string {
	return "max by (pod) (" + l.Containers(Over("count_over_time", within), CPUUsage, "") + ")"
}

// Survey counts cAdvisor's samples at some moments between two times, and returns the time between two scrapes, or 0 if
// there are none. It looks at all clusters, so it returns a *ClustersError if several have such pods.
func (p Pods) Survey(ctx context.Context, from, until time.Time) (time.Duration, error) {
	const moments, window, shortest = 14, 30 * time.Minute, 15 * time.Second
	query := p.either(nil, func(l Layout) string {
		return fmt.Sprintf("max by (%s) (%s)",
			strings.Join(clusterLabels, ", "), l.Containers(Over("count_over_time", window), CPUUsage, ""))
	})
	step := max((until.Sub(from) / moments).Truncate(time.Minute), time.Minute)
	times := promapi.Range{Start: until.Add(-(moments - 1) * step), End: until, Step: step}
	matrix, err := p.server.finite(ctx, query, times)
	var counts []float64
	for _, stream := range matrix {
		for _, point := range stream.Values {
			counts = append(counts, max(float64(point.Value), 1))
		}
	}
	if len(counts) == 0 {
		return 0, err
	}
	slices.Sort(counts)
	// The lower quartile allows for a time of slower scrapes, and ignores a brief outage.
	count := counts[int(math.Round(float64(len(counts)-1)/4))]
	return min(max(time.Duration(float64(window)/count).Round(shortest), shortest), longestInterval), nil
}
