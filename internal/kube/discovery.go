package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/utils/lru"
)

// ErrNotServed means that the cluster has no such API group or kind.
var ErrNotServed = errors.New("not served by this cluster")

const (
	// A cached document is fresh for hitTTL if it has what was sought, and for missTTL if not, so
	// that a newly installed kind is found promptly.
	hitTTL  = 15 * time.Second
	missTTL = time.Second
	// maxDocuments bounds the cache, since tenants choose the group names.
	maxDocuments = 1024
)

// Discovery finds API versions and resources. It asks about one group at a
// time, so a broken aggregated API affects only those who use it.
type Discovery struct {
	client    rest.Interface
	documents *lru.Cache
	fetching  singleflight.Group
}

// document is the discovery answer for a group or for one of its versions. It
// is empty if there is no such thing.
type document struct {
	Versions  []metav1.GroupVersionForDiscovery `json:"versions"`
	Preferred metav1.GroupVersionForDiscovery   `json:"preferredVersion"`
	Resources []metav1.APIResource              `json:"resources"`
	fetched   time.Time
}

func newDiscovery(client rest.Interface) *Discovery {
	return &Discovery{client: client, documents: lru.New(maxDocuments)}
}

// Versions returns the served versions of a group, the preferred one first.
func (d *Discovery) Versions(ctx context.Context, group string) ([]string, error) {
	if group == "" {
		return []string{"v1"}, nil
	}
	doc, err := d.lookUp(ctx, path.Join("/apis", group), func(doc *document) bool { return len(doc.Versions) > 0 })
	if err != nil {
		return nil, err
	}
	if len(doc.Versions) == 0 {
		return nil, fmt.Errorf("API group %s is %w", group, ErrNotServed)
	}
	var versions []string
	for _, v := range slices.Concat([]metav1.GroupVersionForDiscovery{doc.Preferred}, doc.Versions) {
		if v.Version != "" && !slices.Contains(versions, v.Version) {
			versions = append(versions, v.Version)
		}
	}
	return versions, nil
}

// Resource returns the resource of a kind, in the first version that has it, the preferred one
// first.
func (d *Discovery) Resource(ctx context.Context, kind schema.GroupKind) (schema.GroupVersionResource, error) {
	versions, err := d.Versions(ctx, kind.Group)
	if err != nil {
		return schema.GroupVersionResource{}, err
	}
	find := func(doc *document) int {
		return slices.IndexFunc(doc.Resources, func(r metav1.APIResource) bool {
			return r.Kind == kind.Kind && !strings.Contains(r.Name, "/")
		})
	}
	for _, version := range versions {
		gv := schema.GroupVersion{Group: kind.Group, Version: version}
		doc, err := d.lookUp(ctx, APIPath(gv), func(doc *document) bool { return find(doc) >= 0 })
		if err != nil {
			return schema.GroupVersionResource{}, err
		}
		if i := find(doc); i >= 0 {
			return gv.WithResource(doc.Resources[i].Name), nil
		}
	}
	return schema.GroupVersionResource{}, fmt.Errorf("kind %s is %w", kind, ErrNotServed)
}

// APIPath returns the URL path under which a group version is served.
func APIPath(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return path.Join("/api", gv.Version)
	}
	return path.Join("/apis", gv.Group, gv.Version)
}

// lookUp returns the document at a URL, from the cache if it can. Concurrent callers share one
// request.
func (d *Discovery) lookUp(ctx context.Context, url string, hasAnswer func(*document) bool) (*document, error) {
	cached, _ := d.documents.Get(url)
	doc, known := cached.(*document)
	isHit := known && hasAnswer(doc)
	ttl := missTTL
	if isHit {
		ttl = hitTTL
	}
	if known && time.Since(doc.fetched) < ttl {
		return doc, nil
	}
	result := d.fetching.DoChan(url, func() (any, error) { return d.fetch(context.WithoutCancel(ctx), url) })
	if isHit {
		// The refresh serves the next caller; this one need not wait for it.
		return doc, nil
	}
	select {
	case r := <-result:
		doc, _ = r.Val.(*document)
		return doc, r.Err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (d *Discovery) fetch(ctx context.Context, url string) (*document, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	doc := &document{}
	body, err := d.client.Get().AbsPath(url).SetHeader("Accept", "application/json").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, doc)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("discover %s: %w", url, err)
	}
	doc.fetched = time.Now()
	d.documents.Add(url, doc)
	return doc, nil
}
