package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// MetricSource is where a metric is read.
//
// +kubebuilder:validation:XValidation:rule="has(self.scrape) != has(self.prometheus)",message="set either scrape or prometheus"
type MetricSource struct {
	// scrape reads it from the workload's own pods, at each evaluation.
	// +optional
	Scrape *ScrapeSource `json:"scrape,omitempty"`
	// prometheus reads it with a PromQL query.
	// +optional
	Prometheus *PrometheusSource `json:"prometheus,omitempty"`
}

// ScrapeSource is a page of Prometheus metrics that each pod serves.
//
// +kubebuilder:validation:XValidation:rule="!has(self.tls) || has(self.scheme) && self.scheme == 'HTTPS'",message="tls needs scheme: HTTPS"
type ScrapeSource struct {
	// port is the name or the number of a container's port.
	Port intstr.IntOrString `json:"port"`
	// path is /metrics if left out. It may have a query.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:Pattern=`^/[!-"$-~]*$`
	Path string `json:"path,omitempty"`
	// scheme is HTTP if left out.
	// +optional
	// +kubebuilder:validation:Enum=HTTP;HTTPS
	Scheme corev1.URIScheme `json:"scheme,omitempty"`
	// tls says how the pods' certificates are verified.
	// +optional
	TLS *ScrapeTLS `json:"tls,omitempty"`
	// series are selectors such as pool_in_use{db=~"orders|users"}. A pod's sample
	// is the sum of all series that match one. If left out, it is the metric's name.
	// The metric's own selector narrows them further.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=1024
	Series []string `json:"series,omitempty"`
	// dividedBy are selectors whose sum divides that of series, such as a pool's size.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=1024
	DividedBy []string `json:"dividedBy,omitempty"`
	// seriesType overrides the type that the page declares. A Gauge is taken as it
	// is, and a Counter as its rise a second.
	// +optional
	SeriesType SeriesType `json:"seriesType,omitempty"`
	// window is the time over which a pod's scrapes are averaged. If left out, only
	// the latest counts.
	// +optional
	// +kubebuilder:validation:XValidation:rule="duration(self) <= duration('5m')",message="must be at most 5m"
	Window *metav1.Duration `json:"window,omitempty"`
}

// SeriesType says how a series' values are read.
//
// +kubebuilder:validation:Enum=Gauge;Counter
type SeriesType string

// The values of seriesType.
const (
	SeriesGauge   SeriesType = "Gauge"
	SeriesCounter SeriesType = "Counter"
)

// ScrapeTLS says whom the pods must prove to be.
type ScrapeTLS struct {
	// ca holds the certificates of the authorities to trust, in PEM form.
	// +optional
	// +kubebuilder:validation:MaxLength=65536
	CA string `json:"ca,omitempty"`
	// serverName is the name in the pods' certificates, if not their addresses.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ServerName string `json:"serverName,omitempty"`
	// insecureSkipVerify accepts any certificate. No credentials are ever sent.
	// +optional
	InsecureSkipVerify bool `json:"insecureSkipVerify,omitempty"`
}

// PrometheusSource is a query to one of the administrator's servers.
type PrometheusSource struct {
	// server is the name under which the administrator granted it to this namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Server string `json:"server"`
	// query must give one series for each pod for a Pods metric, and else just one.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=8192
	Query string `json:"query"`
	// podLabel is the label that holds the pod's name, pod if left out.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	PodLabel string `json:"podLabel,omitempty"`
}
