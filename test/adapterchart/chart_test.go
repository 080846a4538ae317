package adapterchart

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/adapter/rules"
	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

const (
	custom      = "v1beta1.custom.metrics.k8s.io"
	connections = "/apis/custom.metrics.k8s.io/v1beta1/namespaces/shop/pods/*/connections?labelSelector=app%3Dweb"
	takeOver    = "--set=adapter.apiServices.takeOver={monitoring/other} --take-ownership"
)

func (e env) installOther() {
	e.helm(fmt.Sprint("upgrade --install other testdata/other -n monitoring --create-namespace --set=port=", e.port))
}

func (e env) expectServer(want string) {
	e.Helper()
	if got := e.kubectl("get apiservice " + custom + " -o jsonpath={.spec.service.name}"); got != want {
		e.Fatalf("the APIService leads to %s, want %s", got, want)
	}
	e.waitFor(connections, `"value":"130"`)
}

func TestMovingFromAnotherAdapterAndBack(t *testing.T) {
	e := newEnv(t)
	e.installOther()
	e.step("it refuses to take over unless told to", func(e env) {
		for _, flags := range []string{"--take-ownership", strings.Replace(takeOver, "other", "keda", 1)} {
			e.expectIn(fmt.Sprint(e.install(flags)), custom+" leads to monitoring/other", "takeOver={monitoring/other}")
		}
	})
	e.check(e.install("--set=adapter.apiServices.create=false"))
	pod := e.startPod()
	defer func() {
		if t.Failed() {
			t.Log(pod.Log())
		}
	}()
	e.step("it runs alone, beside the other", func(e env) {
		e.expectServer("other")
		e.expectIn(e.kubectl("get deployments,pdb -n "+system+" -o jsonpath={..metadata.name}/{..spec.replicas}"),
			"bellows-adapter bellows-adapter/2")
		e.expectRestrictedPods()
	})
	e.step("the other's rules are followed", followTheOthersRules)

	e.step("it takes over", func(e env) {
		e.check(e.install(takeOver))
		e.expectServer("bellows-adapter")
		e.waitFor(strings.Replace(connections, "v1beta1", "v1beta2", 1), `"value":"130"`)
		e.waitFor("/apis/external.metrics.k8s.io/v1beta1/namespaces/shop/jobs", `"value":"7"`)
		for _, api := range []string{"metrics.k8s.io/v1beta1", "metrics.k8s.io/v1"} {
			e.waitFor("/apis/"+api+"/namespaces/shop/pods/web-1", `"cpu":"500m"`)
			e.waitFor("/apis/"+api+"/nodes", `"kind":"NodeMetricsList","apiVersion":"`+api+`"`)
		}
		e.expectIn(e.kubectl("top pod web-1 -n shop"), "500m")
		// The chart grants the stock controller nothing, since Kubernetes does.
		e.kubectl("get --raw /apis/external.metrics.k8s.io/v1beta1/namespaces/shop/jobs " +
			"--as=system:serviceaccount:kube-system:horizontal-pod-autoscaler")
	})
	e.step("its own rules are followed", followTheChartsRules)
	e.step("the certificate is verified, and survives an upgrade", func(e env) {
		foreign, _, err := sandbox.SelfSignedCertificate()
		e.check(err)
		e.kubectl(fmt.Sprintf(`patch apiservice %s --field-manager=helm -p {"spec":{"caBundle":"%s"}}`,
			custom, base64.StdEncoding.EncodeToString(foreign)))
		e.waitFor(connections, "certificate signed by unknown authority")
		// The process still has the certificate of the first revision.
		e.check(e.install("--force-conflicts"))
		e.expectServer("bellows-adapter")
	})
	e.step("it gives the API back", func(e env) {
		e.check(e.install("--set=adapter.apiServices.create=false"))
		e.installOther()
		e.expectServer("other")
		if left := e.kubectl("get apiservices -o name"); strings.Count(left, "metrics.k8s.io") != 1 {
			e.Errorf("left behind:\n%s", left)
		}
	})
	e.step("the other is uninstalled", func(e env) {
		e.check(e.install(takeOver))
		e.helm("uninstall other -n monitoring")
		e.check(e.install(""))
		e.expectServer("bellows-adapter")
	})
	if strings.Contains(pod.Log(), "forbidden") {
		t.Error("the adapter lacks a right")
	}
}

