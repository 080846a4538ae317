package promises

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// facts is a set of statements that a program may rely on, such as "hold has the flag --for".
type facts map[string]bool

func (f facts) add(format string, args ...any) { f[fmt.Sprintf(format, args...)] = true }

// expectKept fails for each fact of the release that no longer holds. atLeast is the number of facts that the release
// is known to have, so that a reader which finds too little cannot pass.
func expectKept(t *testing.T, ofRelease, ofCurrent facts, atLeast int) {
	t.Helper()
	if len(ofRelease) < atLeast {
		t.Errorf("the release has only %d facts to compare, want at least %d: %v", len(ofRelease), atLeast, ofRelease)
	}
	for _, fact := range slices.Sorted(maps.Keys(ofRelease)) {
		if !ofCurrent[fact] {
			t.Errorf("true of the release, but not of this tree: %s", fact)
		}
	}
}

// walk visits every value of a decoded document that is neither an object nor a list. Its path does not say where in a
// list it is.
func walk(path string, value any, visit func(path string, value any)) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for key, child := range value {
			walk(path+"."+key, child, visit)
		}
	case []any:
		for _, item := range value {
			walk(path+"[]", item, visit)
		}
	default:
		visit(path, value)
	}
}

// jsonFacts returns the path and the type of every value in a JSON document.
func jsonFacts(t *testing.T, text string) facts {
	t.Helper()
	var document any
	if err := json.Unmarshal([]byte(text), &document); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	found := facts{}
	walk("", document, func(path string, value any) { found.add("%s is a %T", path, value) })
	return found
}

// addObject adds every value of a Kubernetes object, with its path.
func (f facts) addObject(object *unstructured.Unstructured) {
	walk(object.GetKind()+" "+object.GetName()+": ", object.Object, func(path string, value any) {
		f.add("%s is %v", path, value)
	})
}

// metricFacts returns the name, the type and the labels of each of Bellows's own metrics on a page.
func metricFacts(t *testing.T, page string) facts {
	t.Helper()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(page))
	check(t, err)
	found := facts{}
	for name, family := range families {
		if strings.HasPrefix(name, "go_") || strings.HasPrefix(name, "process_") {
			continue
		}
		for _, series := range family.Metric {
			var labels []string
			for _, label := range series.Label {
				labels = append(labels, label.GetName())
			}
			found.add("%s is a %s with the labels %v", name, family.GetType(), labels)
		}
	}
	return found
}
