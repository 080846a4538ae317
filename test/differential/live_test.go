package differential

import (
	"context"
	"flag"
	"os"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

var (
	seed      = flag.Uint64("seed", 1, "seed of the random cases")
	cases     = flag.Int("cases", 200, "first evaluations to compare")
	histories = flag.Int("histories", 40, "histories to compare")
)

func TestMain(m *testing.M) { os.Exit(sandbox.Main(m)) }

// period is the controllers' sync period.
const period = 2 * time.Second

// bench is where the two controllers take turns.
type bench struct {
	*testing.T
	*sandbox.Cluster
	metrics *sandbox.Metrics
	account *rest.Config
}

func newBench(t *testing.T) *bench {
	sandbox.Require(t, "helm")
	b := &bench{T: t, Cluster: sandbox.Shared(t)}
	var err error
	b.metrics, err = b.ServeMetrics(t.Context())
	b.check(err)
	t.Cleanup(b.metrics.Close)
	b.account, err = harness.Install(t.Context(), b.Cluster)
	b.check(err)
	_, err = sandbox.Build(t.Context(), harness.BellowsPackage)
	b.check(err)
	return b
}

func (b *bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// contender starts a controller.
type contender func(period, downWindow time.Duration) *sandbox.Process

func flags(period, downWindow time.Duration) []string {
	return []string{
		"--horizontal-pod-autoscaler-sync-period=" + period.String(),
		"--horizontal-pod-autoscaler-downscale-stabilization=" + downWindow.String(),
		"--concurrent-horizontal-pod-autoscaler-syncs=20", "--kube-api-qps=2000", "--kube-api-burst=2000",
	}
}

func (b *bench) stock(period, downWindow time.Duration) *sandbox.Process {
	p, err := b.StartStockController(b.Context(), flags(period, downWindow)...)
	b.check(err)
	b.Cleanup(p.Stop)
	return p
}

func (b *bench) bellows(period, downWindow time.Duration) *sandbox.Process {
	p, err := harness.Start(b.Context(), b.Cluster, b.account, append(flags(period, downWindow), "--hpa=manage")...)
	b.check(err)
	b.Cleanup(p.Stop)
	return p.Process
}

func (b *bench) newNamespace() string {
	namespace, err := harness.CreateNamespace(b.Context(), b.Client, "differential")
	b.check(err)
	return namespace
}

func (b *bench) createHPA(namespace, name string, spec autoscalingv2.HorizontalPodAutoscalerSpec) error {
	hpa := &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	_, err := b.Client.AutoscalingV2().HorizontalPodAutoscalers(namespace).Create(b.Context(), hpa,
		metav1.CreateOptions{})
	return err
}

type collection interface {
	DeleteCollection(context.Context, metav1.DeleteOptions, metav1.ListOptions) error
}

func (b *bench) deleteAll(collections ...collection) {
	for _, c := range collections {
		b.check(c.DeleteCollection(b.Context(), metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))},
			metav1.ListOptions{}))
	}
}

// reset removes all that a controller can have changed.
func (b *bench) reset(namespace string) {
	b.deleteAll(b.Client.AutoscalingV2().HorizontalPodAutoscalers(namespace), b.Client.AppsV1().Deployments(namespace),
		b.Client.CoreV1().Events(namespace))
}
