package metricsapi

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

const (
	// podsPerRequest is about how many unneeded pods in an answer cost as much as one more request.
	podsPerRequest = 100
	// With one request for the whole cluster, evaluations can no longer be spread over the period. So it is made only
	// for at least manyNamespaces that average fewer than fewPerNamespace autoscalers.
	manyNamespaces  = 200
	fewPerNamespace = 5
)

// topic is what one wide request returns. A wide request has no pod selector, and covers a namespace or, if namespace
// is empty, the cluster. It asks for a custom metric of pods or, if metric is empty, for their resource usage.
type topic struct {
	namespace        string
	metric, selector string
}

func topicOf(namespace string, q *source.Query) topic {
	if q.Source == decide.Pods {
		return topic{namespace, q.Name, q.Selector}
	}
	return topic{namespace: namespace}
}

// subscribers counts the autoscalers that need a topic. For a topic of the whole cluster it also counts their
// namespaces.
type subscribers struct {
	autoscalers, namespaces int
	// failing is set while the wide request fails, and retrying while it is being tried again.
	failing, retrying atomic.Bool
}

// subscriptions has the subscribers of each topic that has any.
type subscriptions struct {
	mu     sync.RWMutex
	topics map[topic]*subscribers
}

// Subscribe implements source.Subscriber.
func (r *reader) Subscribe(namespace string, queries []source.Query) (cancel func()) {
	r.subscriptions.add(namespace, queries, +1)
	return func() { r.subscriptions.add(namespace, queries, -1) }
}

func (s *subscriptions) add(namespace string, queries []source.Query, delta int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.topics == nil {
		s.topics = map[topic]*subscribers{}
	}
	change := func(t topic) *subscribers {
		counts := s.topics[t]
		if counts == nil {
			counts = &subscribers{}
			s.topics[t] = counts
		}
		counts.autoscalers += delta
		if counts.autoscalers == 0 {
			delete(s.topics, t)
		}
		return counts
	}
	seen := map[topic]bool{}
	for i := range queries {
		t := topicOf(namespace, &queries[i])
		if !queries[i].Source.PerPod() || seen[t] {
			continue
		}
		seen[t] = true
		local := change(t)
		// The custom metrics API cannot list all namespaces at once, so only resource usage has a topic for the
		// cluster.
		if t.metric == "" {
			all := change(topic{})
			// The namespace has just gained its first subscriber, or lost its last.
			if local.autoscalers == max(delta, 0) {
				all.namespaces += delta
			}
		}
	}
}

// scope is the extent of a wide request that is cheaper than a request for each workload.
type scope struct {
	namespace   string
	pods        int
	subscribers *subscribers
}

// scopes returns the wide requests that would serve a query, widest first.
func (r *reader) scopes(namespace string, q *source.Query) []scope {
	if r.runtime.CountPods == nil || !q.Source.PerPod() {
		return nil
	}
	r.subscriptions.mu.RLock()
	defer r.subscriptions.mu.RUnlock()
	var scopes []scope
	oneRound := r.runtime.OneRound
	if all := r.subscriptions.topics[topicOf("", q)]; all != nil {
		sparse := all.namespaces >= manyNamespaces && all.autoscalers < fewPerNamespace*all.namespaces
		pods := r.runtime.CountPods("")
		if oneRound && r.runtime.AllNamespaces || sparse && pods <= podsPerRequest*all.namespaces {
			scopes = append(scopes, scope{"", pods, all})
		}
	}
	if local := r.subscriptions.topics[topicOf(namespace, q)]; local != nil && local.autoscalers > 1 {
		pods := r.runtime.CountPods(namespace)
		if oneRound || pods <= podsPerRequest*local.autoscalers {
			scopes = append(scopes, scope{namespace, pods, local})
		}
	}
	return scopes
}

// Cohort implements source.Grouper.
func (r *reader) Cohort(namespace string, queries []source.Query) string {
	for i := range queries {
		for _, s := range r.scopes(namespace, &queries[i]) {
			if s.namespace != "" || !s.subscribers.failing.Load() {
				return "/" + s.namespace
			}
		}
	}
	for _, q := range queries {
		if !q.Source.PerPod() {
			return namespace + "/" + q.ObjectName + "/" + q.Name + "/" + q.Selector
		}
	}
	return ""
}

// sharedAnswer returns the answer to the widest request that succeeds, or nil. It returns an error only if a request
// for the workload alone would fail too.
func (r *reader) sharedAnswer(ctx context.Context, q *source.Query, target *source.ScaleTarget) (*answer, error) {
	if !target.Scheduled {
		return nil, nil
	}
	for _, s := range r.scopes(target.Namespace, q) {
		req := r.podsRequest(q, s.namespace, "", s.pods)
		recordOutcome := func(err error) { s.subscribers.failing.Store(err != nil && !r.runtime.OneRound) }
		if !s.subscribers.failing.Load() {
			answer, err := r.ask(ctx, req, target, recordOutcome)
			if err == nil || r.narrowerWouldFail(err) {
				return answer, err
			}
			continue
		}
		// A request that failed last time is retried in the background. One workload that makes it hang must not
		// delay its neighbours round after round.
		if s.subscribers.retrying.CompareAndSwap(false, true) {
			retryTarget := &source.ScaleTarget{Round: target.Round}
			r.runtime.Go(func(ctx context.Context) {
				defer s.subscribers.retrying.Store(false)
				_, _ = r.ask(ctx, req, retryTarget, recordOutcome)
			})
		}
	}
	return nil, nil
}

// narrowerWouldFail reports whether a wide request failed for a reason that applies to a narrower one too.
func (r *reader) narrowerWouldFail(err error) bool {
	if errors.Is(err, source.ErrAPIMissing) {
		return true
	}
	// A user who may not list a namespace's metrics may not list some of them either.
	return r.runtime.OneRound && (errors.Is(err, source.ErrAPIDown) || errors.Is(err, source.ErrDenied))
}