// expectRestrictedPods has the namespace's admission judge a pod of the Deployment.
func (e env) expectRestrictedPods() {
	d, err := e.cluster.Client.AppsV1().Deployments(system).Get(e.Context(), "bellows-adapter", metav1.GetOptions{})
	e.check(err)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: d.Spec.Template.Spec}
	_, err = e.cluster.Client.CoreV1().Pods(system).Create(e.Context(), pod,
		metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	e.check(err)
}

// render runs Helm without a cluster, as Argo CD does.
func render(t *testing.T, values, flags string) string {
	sandbox.RequirePrograms(t, "helm")
	helm, _ := sandbox.Program("helm")
	cmd := exec.CommandContext(t.Context(), helm, append(strings.Fields(flags), "template", "bellows", "-f", "-",
		harness.Path("charts/bellows"), "--kube-version=1.34.0", "--set=image.repository=here,adapter.enabled=true")...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + filepath.Join(t.TempDir(), "none")}
	cmd.Stdin = strings.NewReader(values)
	out, _ := cmd.CombinedOutput()
	return string(out)
}

const offline = "--set=adapter.certManager.enabled=true,adapter.apiServices.takeOver={*}"

func TestWithoutAClusterHelmSaysWhatToSet(t *testing.T) {
	const own = "tls: {enable: true, ca: -----BEGIN, certificate: -----BEGIN, key: -----BEGIN}"
	for _, c := range []struct{ values, flags, want string }{
		{"", "", "set adapter.certManager.enabled"},
		{own, "", "set adapter.apiServices.takeOver={*}"},
		{own + ", apiServices: {takeOver: ['*']}", "", "caBundle: LS0tLS1CRUdJTg=="},
		{"tls: {enable: true}", "", "needs adapter.tls.ca"},
		{"", offline, "cert-manager.io/inject-ca-from: default/bellows-adapter"},
		{"prometheus: {url: 'http://p:9090'}", offline, "set port to 0"},
		{"prometheus: {url: 'http://p.{{ .Release.Namespace }}', path: /a}", offline, "=http://p.default:9090/a"},
		{"rules: {existing: mine}", offline, `configMap: {name: "mine"}`},
		{"rules: {cutsom: []}", offline, "cutsom"},
		{"rules: {custom: [{seriesQuery: a, metricsQuery: a, name: {matchs: a}}]}", offline, "'matchs' not allowed"},
		{"rules: {resource: {cpu: {resources: {overrides: {a: {resorce: b}}}}}}", offline, "'resorce' not allowed"},
		{"resources: {limit: {memory: 1Gi}}", offline, "'limit' not allowed"},
		{"service: {ipDualStack: {enable: true}}", offline, "'enable' not allowed"},
	} {
		if out := render(t, "adapter: {"+c.values+"}", c.flags); !strings.Contains(out, c.want) {
			t.Errorf("%s %s: no %q in:\n%.1000s", c.values, c.flags, c.want, out)
		}
	}
}

func TestTheChartWritesTheRulesThatLintChecks(t *testing.T) {
	content, err := os.ReadFile("testdata/values.yaml")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(content), "adapter:\n")
	for _, defaults := range []string{"", "    default: false\n", "    default: null\n"} {
		values := strings.Replace(section, "  rules:\n", "  rules:\n"+defaults, 1)
		var configMap corev1.ConfigMap
		for document := range strings.SplitSeq(render(t, "adapter:\n"+values, offline), "\n---\n") {
			if strings.Contains(document, "kind: ConfigMap") {
				err = yaml.Unmarshal([]byte(document), &configMap)
			}
		}
		want, _ := rules.LoadValues([]byte(values))
		got, problems := rules.Load([]byte(configMap.Data["config.yaml"]))
		if err != nil || got == nil {
			t.Fatal(err, problems)
		}
		if diff := cmp.Diff(want.Config, got.Config); diff != "" {
			t.Errorf("with %q (-lint +chart):\n%s", defaults, diff)
		}
	}
}
