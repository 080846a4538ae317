package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"text/template"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Resource is a kind of object that a metric can describe.
type Resource struct {
	schema.GroupVersionResource
	Singular, Kind string
}

var (
	namespaces = coreResource("Namespace")
	nodes      = coreResource("Node")
	pods       = coreResource("Pod")
	volumes    = coreResource("PersistentVolume")
)

func coreResource(kind string) Resource {
	singular := strings.ToLower(kind)
	return Resource{schema.GroupVersionResource{Version: "v1", Resource: singular + "s"}, singular, kind}
}

// rootScoped reports whether the resource's metrics are served outside namespaces. As in prometheus-adapter, that
// depends neither on the series' labels nor on the resource's own scope.
func (r Resource) rootScoped() bool { return r == namespaces || r == nodes || r == volumes }

// is reports whether a group, which may be empty, and a singular or plural name can mean the resource.
func (r Resource) is(group, name string) bool {
	return (group == "" || group == r.Group) &&
		(strings.EqualFold(name, r.Resource) || strings.EqualFold(name, r.Singular))
}

// Resources are a cluster's, in its order of preference.
type Resources []Resource

// NewResources takes the answer of a discovery client's ServerPreferredResources.
func NewResources(lists []*metav1.APIResourceList) (resources Resources) {
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		// The metrics APIs have pods and nodes too, and a resource for each external metric.
		if err != nil || strings.HasSuffix(version.Group, "metrics.k8s.io") {
			continue
		}
		for _, r := range list.APIResources {
			if !strings.Contains(r.Name, "/") {
				singular := cmp.Or(r.SingularName, strings.ToLower(r.Kind))
				resources = append(resources, Resource{version.WithResource(r.Name), singular, r.Kind})
			}
		}
	}
	return resources
}

// Find returns the resource that a singular or a plural name means. An empty group means the first that has the name.
func (rs Resources) Find(name schema.GroupResource) (Resource, bool) {
	i := slices.IndexFunc(rs, func(r Resource) bool { return r.is(name.Group, name.Resource) })
	if i < 0 {
		return Resource{}, false
	}
	return rs[i], true
}

// mapping is a Mapping with its template parsed. template is nil if there is none.
type mapping struct {
	overrides map[string]Override
	template  *template.Template
}

// labelOf returns the label that holds the names of a resource's objects, or "" if there is none.
func (m mapping) labelOf(r Resource) string {
	for _, label := range slices.Sorted(maps.Keys(m.overrides)) {
		if o := m.overrides[label]; r.is(o.Group, o.Resource) {
			return label
		}
	}
	if m.template == nil {
		return ""
	}
	label, err := m.render(r)
	if _, taken := m.overrides[label]; taken || err != nil {
		return ""
	}
	return label
}

var labelSafe = strings.NewReplacer(".", "_", "-", "_")

func (m mapping) render(r Resource) (string, error) {
	var label strings.Builder
	err := m.template.Execute(&label, schema.GroupResource{Group: labelSafe.Replace(r.Group), Resource: r.Singular})
	return label.String(), err
}

// association is a label that names the objects of a resource.
type association struct {
	label    string
	resource Resource
}

// associate returns those of the labels that name objects. Where two resources share a label, the preferred has it.
func (m mapping) associate(labels []string, resources Resources) (found []association) {
	unclaimed := slices.Clone(labels)
	for _, resource := range resources {
		label := m.labelOf(resource)
		if i := slices.Index(unclaimed, label); i >= 0 {
			unclaimed = slices.Delete(unclaimed, i, i+1)
			found = append(found, association{label, resource})
		}
	}
	return found
}
