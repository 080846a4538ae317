package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

func TestEvidenceOfTheStockControllerStopsOnlyItsNamespace(t *testing.T) {
	tenant, neighbour := exclusiveEnv(t), exclusiveEnv(t)
	tenant.serveMetrics(sandbox.ExternalAPI)
	neighbour.metrics = tenant.metrics
	// This controller is for all namespaces, so earlier tests' objects must not distract it.
	_, err := tenant.cluster.Kubectl(t.Context(), "", "delete", "hpa", "--all", "-A")
	tenant.check(err)
	tenant.createQueueWorkload(queueHPA("web"), 2)
	neighbour.createQueueWorkload(queueHPA("web"), 2)
	b := tenant.start("--namespace=", "--autoscalers=false", "--stock-quiet-time=1h")
	tenant.waitForCondition("web", "asks for 2")

	// k3s runs the stock controller under a name of its own.
	tenant.kubectl("", `patch hpa web --subresource=status --field-manager=k3s -p {"status":{"desiredReplicas":9}}`)
	tenant.eventuallyHas(func() string { return tenant.kubectl("", "get events") }, "StockControllerActive",
		"k3s writes the status")
	tenant.setQueue("web", 4)
	neighbour.setQueue("web", 4)
	neighbour.waitForReplicas("web", 4)
	tenant.waitForEvaluations(b, 4)
	if n := tenant.replicas("web"); n != 2 {
		t.Errorf("it scaled to %d beside another controller", n)
	}
}

func TestNoiseAtABoundIsHeldToTheBudget(t *testing.T) {
	e := parallelEnv(t)
	e.createAutoscaled("web", 10, unlimited)
	e.kubectl("", `patch autoscaler web --type=merge -p {"spec":{"maxReplicas":10}}`)
	var answers atomic.Int32
	e.intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		// Within the tolerance and beyond it, in turn.
		fmt.Fprintf(w, `{"items": [{"value": "%d"}]}`, 10+2*(answers.Add(1)%2))
		return true
	})
	p := e.newProxy()
	b := e.startAs(p.config, "--kube-api-qps=0.0001", "--kube-api-burst=1")
	e.waitForEvaluations(b, 40)

	// That allows the first status, two for changed conditions, one from the rate limiter's
	// burst, and one more for each minute of a slow test.
	const most = 6
	statuses := p.seen(func(r request) bool { return r.code == http.StatusOK && strings.HasSuffix(r.path, "/status") })
	if records := strings.Count(b.Log(), `"why"`); len(statuses) > most || records > 2*most {
		t.Errorf("40 evaluations wrote %d statuses and %d log records", len(statuses), records)
	}
	e.expectIn(e.command(0, "hold web --replicas 10 --for 1h --timeout="+harness.Patience.String()), "held at 10")
}
