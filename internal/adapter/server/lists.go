package server

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"net/http"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	"k8s.io/metrics/pkg/apis/external_metrics"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/apiserver"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/provider"

	"github.com/bellows-autoscaler/bellows/internal/adapter/rules"
)

// withStoredLists serves each API's list of metrics from a compressed copy. To see whether an API is available, every
// API server asks for that list five times at once, twice a minute. With thousands of metrics, building it for each
// request would set the adapter's peak of memory.
func withStoredLists(api http.Handler, s *sources) http.Handler {
	lists := map[string]*storedList{}
	for group, lister := range map[string]discovery.APIResourceLister{
		custom_metrics.GroupName:   provider.NewCustomMetricResourceLister(customMetrics{s}),
		external_metrics.GroupName: provider.NewExternalMetricResourceLister(externalMetrics{s}),
	} {
		for _, version := range apiserver.Scheme.PrioritizedVersionsForGroup(group) {
			lists["/apis/"+version.String()] = &storedList{groupVersion: version.String(), lister: lister}
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		list := lists[r.URL.Path]
		if list == nil || !wantsCompressedJSON(r) {
			api.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Add("Vary", "Accept-Encoding")
		_, _ = w.Write(list.of(s.catalogs.Current()))
	})
}

// wantsCompressedJSON is true of what Go's clients send unless they are told otherwise.
func wantsCompressedJSON(r *http.Request) bool {
	_, format, err := negotiation.NegotiateOutputMediaType(r, apiserver.Codecs, negotiation.DefaultEndpointRestrictions)
	return err == nil && format.MediaType == runtime.ContentTypeJSON && r.Method == http.MethodGet &&
		r.Header.Get("Accept-Encoding") == "gzip"
}

type storedList struct {
	groupVersion string
	lister       discovery.APIResourceLister

	mu         sync.Mutex
	catalog    *rules.Catalog
	compressed []byte
}

// of returns a list that is no older than the catalog.
func (l *storedList) of(catalog *rules.Catalog) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.compressed == nil || l.catalog != catalog {
		var buffer bytes.Buffer
		compressor := gzip.NewWriter(&buffer)
		// Neither can fail, with a plain struct and a buffer.
		_ = json.NewEncoder(compressor).Encode(metav1.APIResourceList{
			TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
			GroupVersion: l.groupVersion, APIResources: l.lister.ListAPIResources(),
		})
		_ = compressor.Close()
		l.catalog = catalog
		l.compressed = buffer.Bytes()
	}
	return l.compressed
}
