package promises

import (
	"math"
	"reflect"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
)

// schema is the part of a JSON schema that the CRD and the chart use to say what they accept.
type schema struct {
	Type, Default        any
	Format, Pattern      string
	Enum                 []any
	Required             []string
	Minimum, Maximum     *float64
	MinLength, MaxLength *float64
	MinItems, MaxItems   *float64
	Items                *schema
	Properties           map[string]*schema
	AdditionalProperties any
}

// expectAsWide fails wherever a schema refuses, or defaults in another way, what the release's accepted. It returns the
// number of fields that it has compared.
func expectAsWide(t *testing.T, path string, was, is *schema) (fields int) {
	t.Helper()
	if is == nil {
		t.Errorf("%s is gone", path)
		return 1
	}
	bound := func(limit *float64, none int) float64 {
		if limit == nil {
			return math.Inf(none)
		}
		return *limit
	}
	narrower := func(wasMin, wasMax, isMin, isMax *float64) bool {
		return bound(isMin, -1) > bound(wasMin, -1) || bound(isMax, 1) < bound(wasMax, 1)
	}
	refusedValue := func(value any) bool { return !slices.Contains(is.Enum, value) }
	newlyRequired := func(name string) bool { return !slices.Contains(was.Required, name) }
	// A default of zero only spells out what an omitted number has always meant.
	spellsOutZero := was.Default == nil && is.Default == 0.0
	for what, differs := range map[string]bool{
		"type":            !reflect.DeepEqual(is.Type, was.Type) || is.Format != was.Format,
		"pattern":         is.Pattern != was.Pattern && is.Pattern != "",
		"default":         !reflect.DeepEqual(is.Default, was.Default) && !spellsOutZero,
		"values":          is.Enum != nil && (was.Enum == nil || slices.ContainsFunc(was.Enum, refusedValue)),
		"required fields": slices.ContainsFunc(is.Required, newlyRequired),
		"range":           narrower(was.Minimum, was.Maximum, is.Minimum, is.Maximum),
		"length":          narrower(was.MinLength, was.MaxLength, is.MinLength, is.MaxLength),
		"number of items": narrower(was.MinItems, was.MaxItems, is.MinItems, is.MaxItems),
		"further keys":    is.AdditionalProperties == false && was.AdditionalProperties != false,
	} {
		if differs {
			t.Errorf("%s has changed its %s", path, what)
		}
	}
	if was.Items != nil {
		fields += expectAsWide(t, path+"[]", was.Items, is.Items)
	}
	for name, field := range was.Properties {
		fields += expectAsWide(t, path+"."+name, field, is.Properties[name])
	}
	return fields + 1
}

type crd struct {
	Spec struct {
		Group, Scope string
		Names        any
		Versions     []struct {
			Name                     string
			Served                   bool
			Subresources             any
			AdditionalPrinterColumns []any
			Schema                   struct{ OpenAPIV3Schema *schema }
		}
	}
}

func TestTheCRDAcceptsEveryFieldThatItDid(t *testing.T) {
	requireBuilds(t)
	var was, is crd
	check(t, yaml.Unmarshal(released.read(t, "charts/bellows/files/crd.yaml"), &was))
	check(t, yaml.Unmarshal(current.read(t, "charts/bellows/files/crd.yaml"), &is))
	wasVersion, isVersion := &was.Spec.Versions[0], &is.Spec.Versions[0]
	if n := expectAsWide(t, "", wasVersion.Schema.OpenAPIV3Schema, isVersion.Schema.OpenAPIV3Schema); n < 300 {
		t.Errorf("only %d fields were compared", n)
	}
	isVersion.Schema = wasVersion.Schema
	if !reflect.DeepEqual(was, is) {
		t.Errorf("the CRD's names, versions or columns were\n%+v\nand are\n%+v", was, is)
	}
}

func TestTheChartAcceptsEveryValueThatItDid(t *testing.T) {
	requireBuilds(t)
	var was, is schema
	check(t, yaml.Unmarshal(released.read(t, "charts/bellows/values.schema.json"), &was))
	check(t, yaml.Unmarshal(current.read(t, "charts/bellows/values.schema.json"), &is))
	if n := expectAsWide(t, "", &was, &is); n < 70 {
		t.Errorf("only %d values were compared", n)
	}
}
