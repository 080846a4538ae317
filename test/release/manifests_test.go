package release

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

const (
	autoscalerHead = "apiVersion: autoscaling.bellows.dev/v1alpha1\nkind: Autoscaler\n"
	metadataPart   = "metadata: {name: web}\n"
	targetPart     = "spec:\n  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}\n  maxReplicas: 9\n"
	metricPart     = "  metrics:\n  - type: Pods\n    pods: {metric: {name: load}, target: {type: AverageValue, " +
		"averageValue: 1}}\n"
)

// completeManifest completes a YAML block from the docs that shows only a part of an Autoscaler.
// A block that is neither a manifest nor such a part holds chart values.
func completeManifest(block string) (manifest string, isManifest bool) {
	// A guide names the file in a comment on the block's first line.
	block = regexp.MustCompile(`^# \S+\.yaml\n`).ReplaceAllString(block, "")
	first, rest, _ := strings.Cut(block, "\n")
	switch {
	case strings.HasPrefix(first, "apiVersion:"):
		return block, true
	case first == "metadata:":
		return autoscalerHead + block + "  name: web\n" + targetPart, true
	case first == "metrics:", strings.HasPrefix(first, "strategy:"):
		return autoscalerHead + metadataPart + targetPart +
			regexp.MustCompile(`(?m)^.`).ReplaceAllString(block, "  $0"), true
	case first == "from:":
		return autoscalerHead + metadataPart + targetPart + metricPart + "    from:\n" +
			regexp.MustCompile(`(?m)^ `).ReplaceAllString(rest, "     "), true
	}
	return block, false
}

func TestEveryManifestInTheDocsAndExamples(t *testing.T) {
	u := newUser(t)
	bellows, err := sandbox.Build(t.Context(), harness.BellowsPackage)
	u.check(err)
	u.sh(`kubectl apply --server-side --force-conflicts -f "$REPOSITORY/charts/bellows/files/crd.yaml" &&
		` + waitForCRDs)
	u.sh("kubectl create namespace shop")
	checkManifests := func(u *user, path string) {
		u.sh("kubectl apply --dry-run=server --validate=strict -f " + path + " && " + bellows + " lint -f " + path)
	}

	examples, _ := filepath.Glob(harness.Path("examples/*"))
	for _, folder := range examples {
		// The GitOps tools' kinds are not installed, and the e2e tests run their recipes. A workflow is no manifest.
		if name := filepath.Base(folder); name != "gitops" && name != "github-actions" {
			checkManifests(u, "'"+folder+"'")
		}
	}
	pages, _ := filepath.Glob(harness.Path("docs/*/*.md"))
	sources, _ := filepath.Glob(harness.Path("docs/*/*/*.md"))
	blocks := 0
	for _, page := range slices.Concat(pages, sources, []string{harness.Path("README.md")}) {
		content, err := os.ReadFile(page)
		u.check(err)
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(content), -1) {
			blocks++
			t.Run(filepath.Base(page), func(t *testing.T) {
				u := newUser(t)
				text, isManifest := completeManifest(block[1])
				u.check(os.WriteFile(filepath.Join(u.dir, "block.yaml"), []byte(text), 0o600))
				const render = `helm template "$REPOSITORY/charts/bellows" --set image.repository=here -f block.yaml `
				switch {
				case isManifest:
					checkManifests(u, "block.yaml")
				case strings.Contains(text, "adapter:") && !strings.Contains(text, "takeOver:"):
					// These values have Helm read the cluster, whose CRD is not its own.
					u.sh(render + "--dry-run=server --set crd.install=false")
				default:
					u.sh(render + "--kube-version=1.34.0")
				}
			})
		}
	}
	if blocks == 0 || len(examples) == 0 {
		t.Error("nothing was found to check")
	}
}

// waitForCRDs first waits for a status, since kubectl's wait for a condition fails on a CRD that has none yet.
const waitForCRDs = "kubectl wait '--for=jsonpath={.status.acceptedNames.listKind}' crd --all && " +
	"kubectl wait --for=condition=Established crd --all"
