package manifest

import (
	"reflect"
	"regexp"
	"strings"

	"github.com/fluxcd/pkg/envsubst"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bellows-autoscaler/bellows/internal/guard"
)

// bracedPlaceholder is ${NAME}, with any operator such as :=. It leaves out the ${1} of a regular expression, and
// Grafana's ${__rate_interval}, which no deployment tool fills in.
const bracedPlaceholder = `\$\{#?_?[A-Za-z](?:[^{}\n]|\{\w+(?::?[-=][^{}\n]*)?\})*\}`

// placeholder also matches envsubst's $NAME and kustomize's $(NAME). A bare name in lower case counts only as a
// whole value, since queries and scripts are full of those.
var (
	placeholder = regexp.MustCompile(bracedPlaceholder + `|\$\([A-Za-z][\w.]*\)|\$[A-Z][A-Z0-9_]*\b|\A\$[a-z]\w*\z`)
	// marker matches a whole value that a pipeline replaces: __NAME__, <NAME>, #{NAME}#, ${{ NAME }} and the
	// <path:...> of Argo CD's Vault plugin.
	marker = regexp.MustCompile(`\A(__\w+__|<[\w.:/#-]+>|#\{[\w.]+\}#?|\$\{\{[^{}]+\}\})\z`)
	braced = regexp.MustCompile(`\$?` + bracedPlaceholder)
)

// maxVariableLength is in bytes. A longer value or placeholder counts as unknown, which bounds what one expands to.
const maxVariableLength = 256

// IsPlaceholder reports whether some of a value is still to be filled in.
func IsPlaceholder(value string) bool {
	return strings.Contains(value, "$") && placeholder.MatchString(value) || marker.MatchString(value)
}

// HasPlaceholders reports whether the file has a placeholder, even one with a default.
func (f *File) HasPlaceholders() bool { return IsPlaceholder(f.text) }

// Expand fills in the placeholders in one of the object's values, as far as they are known.
func (o *Object) Expand(value string) string { return o.File.variables.expand(value) }

func hasPlaceholders(n *yaml.Node) bool {
	for _, inner := range n.Content {
		if hasPlaceholders(inner) {
			return true
		}
	}
	return IsPlaceholder(n.Value)
}

// Variables are what a Flux Kustomization substitutes for placeholders. With the zero value, only defaults apply.
type Variables struct {
	Values map[string]Variable
	// Complete says that there are no other variables, so that any other name stands for empty text.
	Complete bool
}

// Variable is a value, with the place that defines it.
type Variable struct {
	Value string
	Place Place
}

func (v Variables) lookup(name string) (string, bool) {
	found, defined := v.Values[name]
	return found.Value, (defined || v.Complete) && len(found.Value) <= maxVariableLength
}

// expand fills in the placeholders that have a variable or a default, and leaves the others.
func (v Variables) expand(value string) string {
	if !strings.Contains(value, "${") {
		return value
	}
	return braced.ReplaceAllStringFunc(value, func(written string) string {
		if strings.HasPrefix(written, "$$") {
			// This is how a Flux Kustomization passes a placeholder on to one that it deploys.
			return written[1:]
		}
		// The library takes the message in ${NAME:?message} for a default.
		if len(written) > maxVariableLength || strings.Contains(written, ":?") {
			return written
		}
		var expanded string
		// It also panics on a substring whose length is negative.
		err := guard.Do("envsubst", func() (err error) {
			expanded, err = envsubst.Eval(written, v.lookup)
			return err
		})
		if err != nil {
			return written
		}
		return expanded
	})
}

// StandIns are the values that take the place of unknown ones while an object is decoded. There are two sets that are
// far apart, so what is true under both does not depend on the unknown values.
type StandIns struct {
	High bool
	// Used is set once a stand-in has been decoded.
	Used bool
}

