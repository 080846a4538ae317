package promises

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

const namespace = "default"

// cluster has real pods and kube-proxy, and serves external metrics.
type cluster struct {
	*sandbox.Cluster
	metrics *sandbox.Metrics
	// dir is where commands run. It has the administrator's kubeconfig.
	dir string
	// owner is the test that the cluster and its processes last for. Its subtests start them.
	owner *testing.T
}

func startCluster(t *testing.T) *cluster {
	requireBuilds(t)
	if errors.Is(networkErr, sandbox.ErrNoNetwork) && os.Getenv("CI") == "" {
		t.Skipf("this test needs kube-proxy, ip and nft in a network namespace: %v", networkErr)
	}
	check(t, networkErr)
	c := &cluster{Cluster: sandbox.Shared(t), dir: t.TempDir(), owner: t}
	check(t, os.Symlink(c.Kubeconfig, filepath.Join(c.dir, "kubeconfig")))
	_, err := harness.RunPods(t.Context(), c.Cluster, sandbox.NodeOptions{})
	check(t, err)
	_, err = c.StartKubeProxy(t.Context())
	check(t, err)
	c.metrics, err = c.ServeMetrics(t.Context())
	check(t, err)
	return c
}

func (c *cluster) kubectl(t *testing.T, stdin, args string) string {
	t.Helper()
	out, err := c.Kubectl(t.Context(), stdin, strings.Fields(args)...)
	check(t, err)
	return out
}

// get returns a field of an object, given as a JSONPath.
func (c *cluster) get(t *testing.T, object, path string) string {
	t.Helper()
	return c.kubectl(t, "", "get "+object+" -o jsonpath={"+path+"}")
}

// waitFor waits until a field has some text, and returns the whole field.
func (c *cluster) waitFor(t *testing.T, object, path, part string) (field string) {
	t.Helper()
	if harness.Until(t.Context(), func() (bool, error) {
		field = c.get(t, object, path)
		return strings.Contains(field, part), nil
	}) != nil {
		t.Fatalf("%s of %s is %q, want %q in it", path, object, field, part)
	}
	return field
}

func (c *cluster) setLoad(name string, pods int64) {
	c.metrics.SetExternalMetric(namespace, name, sandbox.Series{Value: *resource.NewQuantity(pods, resource.DecimalSI)})
}

func (c *cluster) helm(t *testing.T, b build, flags ...string) {
	t.Helper()
	_, err := harness.Helm(t.Context(), c.Cluster, append([]string{
		"upgrade", "--install", "bellows", b.path("charts/bellows"), "--namespace=" + harness.Namespace,
		"--create-namespace",
	}, flags...)...)
	check(t, errors.Join(err, harness.WaitForCRD(t.Context(), c.Cluster, "autoscalers.autoscaling.bellows.dev")))
}

// start runs a build as a pod of one of the installed chart's Deployments.
func (c *cluster) start(t *testing.T, b build, deployment string, flags ...string) *harness.Bellows {
	t.Helper()
	account, args, err := harness.PodOf(t.Context(), c.Cluster, harness.Namespace, deployment)
	check(t, err)
	process, err := harness.StartBinary(t.Context(), c.Cluster, b.binary, account, append(args, flags...)...)
	check(t, err)
	c.owner.Cleanup(func() {
		check(c.owner, process.CheckLog())
		if log := process.Log(); c.owner.Failed() {
			c.owner.Logf("the log of %s as %s ends:\n%s", b.binary, deployment, log[max(0, len(log)-3000):])
		}
	})
	return process
}

func (c *cluster) startActivator(t *testing.T, b build) *harness.Bellows {
	t.Helper()
	addresses, err := sandbox.NewAddresses(t.Context())
	check(t, err)
	return c.start(t, b, "bellows-activator", "--addresses="+strings.Join(addresses, ","), "--pod=", "--linger=1s")
}

// waitForMetrics returns the facts of a page once it has all the parts.
func waitForMetrics(t *testing.T, process *harness.Bellows, parts ...string) facts {
	t.Helper()
	var page string
	for _, part := range parts {
		if err := harness.Until(t.Context(), func() (_ bool, err error) {
			page, err = process.Metrics(t.Context())
			return strings.Contains(page, "\n"+part), err
		}); err != nil {
			t.Fatalf("no %s among the metrics: %v", part, err)
		}
	}
	return metricFacts(t, page)
}
