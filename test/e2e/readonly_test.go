package e2e

import (
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/test/harness"
)

func TestShadowModeWritesNothingWhateverItsRights(t *testing.T) {
	e := parallelEnv(t)
	e.createAutoscaled("web", 3, unlimited)
	e.setQueue("web", 10)
	e.createQueueWorkload(queueHPA("plain"), 2)
	e.command(0, "adopt plain --timeout=0")

	p := e.adminProxy()
	// Even with the flags of the chart's pods, a kubeconfig makes it a person's run.
	shadow := e.startCandidate(p, "--hpa=shadow")
	e.waitForEvaluations(shadow, 4)
	for _, args := range []string{"explain web", "doctor", "adopt plain --dry-run"} {
		own := e.adminProxy()
		_, stdout, stderr := e.bellows(own.config, args+" -n "+e.namespace)
		// A command that fails before it reads anything would write nothing either.
		reads := own.seen(func(r request) bool { return strings.Contains(r.path, "autoscalers") })
		if writes := own.writes(); len(reads) == 0 || len(writes) > 0 {
			t.Errorf("%s read autoscalers %d times, and wrote %+v:\n%s%s", args, len(reads), writes, stdout, stderr)
		}
	}
	shadow.Stop()
	if writes := p.writes(); len(writes) > 0 {
		t.Errorf("it wrote: %+v", writes)
	}

	e.startCandidate(p, "--hpa=shadow", "--autoscalers")
	e.waitForReplicas("web", 10)
	e.waitUntilParked("plain", true)
}

func TestTheChartsShadowStillScalesAutoscalers(t *testing.T) {
	e := parallelEnv(t)
	e.check(e.installHere("hpa.mode=shadow"))
	e.createAutoscaled("web", 2, unlimited)
	e.setQueue("web", 4)
	b := e.startReplica("bellows")
	e.waitForReplicas("web", 4)

	// As on a real node, the controller loses its rights before it can release the Lease.
	b.Kill()
	_, err := harness.Uninstall(t.Context(), e.cluster, e.namespace, "bellows")
	e.check(err)
	if left := e.kubectl("", "get leases -o name"); left != "" {
		t.Errorf("the uninstall left %s", left)
	}
}
