package promises

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

// renderedFacts returns every value in the objects that a chart renders. It leaves out the CRD's schema, which has a
// test of its own, and the content of the alerts and the dashboard.
func (b build) renderedFacts(t *testing.T, valueFiles ...string) facts {
	helm, err := sandbox.Program("helm")
	check(t, err)
	rendered, err := exec.CommandContext(t.Context(), helm, "template", "bellows", b.path("charts/bellows"),
		"--kube-version=1.34.0", "--set=image.repository=here,image.tag=one",
		"--values="+strings.Join(valueFiles, ",")).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, rendered)
	}
	found := facts{}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(rendered)); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return found
		}
		check(t, err)
		for _, field := range [][]string{{"spec", "versions"}, {"spec", "groups"}, {"data", "bellows.json"}} {
			unstructured.RemoveNestedField(object.Object, field...)
		}
		found.addObject(&object)
	}
}

// corrected matches what the chart renders differently on purpose. No value sets either.
var corrected = regexp.MustCompile(
	// The uninstall has a second hook, which also deletes Leases. test/e2e runs both.
	`bellows-release: .metadata.annotations.helm.sh/hook is |` +
		// ingress-nginx sent a sleeping Service's requests for port 8080 to the activator's metrics. The ports have
		// kept their names, and docs/guides/install.md has the step for an upgrade.
		`bellows-activator: .*\.containerPort is 808[01]$`)

func TestTheChartsValuesHaveTheSameEffects(t *testing.T) {
	requireBuilds(t)
	defaults := released.path("charts/bellows/values.yaml")
	for _, files := range [][]string{{defaults}, {defaults, "testdata/every-value.yaml"}} {
		ofRelease := released.renderedFacts(t, files...)
		maps.DeleteFunc(ofRelease, func(fact string, _ bool) bool { return corrected.MatchString(fact) })
		expectKept(t, ofRelease, current.renderedFacts(t, files...), 300)
	}
}