// With returns a view of the object that is decoded with its placeholders filled in. The object itself reads
// them as the text that they are, as the API server would.
func (o *Object) With(standIns *StandIns) *Object {
	view := *o
	view.standIns = standIns
	return &view
}

func (o *Object) newChecker() checker {
	return checker{standIns: o.standIns, variables: o.File.variables, removed: o.File.removed}
}

// fill returns a scalar with its placeholders filled in, and records those whose value is unknown.
func (c *checker) fill(n *yaml.Node, t reflect.Type, path string) *yaml.Node {
	if c.standIns == nil || !IsPlaceholder(n.Value) {
		return n
	}
	value := c.variables.expand(n.Value)
	if value == "" && len(c.emptied) < maxProblems {
		c.emptied = append(c.emptied, path)
	}
	if IsPlaceholder(value) {
		if len(c.unfilled) < maxSpecValues {
			c.unfilled = append(c.unfilled, Problem{Kind: Unfilled, Line: n.Line, Field: path})
		}
		value = c.standIns.valueFor(value, t, path)
	}
	if t.Kind() == reflect.String && value != "" {
		return scalar(n, value)
	}
	// With no tag, and with a column as if it had been parsed, the value gets the type that it would have had if it had
	// been written there.
	return &yaml.Node{Kind: yaml.ScalarNode, Value: value, Line: n.Line, Column: 1}
}

// valueFor returns "" for a list or a mapping, which is then taken as missing.
func (s *StandIns) valueFor(written string, t reflect.Type, path string) string {
	s.Used = true
	choose := func(low, high string) string {
		if s.High {
			return high
		}
		return low
	}
	isUpperBound := strings.HasSuffix(path, "maxReplicas") || strings.HasSuffix(path, "maxReplicaCount") ||
		strings.Contains(path, ".limits.")
	switch {
	case t.Kind() == reflect.String && strings.HasPrefix(path, "spec.metrics"):
		return choose(written, placeholder.ReplaceAllString(written, "1"))
	case t.Kind() == reflect.String:
		// Objects still find each other by a name such as ${APP}.
		return written
	case t.Kind() == reflect.Bool:
		return choose("false", "true")
	case t == reflect.TypeFor[metav1.Duration]():
		return choose("30s", "10m")
	case t == reflect.TypeFor[resource.Quantity]() && isUpperBound:
		return choose("100m", "1Ti")
	case t == reflect.TypeFor[resource.Quantity]():
		return choose("100m", "1Gi")
	case isUpperBound:
		return choose("9999", "10000")
	case t.Kind() == reflect.Int32, t.Kind() == reflect.Int64, t == reflect.TypeFor[intstr.IntOrString]():
		return choose("1", "70")
	}
	return ""
}

// isUnfilled reports whether a problem with a field may be only that of a placeholder in it.
func (d decoding) isUnfilled(field string) bool {
	for _, p := range d.unfilled {
		// The API server names all labels when one is invalid.
		if p.Field == field || strings.HasPrefix(field, "metadata.") && strings.HasPrefix(p.Field, field+".") {
			return true
		}
	}
	return false
}

// Inside {…} or […], a placeholder's braces are not valid YAML. Private-use characters hide them from the parser.
var (
	hideBraces = strings.NewReplacer("{", "\ue000", "}", "\ue001")
	showBraces = strings.NewReplacer("\ue000", "{", "\ue001", "}")
)

// parseBeforeSubstitution parses text that is valid YAML only once its placeholders are filled in.
func parseBeforeSubstitution(text string, root *yaml.Node) bool {
	if !strings.Contains(text, "${") {
		return false
	}
	if yaml.Unmarshal([]byte(braced.ReplaceAllStringFunc(text, hideBraces.Replace)), root) != nil {
		return false
	}
	restoreBraces(root)
	return true
}

func restoreBraces(n *yaml.Node) {
	n.Value = showBraces.Replace(n.Value)
	for _, inner := range n.Content {
		restoreBraces(inner)
	}
}
