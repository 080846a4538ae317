package follow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/adapter/rules"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// greetingTimeout is how long it may take to learn that Prometheus is out of reach.
const greetingTimeout = 5 * time.Second

// adapter repeats the steps that the cluster's adapter takes for a request, with the same rules.
type adapter struct {
	configMap string
	// set is nil if the configuration is refused.
	set       *rules.Set
	problems  rules.Problems
	resources func() rules.Resources
	// prometheus connects on the first call. Its error is worded as a note for the user.
	prometheus func() (*promapi.Client, error)
	// catalog may be called only if Prometheus is in reach.
	catalog func() *rules.Catalog
}

func newAdapter(
	ctx context.Context, cluster *kube.Cluster, found *installation, given *promapi.Client,
	resources func() rules.Resources,
) *adapter {
	a := &adapter{configMap: found.configMap, resources: resources}
	a.set, a.problems = rules.Load([]byte(found.config))
	a.prometheus = sync.OnceValues(func() (*promapi.Client, error) { return reach(ctx, cluster, found, given) })
	a.catalog = sync.OnceValue(func() *rules.Catalog {
		prometheus, _ := a.prometheus()
		return a.set.Discover(ctx, prometheus, resources(), time.Now().Add(-found.maxAge), nil)
	})
	return a
}

func reach(
	ctx context.Context, cluster *kube.Cluster, found *installation, given *promapi.Client,
) (*promapi.Client, error) {
	greet := func(prometheus *promapi.Client) error {
		ctx, cancel := context.WithTimeout(ctx, greetingTimeout)
		defer cancel()
		_, _, err := prometheus.Vector(ctx, "vector(1)")
		return err
	}
	if given != nil {
		if err := greet(given); err != nil {
			return nil, fmt.Errorf("the rules were not tried on the server of --prometheus: %w", err)
		}
		return given, nil
	}
	const advice = "forward its port, and pass --prometheus URL"
	prometheus, err := found.throughProxy(cluster)
	if err != nil {
		return nil, fmt.Errorf("the adapter's Prometheus was not asked, since %w: %s", err, advice)
	}
	err = greet(prometheus)
	if failure, ok := errors.AsType[*source.StepError](err); ok && failure.Step == decide.StepLogin {
		return nil, errors.New("the adapter's Prometheus was not asked, since you may not get services/proxy there, " +
			"or it wants a login: " + advice)
	}
	if err != nil {
		return nil, errors.New("the adapter's Prometheus does not answer through the API server's proxy: " + advice)
	}
	return prometheus, nil
}

// subject is what a request for a custom or an external metric names.
type subject struct {
	name                 string
	external, namespaced bool
	resource             rules.Resource
	objects              []string
}

func (a *adapter) subjectOf(r Request) (s subject, known bool) {
	s = subject{name: RequestedName(r.Query), external: r.Source == decide.External, namespaced: true}
	if s.external {
		return s, true
	}
	kind := KindOf(r.Query)
	at := slices.IndexFunc(a.resources(), func(r rules.Resource) bool {
		return r.Kind == kind.Kind && r.Group == kind.Group
	})
	if at < 0 {
		return s, false
	}
	s.resource = a.resources()[at]
	switch {
	case r.Source == decide.Pods:
		s.objects = r.Pods
	case kind.Kind == "Namespace" && kind.Group == "":
		// An HPA may ask only about its own, whichever it names.
		s.objects = []string{r.Namespace}
		s.namespaced = false
	default:
		s.objects = []string{r.ObjectName}
	}
	return s, true
}

func (a *adapter) followMetric(ctx context.Context, r Request, t *Trace) {
	s, known := a.subjectOf(r)
	if !known {
		t.Note = fmt.Sprintf("the cluster does not list the kind %s", KindOf(r.Query))
		return
	}
	m := a.find(s, t)
	if m == nil {
		return
	}
	t.Series = m.Series
	if m.Hides != nil && m.Hides.Rule != m.Rule {
		t.Hides = m.Hides.Rule.Path
	}
	if !s.external && len(s.objects) == 0 {
		t.Note = noPods
		return
	}
	selector, err := labels.Parse(r.Selector)
	if err == nil {
		t.Query, err = m.Query(rules.Request{Namespace: r.Namespace, Names: s.objects, Selector: selector})
	}
	if err != nil {
		t.fail("no query can be made: "+err.Error(), "Correct the rule, or the metric's selector.")
		return
	}
	switch points, answered := a.ask(ctx, t); {
	case answered && s.external:
		t.readTotal(points)
	case answered:
		t.readObjects(points, m.Label(), s.objects, m.ByObject(points))
	}
}

const noPods = "the query needs the names of pods, and there are none that you can see"

func (a *adapter) setRule(t *Trace, path string) {
	t.Rule = path
	t.Problems = slices.DeleteFunc(slices.Clone(a.problems), func(p rules.Problem) bool { return !p.IsIn(path) })
}

