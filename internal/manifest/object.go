package manifest

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bellows-autoscaler/bellows/internal/keda"
)

// Object is one Kubernetes object in a file.
type Object struct {
	File             *File
	APIVersion, Kind string
	Namespace, Name  string
	// TargetKind and TargetName come from spec.scaleTargetRef, if the object has one.
	TargetKind, TargetName string
	// Owner is the object's controller, such as Deployment/web, if it has one.
	Owner string
	// PodLabels are the labels of the object's pod template. They are nil if it has no template.
	PodLabels map[string]string

	// node is nil for an object that is a whole document. That document is parsed again when needed.
	node     *yaml.Node
	document *document
	standIns *StandIns
	// written and duplicates belong to a built object: its source, and the repeated keys that building has hidden.
	written    *Object
	duplicates []Problem
}

// identifyingFields are the only fields that newObject reads.
var identifyingFields = selection{
	"apiVersion": {}, "kind": {},
	"metadata": {"namespace": {}, "name": {}, "ownerReferences": nil},
	"spec": {
		"scaleTargetRef": {"kind": {}, "name": {}, "deploymentName": {}},
		"template":       {"metadata": {"labels": nil}},
		"jobTemplate":    {"spec": {"template": {"metadata": {"labels": nil}}}},
	},
}

func newObject(f *File, n *yaml.Node) *Object {
	filled := func(path ...string) string { return f.variables.expand(valueOf(n, path...)) }
	o := &Object{
		File:       f,
		APIVersion: valueOf(n, "apiVersion"),
		Kind:       valueOf(n, "kind"),
		Namespace:  filled("metadata", "namespace"),
		Name:       filled("metadata", "name"),
		TargetKind: filled("spec", "scaleTargetRef", "kind"),
		TargetName: filled("spec", "scaleTargetRef", "name"),
		node:       n,
	}
	if o.IsScaledObject() {
		target := keda.ScaleTarget{
			Kind: o.TargetKind, Name: o.TargetName, DeploymentName: filled("spec", "scaleTargetRef", "deploymentName"),
		}.Reference()
		o.TargetKind = target.Kind
		o.TargetName = target.Name
	}
	for _, owner := range (Value{node: n}).Field("metadata", "ownerReferences").Items() {
		if owner.Field("controller").Text() == "true" {
			o.Owner = owner.Field("kind").Text() + "/" + owner.Field("name").Text()
		}
	}
	template := cmp.Or(child(n, "spec", "template"), child(n, "spec", "jobTemplate", "spec", "template"))
	if template != nil && template.Kind == yaml.MappingNode {
		o.PodLabels = map[string]string{}
		for key, value := range entries(child(template, "metadata", "labels")) {
			o.PodLabels[key.Value] = f.variables.expand(value.Value)
		}
	}
	return o
}

// content returns the object's tree, which the caller must not change.
func (o *Object) content() *yaml.Node {
	if o.node != nil {
		return o.node
	}
	return o.document.tree().content
}

// nodeIn returns the object's part of its document's tree.
func (o *Object) nodeIn(t *tree) *yaml.Node {
	if o.node != nil {
		return o.node
	}
	return t.content
}

// GroupKind returns the object's kind without its version.
func (o *Object) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind).GroupKind()
}

// IsWorkload reports whether the object is one that an autoscaler might name.
func (o *Object) IsWorkload() bool {
	switch o.Kind {
	case "Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "Rollout":
		return true
	case "Job", "CronJob", "DaemonSet":
		return false
	}
	return o.PodLabels != nil
}

// IsCustom reports whether the object's kind comes from a CustomResourceDefinition.
func (o *Object) IsCustom() bool {
	return strings.Contains(strings.TrimSuffix(o.GroupKind().Group, ".k8s.io"), ".")
}

// Selection selects the objects of a kind, which may be *, or one of them if it has a name.
type Selection struct {
	Kind, Name string
	// OnlyHidden says that Argo CD shows no difference in their replicas, but still applies them.
	OnlyHidden bool
}

// KeepsReplicas reports whether the tool that applies the object leaves its spec.replicas alone.
func (o *Object) KeepsReplicas() bool { return o.hasIgnoredReplicas(false) }

// HidesReplicas reports whether Argo CD shows no difference in the object's spec.replicas, but still applies it.
func (o *Object) HidesReplicas() bool { return o.hasIgnoredReplicas(true) }

func (o *Object) hasIgnoredReplicas(onlyHidden bool) bool {
	return slices.ContainsFunc(o.File.IgnoredReplicas, func(s Selection) bool {
		return s.OnlyHidden == onlyHidden && (s.Kind == o.Kind || s.Kind == "*") && (s.Name == o.Name || s.Name == "")
	})
}
