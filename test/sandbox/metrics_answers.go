package sandbox

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	customv1beta1 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta1"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalmetrics "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	resourcemetrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

func (m *Metrics) listPodUsage(r *http.Request) (runtime.Object, error) {
	selector, err := selectorParameter(r, "labelSelector")
	if err != nil {
		return nil, err
	}
	return &resourcemetrics.PodMetricsList{
		Items: m.usageOf(m.pods.matching(r.PathValue("namespace"), selector)),
	}, nil
}

// usageOf leaves out the pods that have no sample.
func (m *Metrics) usageOf(pods []*indexedPod) []resourcemetrics.PodMetrics {
	now := metav1.Now()
	samples := make([]resourcemetrics.PodMetrics, 0, len(pods))
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, pod := range pods {
		if usage, ok := m.valuesIn(pod.namespace).usage[pod.name]; ok {
			samples = append(samples, resourcemetrics.PodMetrics{
				ObjectMeta: metav1.ObjectMeta{
					Namespace:         pod.namespace,
					Name:              pod.name,
					Labels:            pod.labels,
					CreationTimestamp: now,
				},
				Timestamp:  now,
				Window:     metav1.Duration{Duration: usage.window},
				Containers: usage.containers,
			})
		}
	}
	return samples
}

func (m *Metrics) customAnswerer(api MetricsAPI) answerer {
	return func(r *http.Request) (runtime.Object, error) {
		items, err := m.customValues(r)
		if err != nil {
			return nil, err
		}
		if api == CustomV1beta2 {
			return &customv1beta2.MetricValueList{Items: items}, nil
		}
		older := make([]customv1beta1.MetricValue, len(items))
		for i, item := range items {
			older[i] = customv1beta1.MetricValue{
				DescribedObject: item.DescribedObject,
				MetricName:      item.Metric.Name,
				Selector:        item.Metric.Selector,
				Timestamp:       item.Timestamp,
				Value:           item.Value,
			}
		}
		return &customv1beta1.MetricValueList{Items: older}, nil
	}
}

// customValues answers for one object, or for the pods that a selector matches.
func (m *Metrics) customValues(r *http.Request) ([]customv1beta2.MetricValue, error) {
	namespace := r.PathValue("namespace")
	name := r.PathValue("name")
	metric := customMetric{resource: r.PathValue("resource"), name: r.PathValue("metric")}
	if metric.resource == "" {
		metric.resource = "namespaces"
		name = namespace
	}
	podSelector, err := selectorParameter(r, "labelSelector")
	if err != nil {
		return nil, err
	}
	seriesSelector, err := selectorParameter(r, "metricLabelSelector")
	if err != nil {
		return nil, err
	}
	identifier := customv1beta2.MetricIdentifier{Name: metric.name}
	if !seriesSelector.Empty() {
		// The echo is optional, and a selector with != has no such form.
		identifier.Selector, _ = metav1.ParseToLabelSelector(seriesSelector.String())
	}

	names := []string{name}
	manyPods := metric.resource == "pods" && name == customv1beta2.AllObjects
	if manyPods {
		names = nil
		for _, pod := range m.pods.matching(namespace, podSelector) {
			names = append(names, pod.name)
		}
	}

	m.mu.RLock()
	defer m.mu.RUnlock()
	values, known := m.valuesIn(namespace).custom[metric]
	if !known {
		return nil, notFound("%s in %s have no metric %s", metric.resource, namespace, metric.name)
	}
	now := metav1.Now()
	items := make([]customv1beta2.MetricValue, 0, len(names))
	for _, name := range names {
		if value, ok := values[name].sum(seriesSelector); ok {
			items = append(items, customv1beta2.MetricValue{
				DescribedObject: describe(namespace, metric.resource, name),
				Metric:          identifier,
				Timestamp:       now,
				Value:           value,
			})
		}
	}
	if !manyPods && len(items) == 0 {
		return nil, notFound("%s %s/%s has no value for %s", metric.resource, namespace, name, metric.name)
	}
	return items, nil
}

// builtInKinds lets describe name a kind without asking the API server.
var builtInKinds = func() map[schema.GroupResource]schema.GroupVersionKind {
	kinds := map[schema.GroupResource]schema.GroupVersionKind{}
	for kind := range scheme.Scheme.AllKnownTypes() {
		if kind.Version == "v1" {
			plural, _ := meta.UnsafeGuessKindToResource(kind)
			kinds[plural.GroupResource()] = kind
		}
	}
	return kinds
}()

// describe leaves the kind of a custom resource empty.
func describe(namespace, resource, name string) corev1.ObjectReference {
	if resource == "namespaces" {
		namespace = ""
	}
	apiVersion, kind := builtInKinds[schema.ParseGroupResource(resource)].ToAPIVersionAndKind()
	return corev1.ObjectReference{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
}

func (m *Metrics) listExternal(r *http.Request) (runtime.Object, error) {
	namespace := r.PathValue("namespace")
	metric := r.PathValue("metric")
	selector, err := selectorParameter(r, "labelSelector")
	if err != nil {
		return nil, err
	}
	m.mu.RLock()
	series, known := m.valuesIn(namespace).external[metric]
	m.mu.RUnlock()
	if !known {
		return nil, notFound("there is no external metric %s in %s", metric, namespace)
	}
	now := metav1.Now()
	items := make([]externalmetrics.ExternalMetricValue, 0, len(series))
	for _, s := range series {
		if selector.Matches(labels.Set(s.Labels)) {
			items = append(items, externalmetrics.ExternalMetricValue{
				MetricName:   metric,
				MetricLabels: s.Labels,
				Timestamp:    now,
				Value:        s.Value,
			})
		}
	}
	return &externalmetrics.ExternalMetricValueList{Items: items}, nil
}
