package sandbox

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	resourcemetrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// Series is one labelled value of a metric.
type Series struct {
	Labels map[string]string
	Value  resource.Quantity
}

// namespaceValues is all that was set for one namespace. Entries are replaced
// whole and never changed, so a response may go on using them after unlocking.
type namespaceValues struct {
	usage    map[string]podUsage                     // by pod
	custom   map[customMetric]map[string]customValue // then by object
	external map[string][]Series                     // by metric
}

type podUsage struct {
	window     time.Duration
	containers []resourcemetrics.ContainerMetrics
}

type customMetric struct{ resource, name string }

type customValue struct {
	series      []Series
	anySelector bool
}

// sum adds up the series that selector matches, as a Prometheus adapter does.
func (v customValue) sum(selector labels.Selector) (total resource.Quantity, found bool) {
	for _, s := range v.series {
		if v.anySelector || selector.Matches(labels.Set(s.Labels)) {
			total.Add(s.Value)
			found = true
		}
	}
	return total, found
}

// SetPodUsage sets a pod's resource usage by container.
func (m *Metrics) SetPodUsage(namespace, pod string, window time.Duration, containers map[string]corev1.ResourceList) {
	usage := podUsage{window: window}
	for _, name := range slices.Sorted(maps.Keys(containers)) {
		usage.containers = append(usage.containers, resourcemetrics.ContainerMetrics{
			Name:  name,
			Usage: containers[name].DeepCopy(),
		})
	}
	m.update(namespace, func(values *namespaceValues) { values.usage[pod] = usage })
}

// SetPodMetric sets a pod's custom metric to a value that answers any metric selector.
func (m *Metrics) SetPodMetric(namespace, pod, metric string, value resource.Quantity) {
	m.SetObjectMetric(namespace, "pods", pod, metric, value)
}

// SetObjectMetric sets an object's custom metric to a value that answers any
// metric selector. The resource is written like "services" or
// "ingresses.networking.k8s.io". For the namespace itself it is "namespaces",
// and name is the namespace again.
func (m *Metrics) SetObjectMetric(namespace, resource, name, metric string, value resource.Quantity) {
	m.setCustom(namespace, customMetric{resource, metric}, name, customValue{
		series: cloneSeries([]Series{{Value: value}}), anySelector: true,
	})
}

// SetObjectSeries is SetObjectMetric with labels, also for "pods": a request
// gets the sum of the series that its metric selector matches. With no match
// the object has no value.
func (m *Metrics) SetObjectSeries(namespace, resource, name, metric string, series ...Series) {
	m.setCustom(namespace, customMetric{resource, metric}, name, customValue{series: cloneSeries(series)})
}

func (m *Metrics) setCustom(namespace string, metric customMetric, object string, value customValue) {
	m.update(namespace, func(values *namespaceValues) {
		if values.custom[metric] == nil {
			values.custom[metric] = map[string]customValue{}
		}
		values.custom[metric][object] = value
	})
}

// SetExternalMetric replaces a metric's series. With none, the metric exists
// and its list is empty. Autoscalers ask for the name in lower case.
func (m *Metrics) SetExternalMetric(namespace, metric string, series ...Series) {
	series = cloneSeries(series)
	m.update(namespace, func(values *namespaceValues) { values.external[metric] = series })
}

// Forget drops every value set for namespace.
func (m *Metrics) Forget(namespace string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, namespace)
}

func (m *Metrics) update(namespace string, change func(*namespaceValues)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values[namespace] == nil {
		m.values[namespace] = &namespaceValues{
			usage:    map[string]podUsage{},
			custom:   map[customMetric]map[string]customValue{},
			external: map[string][]Series{},
		}
	}
	change(m.values[namespace])
}

// valuesIn needs m.mu held.
func (m *Metrics) valuesIn(namespace string) namespaceValues {
	if values := m.values[namespace]; values != nil {
		return *values
	}
	return namespaceValues{}
}

func cloneSeries(series []Series) []Series {
	clones := make([]Series, len(series))
	for i, s := range series {
		clones[i] = Series{Labels: maps.Clone(s.Labels), Value: s.Value.DeepCopy()}
	}
	return clones
}
