package sandbox_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

const webDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: webapp
        args: [-cpu-per-request=10ms]
        env: [{name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
        ports: [{name: http, containerPort: 8080}]
        readinessProbe: {httpGet: {path: /healthz, port: http}}
`

func TestMetricsServerSeesRealPodsUnderLoad(t *testing.T) {
	sandbox.Require(t, "metrics-server")
	c := sandbox.Shared(t)
	ns := newNamespace(t, c)
	webapp, err := sandbox.Build(t.Context(), "github.com/bellows-autoscaler/bellows/test/sandbox/webapp")
	check(t, err)
	startNode(t, c, map[string]string{"webapp": webapp})
	workloads, err := c.StartWorkloadControllers(t.Context())
	check(t, err)
	t.Cleanup(workloads.Stop)
	kubectl(t, c, ns, webDeployment, "apply -f -")
	kubectl(t, c, ns, "", "rollout status deployment/web --timeout=90s")

	load := c.StartLoad(t.Context(), sandbox.LoadOptions{Namespace: ns, Selector: "app=web"})
	load.SetRate(20) // 100 millicores for each pod.
	metricsServer, err := c.StartMetricsServer(t.Context())
	check(t, err)
	t.Cleanup(metricsServer.Stop)
	eventually(t, func() error {
		table, err := c.Kubectl(t.Context(), "", "-n", ns, "top", "pods", "--no-headers")
		if err != nil {
			return err
		}
		if strings.Count(table, "\n") != 2 {
			return fmt.Errorf("want two pods:\n%s", table)
		}
		for row := range strings.Lines(table) {
			if cpu := resource.MustParse(strings.Fields(row)[1]); cpu.MilliValue() < 80 || cpu.MilliValue() > 140 {
				return fmt.Errorf("want about 100m for each pod:\n%s", table)
			}
		}
		t.Logf("kubectl top pods:\n%s", table)
		return nil
	})
	load.Stop()
	if sent, failed := load.Stats(); sent == 0 || failed != 0 {
		t.Errorf("%d of %d requests failed", failed, sent)
	}

	metricsServer.Stop()
	requireNoMetricsAPI(t, c)
	kubectl(t, c, ns, "", "delete deployment/web --cascade=foreground --timeout=90s")
	if pods := kubectl(t, c, ns, "", "get pods -o name"); pods != "" {
		t.Errorf("pods remain:\n%s", pods)
	}
}

func TestNodeRestartsCrashesAndLeavesUnknownImagesAlone(t *testing.T) {
	c := sandbox.Shared(t)
	ns := newNamespace(t, c)
	node := startNode(t, c, map[string]string{"crash": "false"})
	kubectl(t, c, ns, "", "run foreign --image=unknown")
	kubectl(t, c, ns, "", "run crash --image=crash")
	kubectl(t, c, ns, "", "wait pod/crash --for=jsonpath={.status.containerStatuses[0].restartCount}=2 --timeout=90s")
	last := kubectl(t, c, ns, "",
		"get pod/crash -o jsonpath={.status.containerStatuses[0].lastState.terminated.exitCode}")
	if last != "1" {
		t.Errorf("the last run's exit code is %q, want 1", last)
	}

	node.Stop()
	got := kubectl(t, c, ns, "", "get pods -o jsonpath={.items[*].metadata.name}:{.items[*].spec.nodeName}")
	if got != "foreign:" {
		t.Errorf("pods and their nodes are %q, want only the foreign pod, unbound", got)
	}
}

func startNode(t *testing.T, c *sandbox.Cluster, images map[string]string) *sandbox.Node {
	t.Helper()
	node, err := c.StartNode(t.Context(), sandbox.NodeOptions{Images: images})
	check(t, err)
	t.Cleanup(node.Stop)
	return node
}

func kubectl(t *testing.T, c *sandbox.Cluster, namespace, stdin, command string) string {
	t.Helper()
	output, err := c.Kubectl(t.Context(), stdin, strings.Fields("-n "+namespace+" "+command)...)
	check(t, err)
	return output
}
