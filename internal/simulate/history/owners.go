package history

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/bellows-autoscaler/bellows/internal/simulate/series"
	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

const (
	podOwner        = "kube_pod_owner"
	replicaSetOwner = "kube_replicaset_owner"
	// generated is a character of a generated name. There are no vowels among them.
	generated = "[bcdfghjklmnpqrstvwxz2456789]"
	hash      = generated + "{1,10}"
	// longestBase is where Kubernetes cuts a name before it adds the five characters that make a pod's.
	longestBase = 58
)

// PodPattern matches the names that the target's controller gives its pods. It tells the Deployment web from web-api,
// but not from a Job named web-db, nor two whose names are the same up to where they are cut.
func PodPattern(target workload.Target) string {
	base := target.Name + "-"
	name := regexp.QuoteMeta(base[:min(len(base), longestBase)])
	switch {
	case target.Kind == workload.StatefulSet:
		return regexp.QuoteMeta(base) + "[0-9]+"
	case ownsItsPods(target):
		return name + generated + "{5}"
	case isCut(target):
		return name + generated + "{0,10}-?" + generated + "{5}"
	}
	return name + hash + "-" + generated + "{5}"
}

// ownsItsPods is false for a kind that has ReplicaSets in between, as a Deployment and an Argo Rollout do.
func ownsItsPods(target workload.Target) bool {
	return workload.BuiltIn(target.Kind) && target.Kind != workload.Deployment
}

// hasKnownOwners is false for a custom kind, which may run its pods through anything, such as a Deployment.
func hasKnownOwners(e *entry) bool {
	return workload.BuiltIn(e.Target.Kind) || e.Target.Kind.Kind == "Rollout"
}

// podOwnerOf returns the kind of what owns the target's pods, and a pattern for its name.
func podOwnerOf(target workload.Target) (kind, pattern string) {
	if ownsItsPods(target) {
		return target.Kind.Kind, regexp.QuoteMeta(target.Name)
	}
	return workload.ReplicaSet.Kind, regexp.QuoteMeta(target.Name+"-") + hash
}

// isCut reports whether the name of the pods' owner may be too long to stand whole in theirs.
func isCut(target workload.Target) bool {
	if ownsItsPods(target) {
		return target.Kind != workload.StatefulSet && len(target.Name+"-") >= longestBase
	}
	return len(target.Name+"-0123456789-") >= longestBase
}

// findStrangers marks the workloads whose pattern also matches the pods of others. To join each pod to its owner in
// every query would cost Prometheus far more than this does, which reads no sample unless there is such a pod.
func (b *batch) findStrangers(ctx context.Context, entries []*entry) error {
	pods, err := b.valuesOf(ctx, "pod", b.strangePods(entries))
	if err != nil {
		return err
	}
	replicaSets, err := b.valuesOf(ctx, "replicaset", b.strangeReplicaSets(entries))
	if err != nil {
		return err
	}
	for _, e := range entries {
		kind, pattern := podOwnerOf(e.Target)
		if !ownsItsPods(e.Target) {
			e.strangeReplicaSets = matching(pattern, replicaSets[e.Target.Kind.Kind])
		}
		e.byOwner = len(e.strangeReplicaSets)+len(matching(PodPattern(e.Target), pods[kind])) > 0
	}
	return nil
}

// overADay is the format for the series that there were in a day.
var overADay = series.Over("count_over_time", 24*time.Hour)

// strangePods returns, for each kind that should own some workloads' pods, the queries for those with another owner.
// Within one kind, only a name that was cut can mislead.
func (b *batch) strangePods(entries []*entry) map[string][]string {
	queries := map[string][]string{}
	add := func(kind string, some []*entry, matcher string) {
		queries[kind] = append(queries[kind], b.pods(some).Either(func(l series.Layout) string {
			return "max by (pod) (" + l.Pods(overADay, podOwner, matcher) + ")"
		}))
	}
	byKind := map[string][]*entry{}
	for _, e := range entries {
		kind, pattern := podOwnerOf(e.Target)
		byKind[kind] = append(byKind[kind], e)
		if isCut(e.Target) {
			add(kind, []*entry{e}, fmt.Sprintf("owner_name!~%q", pattern))
		}
	}
	for kind, some := range byKind {
		add(kind, some, fmt.Sprintf("owner_kind!=%q", kind))
	}
	return queries
}

// strangeReplicaSets is strangePods for ReplicaSets, such as those of a Rollout that has a Deployment's name.
func (b *batch) strangeReplicaSets(entries []*entry) map[string][]string {
	patterns := map[string][]string{}
	for _, e := range entries {
		if _, pattern := podOwnerOf(e.Target); !ownsItsPods(e.Target) {
			patterns[e.Target.Kind.Kind] = append(patterns[e.Target.Kind.Kind], pattern)
		}
	}
	queries := map[string][]string{}
	for kind, some := range patterns {
		matchers := []string{
			fmt.Sprintf("replicaset=~%q", strings.Join(some, "|")), fmt.Sprintf("owner_kind!=%q", kind),
		}
		queries[kind] = []string{b.Server.Objects("max by (replicaset) ("+overADay+")", entries[0].Target.Namespace,
			series.Metric{Name: replicaSetOwner, Matchers: matchers})}
	}
	return queries
}

// valuesOf returns the values that a label has in the answers to each kind's queries, at any time of the history.
func (b *batch) valuesOf(
	ctx context.Context, label model.LabelName, queries map[string][]string,
) (map[string][]string, error) {
	const day = 24 * time.Hour
	days := promapi.Range{Start: b.Until.Add(day - roundUp(b.Until.Sub(b.From), day)), End: b.Until, Step: day}
	values := map[string][]string{}
	for kind, some := range queries {
		matrix, _, err := b.Server.Range(ctx, strings.Join(some, " or "), days)
		if err != nil {
			return nil, err
		}
		for _, stream := range matrix {
			values[kind] = append(values[kind], string(stream.Metric[label]))
		}
	}
	return values, nil
}

func matching(pattern string, names []string) []string {
	whole := regexp.MustCompile("^(?:" + pattern + ")$")
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !whole.MatchString(name) })
}

// ownPods returns an expression with a series for each pod that the workload has owned of late.
func (b *batch) ownPods(e *entry) string {
	kind, pattern := podOwnerOf(e.Target)
	matchers := []string{series.Equal("owner_kind", kind), fmt.Sprintf("owner_name=~%q", pattern)}
	for _, name := range e.strangeReplicaSets {
		matchers = append(matchers, fmt.Sprintf("owner_name!=%q", name))
	}
	// A pod that has ended is still in the longest window of the query that this is joined to.
	lately := series.Over("count_over_time", b.coarse+b.window)
	return b.pods([]*entry{e}).Either(func(l series.Layout) string {
		return "max by (pod) (" + l.Pods(lately, podOwner, matchers...) + ")"
	})
}
