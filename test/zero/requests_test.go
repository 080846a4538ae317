package zero

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"
)

// patch applies a JSON patch of one operation to an object of the workload.
func (e env) patch(kind, operation, path, value string) {
	e.Helper()
	patch := fmt.Sprintf(`[{"op": %q, "path": %q, "value": %s}]`, operation, path, value)
	_, err := rig.Kubectl(e.Context(), "", "patch", kind, e.Name, "--type=json", "-p", patch)
	e.check(err)
}

func TestAGaugeKeepsAWorkloadAwakeForALongRequest(t *testing.T) {
	t.Parallel()
	e := setUp(t, "patient")
	if found := e.bellows("doctor NAME"); !strings.Contains(found, "open-requests-unseen") {
		t.Errorf("with only a counter, doctor says:\n%s", found)
	}
	e.patch("autoscaler", "add", "/spec/metrics/-", `{"type": "Pods", "from": {"scrape": {"port": "http"}}, "pods":
		{"metric": {"name": "echoes_open"}, "target": {"type": "AverageValue", "averageValue": "100"}}}`)
	if found := e.bellows("doctor NAME"); strings.Contains(found, "open-requests-unseen") {
		t.Errorf("with a gauge, doctor says:\n%s", found)
	}

	// A connection through the activator would keep the workload awake by itself, so this one goes to the pod.
	e.check(e.WaitUntilAsleep(t.Context()))
	waking, pod, err := Dial(t.Context(), e.Echo(0))
	e.check(err)
	direct, _, err := Dial(t.Context(), net.JoinHostPort(pod, "7000"))
	e.check(err)
	e.check(waking.Close())
	e.check(e.WaitUntilDirect(t.Context()))
	// This is twice as long as it would take to fall asleep.
	for end := time.Now().Add(2 * (time.Second + routingDelay)); time.Now().Before(end); {
		if e.Replicas(t.Context()) == 0 {
			t.Fatal("it was scaled to zero with a request open")
		}
		time.Sleep(50 * time.Millisecond)
	}
	e.check(direct.Close())
	e.check(e.WaitUntilAsleep(t.Context()))
}

func TestAPodThatHasNotPublishedItsCounterCanSleep(t *testing.T) {
	t.Parallel()
	e := setUpAsleep(t, "unused")
	e.patch("autoscaler", "add", "/spec/metrics/0/from/scrape/series", `["errors_total"]`)
	_, err := e.Ask(t.Context(), 0)
	e.check(err)
	e.waitForStatus("noData: Zero")

	e.patch("autoscaler", "add", "/spec/metrics/0/from/scrape/noData", `"Zero"`)
	e.check(e.WaitUntilAsleep(t.Context()))
}
