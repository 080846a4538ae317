package sandbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// podIndex finds pods by label without scanning their namespace. An informer's
// own index would not do: it cannot tell which of a selector's labels is the
// rarest without copying every candidate.
type podIndex struct {
	mu     sync.RWMutex
	groups map[podGroup]map[string]*indexedPod // then by name
}

// A podGroup is a namespace's pods with one label or, with no label, all of them.
type podGroup struct{ namespace, label, value string }

type indexedPod struct {
	namespace, name string
	labels          labels.Set
}

func (p *indexedPod) groups() []podGroup {
	groups := []podGroup{{namespace: p.namespace}}
	for label, value := range p.labels {
		groups = append(groups, podGroup{p.namespace, label, value})
	}
	return groups
}

// watch keeps the index current until ctx ends. synced passes once it is filled.
func (x *podIndex) watch(ctx context.Context, config *rest.Config) (synced func(context.Context) error, err error) {
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	x.groups = map[podGroup]map[string]*indexedPod{}
	pods := corev1.SchemeGroupVersion.WithResource("pods")
	informer := metadatainformer.NewFilteredMetadataInformer(client, pods, metav1.NamespaceAll, 0, nil, nil).Informer()
	err = informer.SetTransform(func(object any) (any, error) {
		if pod, ok := object.(metav1.Object); ok {
			pod.SetManagedFields(nil) // Most of a pod's metadata.
		}
		return object, nil
	})
	if err != nil {
		return nil, err
	}
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    x.put,
		UpdateFunc: func(_, object any) { x.put(object) },
		DeleteFunc: x.delete,
	})
	if err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	return func(context.Context) error {
		if !handler.HasSynced() {
			return errors.New("still listing pods")
		}
		return nil
	}, nil
}

func (x *podIndex) put(object any) {
	meta := object.(metav1.Object)
	pod := &indexedPod{namespace: meta.GetNamespace(), name: meta.GetName(), labels: meta.GetLabels()}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.unlink(pod.namespace, pod.name)
	for _, group := range pod.groups() {
		if x.groups[group] == nil {
			x.groups[group] = map[string]*indexedPod{}
		}
		x.groups[group][pod.name] = pod
	}
}

func (x *podIndex) delete(object any) {
	if name, err := cache.DeletionHandlingObjectToName(object); err == nil {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.unlink(name.Namespace, name.Name)
	}
}

// unlink needs x.mu held.
func (x *podIndex) unlink(namespace, name string) {
	pod := x.groups[podGroup{namespace: namespace}][name]
	if pod == nil {
		return
	}
	for _, group := range pod.groups() {
		delete(x.groups[group], name)
		if len(x.groups[group]) == 0 {
			delete(x.groups, group)
		}
	}
}

func (x *podIndex) count(namespace string) int {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return len(x.groups[podGroup{namespace: namespace}])
}

// matching returns pods in order of name. An empty namespace means all of them.
func (x *podIndex) matching(namespace string, selector labels.Selector) []*indexedPod {
	x.mu.RLock()
	defer x.mu.RUnlock()
	var pods []*indexedPod
	for _, group := range x.candidates(namespace, selector) {
		for _, pod := range x.groups[group] {
			if selector.Matches(pod.labels) {
				pods = append(pods, pod)
			}
		}
	}
	slices.SortFunc(pods, func(a, b *indexedPod) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
	})
	return pods
}

// candidates returns disjoint groups that between them hold every match.
func (x *podIndex) candidates(namespace string, selector labels.Selector) []podGroup {
	if namespace == metav1.NamespaceAll {
		var namespaces []podGroup
		for group := range x.groups {
			if group.label == "" {
				namespaces = append(namespaces, group)
			}
		}
		return namespaces
	}
	smallest := podGroup{namespace: namespace}
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if value, exact := selector.RequiresExactMatch(requirement.Key()); exact {
			group := podGroup{namespace, requirement.Key(), value}
			if len(x.groups[group]) < len(x.groups[smallest]) {
				smallest = group
			}
		}
	}
	return []podGroup{smallest}
}
