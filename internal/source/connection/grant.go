package connection

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

// allNamespaces in a Grant's Namespaces grants the connection to every namespace.
const allNamespaces = "*"

// Grant names a connection, and the namespaces that may use it. A driver embeds it in its entry of the
// administrator's file.
type Grant struct {
	Name       string   `json:"name" yaml:"name"`
	Namespaces []string `json:"namespaces" yaml:"namespaces"`
}

func (g *Grant) allows(namespace string) bool {
	return slices.Contains(g.Namespaces, namespace) || slices.Contains(g.Namespaces, allNamespaces)
}

// excludes reports whether no namespace has both grants, so that the two connections may have one name. An Autoscaler
// can then be the same in each namespace, and read each one's own server.
func (g *Grant) excludes(other Grant) bool {
	return len(g.Namespaces) > 0 && len(other.Namespaces) > 0 &&
		!slices.ContainsFunc(g.Namespaces, other.allows) && !slices.ContainsFunc(other.Namespaces, g.allows)
}

// CheckGrant returns why a namespace may not use the named connection of some kind, or a Service of its own if the name
// is empty. An empty namespace is one that is not known yet, which may be granted anything.
func (f *File) CheckGrant(namespace, kind, name string) error {
	file := f.latest()
	if namespace != "" {
		return file.checkGrant(namespace, kind, name)
	}
	candidates := file.serviceNamespaces
	if name != "" {
		candidates = nil
		for _, e := range file.entries[name] {
			candidates = append(candidates, e.Namespaces...)
		}
	}
	err := file.checkGrant(namespace, kind, name)
	// One name can stand for connections of different kinds in different namespaces.
	for _, candidate := range candidates {
		if err != nil {
			err = file.checkGrant(candidate, kind, name)
		}
	}
	return err
}

// find returns the connection that a name stands for in a namespace. It is empty if there is none.
func (c *contents) find(namespace, name string) entry {
	for _, e := range c.entries[name] {
		if e.allows(namespace) {
			return e
		}
	}
	return entry{}
}

func (c *contents) checkGrant(namespace, kind, name string) error {
	e := c.find(namespace, name)
	switch {
	case name == "" && slices.Contains(c.serviceNamespaces, namespace):
		return nil
	case name == "":
		return source.Fail(decide.StepGrant, "this namespace may not name its own Services: "+
			"ask the administrator to add it to serviceNamespaces, or for a connection")
	case !e.allows(namespace):
		// A connection that is not granted looks like one that does not exist, so that a tenant cannot discover the
		// names of others' connections.
		return source.Fail(decide.StepGrant, "no connection of that name is granted to this namespace: "+
			"check the name, or ask the administrator to add the namespace to it")
	case e.kind != kind:
		return source.Fail(decide.StepGrant, "it is a %s connection: name a %s connection", e.kind, kind)
	}
	return nil
}

// Validate checks the grants of some connections. noun is what the administrator's file calls one, such as "server".
func Validate(noun string, grants []Grant) error {
	seen := map[string][]Grant{}
	for i, grant := range grants {
		overlaps := func(earlier Grant) bool { return !grant.excludes(earlier) }
		if slices.ContainsFunc(seen[grant.Name], overlaps) || !isDNSLabel(grant.Name) {
			return fmt.Errorf("%s %d needs a name of its own in its namespaces, "+
				"of lower-case letters, digits and dashes", noun, i+1)
		}
		seen[grant.Name] = append(seen[grant.Name], grant)
		for _, namespace := range grant.Namespaces {
			if namespace != allNamespaces && !isDNSLabel(namespace) {
				return fmt.Errorf("%s %s: %w", noun, grant.Name, errBadNamespace)
			}
		}
	}
	return nil
}

var errBadNamespace = errors.New(`namespaces takes whole names, or "*" for all`)

func isDNSLabel(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }
