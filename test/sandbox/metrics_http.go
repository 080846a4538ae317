package sandbox

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/munnerz/goautoneg"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	customv1beta1 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta1"
	customv1beta2 "k8s.io/metrics/pkg/apis/custom_metrics/v1beta2"
	externalmetrics "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	resourcemetrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"
)

// An answerer turns a request into an API object or a status error.
type answerer func(*http.Request) (runtime.Object, error)

func (m *Metrics) routes(apis []MetricsAPI) (http.Handler, error) {
	mux := http.NewServeMux()
	for _, api := range apis {
		var resource metav1.APIResource
		var paths map[string]answerer
		switch api {
		case ResourceAPI:
			resource = metav1.APIResource{Name: "pods", Kind: "PodMetrics", Verbs: []string{"list"}}
			paths = map[string]answerer{
				"/pods":                        m.listPodUsage,
				"/namespaces/{namespace}/pods": m.listPodUsage,
			}
		case CustomV1beta1, CustomV1beta2:
			resource = metav1.APIResource{Name: "pods/*", Kind: "MetricValueList", Verbs: []string{"get"}}
			paths = map[string]answerer{
				"/namespaces/{namespace}/metrics/{metric}":           m.customAnswerer(api),
				"/namespaces/{namespace}/{resource}/{name}/{metric}": m.customAnswerer(api),
			}
		case ExternalAPI:
			resource = metav1.APIResource{Name: "metrics", Kind: "ExternalMetricValueList", Verbs: []string{"get"}}
			paths = map[string]answerer{"/namespaces/{namespace}/{metric}": m.listExternal}
		default:
			return nil, fmt.Errorf("%q is not a metrics API", api)
		}
		// Discovery is a fixed entry, since the API server would cache a list
		// of metric names for longer than most tests last.
		resource.Namespaced = true
		prefix := "GET /apis/" + string(api)
		mux.HandleFunc(prefix, func(w http.ResponseWriter, r *http.Request) {
			respond(w, r, http.StatusOK, &metav1.APIResourceList{
				GroupVersion: string(api),
				APIResources: []metav1.APIResource{resource},
			})
		})
		mux.Handle(prefix+"/", m.handler(func(r *http.Request) (runtime.Object, error) {
			return nil, notFound("nothing is served at %s", r.URL.Path)
		}))
		for path, answer := range paths {
			mux.Handle(prefix+path, m.handler(answer))
		}
	}
	return mux, nil
}

func (m *Metrics) handler(answer answerer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		m.requests.Add(1)
		if intercept := m.intercept.Load(); intercept != nil && (*intercept)(w, r) {
			return
		}
		object, err := answer(r)
		if err == nil {
			respond(w, r, http.StatusOK, object)
			return
		}
		failure, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			failure = apierrors.NewInternalError(err)
		}
		respond(w, r, int(failure.ErrStatus.Code), &failure.ErrStatus)
	}
}

func notFound(format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status:  metav1.StatusFailure,
		Code:    http.StatusNotFound,
		Reason:  metav1.StatusReasonNotFound,
		Message: fmt.Sprintf(format, args...),
	}}
}

func selectorParameter(r *http.Request, name string) (labels.Selector, error) {
	selector, err := labels.Parse(r.URL.Query().Get(name))
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%s: %v", name, err))
	}
	return selector, nil
}

var (
	metricsScheme = newMetricsScheme()
	metricsCodecs = serializer.NewCodecFactory(metricsScheme)
)

func newMetricsScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	utilruntime.Must(errors.Join(
		resourcemetrics.AddToScheme(scheme),
		customv1beta1.AddToScheme(scheme),
		customv1beta2.AddToScheme(scheme),
		externalmetrics.AddToScheme(scheme),
	))
	return scheme
}

// respond writes object as protobuf if the request prefers that, else as JSON.
func respond(w http.ResponseWriter, r *http.Request, code int, object runtime.Object) {
	kinds, _, err := metricsScheme.ObjectKinds(object)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	object.GetObjectKind().SetGroupVersionKind(kinds[0])

	mediaType := goautoneg.Negotiate(r.Header.Get("Accept"),
		[]string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf})
	if mediaType == "" {
		mediaType = runtime.ContentTypeJSON
	}
	format, _ := runtime.SerializerInfoForMediaType(metricsCodecs.SupportedMediaTypes(), mediaType)
	w.Header().Set("Content-Type", mediaType)
	w.WriteHeader(code)
	_ = format.Serializer.Encode(object, w) // Fails only if the client has left.
}