// find returns the metric, or else records why there is none.
func (a *adapter) find(s subject, t *Trace) *rules.Metric {
	if _, err := a.prometheus(); err != nil {
		return a.suppose(s, t, err)
	}
	var m *rules.Metric
	var err error
	if s.external {
		m, err = a.catalog().External(s.name)
	} else {
		m, err = a.catalog().Custom(s.resource.GroupResource(), s.name, s.namespaced)
	}
	missing, isMissing := errors.AsType[*rules.NotFoundError](err)
	switch {
	case !isMissing:
		a.setRule(t, m.Rule.Path)
	case missing.Step == rules.NotListed:
		t.Note = fmt.Sprintf("%v: %v", missing, missing.Err)
	default:
		if missing.Rule != nil && missing.Step != rules.NoName {
			a.setRule(t, missing.Rule.Path)
		}
		t.fail(missing.Error(), a.fixFor(missing))
	}
	return m
}

// suppose is find without Prometheus. The last rule that may give the name does so if it has series.
func (a *adapter) suppose(s subject, t *Trace, unreached error) *rules.Metric {
	givers := a.set.Givers(s.name, s.external)
	if len(givers) == 0 {
		missing := &rules.NotFoundError{Name: s.name, Step: rules.NoRule}
		if others := a.set.Givers(s.name, !s.external); len(others) > 0 {
			if _, only := others[len(others)-1].OnlyName(); only {
				missing.Step = rules.OtherAPI
				missing.Rule = others[len(others)-1]
			}
		}
		t.fail(missing.Error(), a.fixFor(missing))
		return nil
	}
	t.OutOfReach = unreached.Error()
	last := givers[len(givers)-1]
	if _, only := last.OnlyName(); !only && len(givers) > 1 {
		paths := make([]string, len(givers))
		for i, rule := range givers {
			paths[i] = rule.Path
		}
		t.Note = "which of " + text.Few(paths) + " gives it depends on the series in Prometheus"
		return nil
	}
	a.setRule(t, last.Path)
	if m, known := last.Suppose(s.resource, s.namespaced); known {
		return m
	}
	return nil
}

func (a *adapter) fixFor(missing *rules.NotFoundError) string {
	switch missing.Step {
	case rules.NoSeries:
		return "Check that Prometheus scrapes " + missing.Rule.SeriesQuery + ", with those labels."
	case rules.Filtered:
		return "Correct the rule's name.matches or seriesFilters."
	case rules.OtherAPI:
		return "Change the metric's type, or move the rule."
	case rules.NoLabel, rules.OtherScope:
		return "Compare the rule's resources with the labels of " + missing.Rule.SeriesQuery + "."
	case rules.NoName:
		return "Check the name, and that Prometheus scrapes the series. A rule may rename it, as by dropping _total."
	default:
		return "Correct the name, or add a rule."
	}
}

func (a *adapter) followUsage(ctx context.Context, r Request, t *Trace) {
	if a.set.Usage == nil {
		t.fail("there are no resourceRules", "Add them, or have metrics-server serve metrics.k8s.io.")
		return
	}
	usage := a.set.Usage.CPU
	if r.Name == "memory" {
		usage = a.set.Usage.Memory
	}
	a.setRule(t, usage.Path)
	if len(r.Pods) == 0 {
		t.Note = noPods
		return
	}
	var err error
	if t.Query, err = usage.ContainerQuery(r.Namespace, r.Pods); err != nil {
		t.fail("no query can be made: "+err.Error(), "Correct the rule.")
		return
	}
	if points, answered := a.ask(ctx, t); answered {
		byPod := map[string]float64{}
		for pod, containers := range usage.ByContainer(points) {
			for container, value := range containers {
				if r.Container == "" || r.Container == container {
					byPod[pod] += value
				}
			}
		}
		t.readObjects(points, "", r.Pods, byPod)
	}
}

// ask runs the trace's query. An error that the adapter would get too is a failure, and any other only a note.
func (a *adapter) ask(ctx context.Context, t *Trace) ([]promapi.Point, bool) {
	prometheus, err := a.prometheus()
	if err != nil {
		t.OutOfReach = err.Error()
		return nil, false
	}
	points, err := rules.Ask(ctx, prometheus, t.Query)
	_, rejected := errors.AsType[*promapi.RejectedError](err)
	_, partial := errors.AsType[*rules.PartialError](err)
	switch {
	case rejected:
		t.fail(fmt.Sprintf("the query of %s fails: %v", t.Rule, err), "Correct the rule's query.")
	case partial:
		t.fail(fmt.Sprintf("for the query of %s, %v", t.Rule, err), "Check the stores behind Prometheus.")
	case err != nil:
		t.Note = "the query got no answer: " + err.Error()
	}
	return points, err == nil
}
