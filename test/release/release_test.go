package release

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

func TestMain(m *testing.M) { os.Exit(sandbox.Main(m)) }

// user works in a folder of their own, with bin first on their PATH.
type user struct {
	*testing.T
	cluster  *sandbox.Cluster
	dir, bin string
}

func newUser(t *testing.T) *user {
	sandbox.Require(t, "helm")
	return &user{T: t, cluster: sandbox.Shared(t), dir: t.TempDir(), bin: t.TempDir()}
}

func (u *user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) sh(script string) string {
	u.Helper()
	cmd := exec.CommandContext(u.Context(), "sh", "-ec", script)
	cmd.Dir = u.dir
	cmd.Env = append(os.Environ(), "BIN="+u.bin, "REPOSITORY="+harness.Path("."), "KUBECONFIG="+u.cluster.Kubeconfig,
		"KUBECACHEDIR="+filepath.Join(u.dir, "cache"),
		"PATH="+u.bin+":"+harness.Path(".cache/bin")+":"+os.Getenv("PATH"))
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		u.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return string(out)
}

func (u *user) expect(script, want string) {
	u.Helper()
	if got := u.sh(script); !strings.Contains(got, want) {
		u.Errorf("%s: no %q in:\n%s", script, want, got)
	}
}

// tryOut has the binary simulate, and then run beside an HPA that asks for 3 pods.
func (u *user) tryOut(kubeconfig string, args ...string) (namespace string) {
	var simulated struct{ Runs []struct{ PodHours float64 } }
	u.check(json.Unmarshal([]byte(u.sh("bellows simulate -o json")), &simulated))
	if len(simulated.Runs) == 0 || simulated.Runs[0].PodHours <= 0 {
		u.Errorf("simulated %+v", simulated)
	}

	ctx := u.Context()
	c := u.cluster
	metrics, err := c.ServeMetrics(ctx)
	u.check(err)
	u.Cleanup(metrics.Close)
	namespace, err = harness.CreateNamespace(ctx, c.Client, "release")
	u.check(err)
	metrics.SetExternalMetric(namespace, "queue", sandbox.Series{Value: resource.MustParse("3")})
	u.check(harness.CreateDeployment(ctx, c.Client, namespace, harness.Deployment("web", 1), 0))
	_, err = c.Kubectl(ctx, hpa, "apply", "-f", "-", "-n", namespace)
	u.check(err)
	controller, err := c.Run("released", filepath.Join(u.bin, "bellows"),
		append(args, "--kubeconfig="+kubeconfig, "--namespace="+namespace,
			"--horizontal-pod-autoscaler-sync-period=1s", "--metrics-bind-address=0",
			"--health-probe-bind-address=0")...)
	u.check(err)
	u.Cleanup(func() {
		controller.Stop()
		if u.Failed() {
			u.Log(controller.Log())
		}
	})
	return namespace
}

const hpa = `---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 9,
  metrics: [{type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: 1}}}]}}`

func (u *user) expectScaling(namespace string) {
	u.sh("kubectl wait deployment/web --for=jsonpath={.spec.replicas}=3 --timeout=2m -n " + namespace)
	u.expect("kubectl bellows explain hpa/web -n "+namespace, "queue")
	u.expect("kubectl bellows explain --help", "kubectl bellows explain")
	u.expect("kubectl __complete bellows sim", "simulate")
}

func TestTheArchiveAndThePlainManifest(t *testing.T) {
	u := newUser(t)
	u.sh(`go -C "$REPOSITORY/hack/tools/dist" run . -out="$PWD" -version=1.2.3 -allow-flawed-go -platforms=linux/` +
		runtime.GOARCH + ` build
		sha256sum --check checksums.txt
		tar -xzf bellows_1.2.3_linux_*.tar.gz -C "$BIN"`)
	u.expect("bellows version", "bellows v1.2.3")
	u.expect("bellows-adapter --version", "bellows-adapter v1.2.3")
	u.expect("helm template --kube-version=1.34.0 bellows-1.2.3.tgz --set image.repository=here", `image: "here:1.2.3"`)

	u.sh("kubectl apply --warnings-as-errors -f install.yaml && " + waitForCRDs)
	var args []string
	u.check(json.Unmarshal([]byte(u.sh("kubectl get deployment bellows -n bellows-system -o "+
		"jsonpath={.spec.template.spec.containers[0].args}")), &args))
	account, err := u.cluster.ServiceAccountConfig(t.Context(), harness.Namespace, "bellows")
	u.check(err)
	kubeconfig, err := u.cluster.WriteKubeconfig("released", account)
	u.check(err)
	namespace := u.tryOut(kubeconfig, args...)
	u.sh("kubectl bellows adopt web -n " + namespace)
	u.expectScaling(namespace)

	// The manifest says how to remove it. No garbage collector runs here, so a deletion must not wait.
	u.sh(`sed -n 's/^#   //p' install.yaml | sed 's/^kubectl delete/& --wait=false/' | sh -e`)
	left := u.sh("kubectl get hpa,clusterrolebindings -o yaml -n " + namespace)
	if strings.Contains(left, "bellows.dev/parked") || strings.Contains(left, "bellows-system") {
		t.Errorf("after the removal:\n%s", left)
	}

	// cert-manager is not installed, so its objects are left out.
	u.sh(`awk -v RS='\n---\n' '!/apiVersion: cert-manager/ { print $0 "\n---" }' install-adapter.yaml >adapter.yaml
		kubectl apply --warnings-as-errors -f adapter.yaml`)
	u.expect("kubectl get apiservice v1beta2.custom.metrics.k8s.io -o jsonpath={.spec.service}", "bellows-adapter")
	u.sh("bellows lint -f adapter.yaml && kubectl delete --wait=false -f adapter.yaml")
}

func TestGoInstallFromAClone(t *testing.T) {
	u := newUser(t)
	if _, err := os.Stat(harness.Path(".git")); err != nil && os.Getenv("CI") == "" {
		t.Skip("this is not a Git checkout")
	}
	// With these settings it shares compiled packages with the archive.
	commit := u.sh(`git clone -q "file://$REPOSITORY" clone && cd clone
		GOBIN="$BIN" CGO_ENABLED=0 go install -trimpath -buildvcs=true ./cmd/bellows
		ln -s bellows "$BIN/kubectl-bellows" && ln -s bellows "$BIN/kubectl_complete-bellows"
		git rev-parse HEAD`)
	u.expect("bellows version -o json", `"commit": "`+strings.TrimSpace(commit)+`",`+"\n"+`  "modified": false`)
	u.expectScaling(u.tryOut(u.cluster.Kubeconfig, "run", "--hpa=manage", "--leader-elect=false"))
}
