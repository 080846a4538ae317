package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/scaledobject"
	"github.com/bellows-autoscaler/bellows/internal/keda"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/kedatest"
	"github.com/bellows-autoscaler/bellows/test/servers"
)

func TestHandoverFromKEDA(t *testing.T) {
	e := exclusiveEnv(t)
	e.apply(kedatest.CRD)
	e.waitForCRD("scaledobjects.keda.sh")
	t.Cleanup(func() { e.removeCRD("scaledobjects.keda.sh") })
	runBesideStockController(t, map[string]func(*env){
		"under load": moveFromKEDAUnderLoad,
		"asleep":     moveFromKEDAAsleep,
	})
}

// kedaEnv has a real Redis, and a stand-in for KEDA that reads it.
type kedaEnv struct {
	*env
	redis *servers.Redis
	kube  *kube.Cluster
}

func (e *env) startKEDA() *kedaEnv {
	cluster, err := kube.NewCluster(e.cluster.Config)
	e.check(err)
	k := &kedaEnv{env: e, redis: e.startRedis(), kube: cluster}
	operator := &kedatest.Operator{Cluster: cluster, Namespace: e.namespace, Read: func(name string) int {
		length := k.redis.Client.LLen(e.Context(), name).Val()
		e.setQueue(name, int32(length))
		return int(length)
	}}
	var running sync.WaitGroup
	running.Go(func() {
		// The next pass makes up for one that fails.
		wait.UntilWithContext(e.Context(), func(ctx context.Context) { _, _ = operator.Sync(ctx) },
			200*time.Millisecond)
	})
	e.Cleanup(running.Wait)
	return k
}

// applyScaledObject applies one on the server's side and without force, as Helm 4 does.
func (k *kedaEnv) applyScaledObject(name, annotations string, maxReplicas int) {
	k.Helper()
	k.kubectl(fmt.Sprintf(`---
{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: %[1]s, annotations: {%[2]s}}, spec: {
  scaleTargetRef: {name: %[1]s}, maxReplicaCount: %[3]d,
  triggers: [{type: redis, metadata: {address: "%[4]s", password: %[5]s, listName: %[1]s, listLength: "1"}}]}}`,
		name, annotations, maxReplicas, k.redis.Address, redisPassword), "apply --server-side -f -")
}

// growTo makes a list as long as the replicas that it then waits for.
func (k *kedaEnv) growTo(name string, replicas int32) {
	k.Helper()
	items := slices.Repeat([]any{"job"}, int(replicas)-int(k.redis.Client.LLen(k.Context(), name).Val()))
	k.check(k.redis.Client.RPush(k.Context(), name, items...).Err())
	k.waitForReplicas(name, replicas)
}

// connections returns a file that has the connection which a ScaledObject's Autoscaler names.
func (k *kedaEnv) connections(name, passwordFile string) string {
	_, rest, _ := strings.Cut(k.command(0, "adopt --dry-run -o yaml scaledobject/"+name), " connection: ")
	return fmt.Sprintf(`connections: [{name: %s, namespaces: [%s], redis: {address: "%s", passwordFile: %s}}]`,
		strings.Fields(rest)[0], k.namespace, k.redis.Address, passwordFile)
}

func (k *kedaEnv) waitUntilKEDAHas(name string) {
	k.Helper()
	eventually(k.env, "KEDA's being in charge", true, func() bool {
		o, err := scaledobject.Get(k.Context(), k.kube, k.namespace, name)
		k.check(err)
		_, err = k.cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(k.namespace).Get(k.Context(),
			"keda-hpa-"+name, metav1.GetOptions{})
		return err == nil && !o.Recorded && !o.HandoverUnfinished && !o.PauseConfirmed
	})
}

func moveFromKEDAUnderLoad(e *env) {
	k := e.startKEDA()
	history := e.recordCounts("mail")
	e.createDeployment("mail", 0)
	const notPaused = keda.PausedAnnotation + `: "false"`
	k.applyScaledObject("mail", notPaused, 20)
	k.growTo("mail", 2)
	e.eventuallyHas(func() string { return e.command(0, "history scaledobject/mail") },
		"hpa/keda-hpa-mail in", "→ 2: New size: 2")

	p := e.newProxy()
	connections := e.tempFile("connections: []")
	e.startAs(p.config, "--hpa=off", "--connections="+connections)
	e.command(1, "adopt scaledobject/mail --timeout=1ms")
	e.waitForFailedStep("mail", "Grant")
	refusal := e.command(1, "adopt scaledobject/mail --timeout=2s")
	e.expectIn(refusal, "The administrator must add", "address: "+k.redis.Address, "still scaled by KEDA")
	if shown := refusal + e.kubectl("", "get autoscalers -o yaml"); strings.Contains(shown, redisPassword) {
		e.Errorf("the password is shown:\n%s", shown)
	}
	k.growTo("mail", 3)

	e.check(os.WriteFile(connections, []byte(k.connections("mail", e.tempFile(redisPassword))), 0o600))
	e.expectIn(e.command(0, "adopt scaledobject/mail"),
		"ends its dry run", "scaledobject/mail in "+e.namespace+" adopted")
	k.growTo("mail", 5)

	// This would fail with a conflict if Bellows owned the annotation. It ends the pause, so Bellows sets that again.
	k.applyScaledObject("mail", notPaused, 30)
	e.waitForCondition("autoscaler/mail", "UpToDate=False/ScaledObjectEdited", "Adopted=True")
	if said := e.command(0, "adopt scaledobject/mail --reconvert"); strings.Contains(said, "blank") {
		e.Errorf("it asks for a connection that is already there:\n%s", said)
	}
	e.waitForCondition("autoscaler/mail", "UpToDate=True")
	k.growTo("mail", 7)
	findings := e.command(0, "doctor --rule two-autoscalers,keda-conflict,keda-not-scaling,left-paused")
	if strings.Contains(findings, "/mail") {
		e.Errorf("doctor finds fault with an adopted ScaledObject:\n%s", findings)
	}

	e.expectIn(e.command(0, "release scaledobject/mail"), "autoscaler/mail in "+e.namespace+" deleted")
	k.waitUntilKEDAHas("mail")
	e.expectIn(e.kubectl("", "get scaledobject mail -o yaml"), notPaused)
	k.growTo("mail", 9)
	e.expectCounts(history, 0, 1, 2, 3, 5, 7, 9)
	e.expectScaleWrites(p, "mail", 5, 7)
}

func moveFromKEDAAsleep(e *env) {
	k := e.startKEDA()
	histories := map[string]func() []int32{}
	for _, name := range []string{"first", "second", "third"} {
		histories[name] = e.recordCounts(name)
		e.createDeployment(name, 0)
		k.applyScaledObject(name, "", 20)
	}
	e.kubectl("", "create secret generic redis --from-literal=password="+redisPassword)
	values := e.tempFile(k.connections("first", "../secrets/redis/password"))
	install := func(adoption bool) error {
		return e.installHere(fmt.Sprint("watchdog.staleAfter=3s,adoption.enabled=", adoption), "--values="+values)
	}
	e.check(install(true))
	controller := e.startReplica("bellows")
	e.command(0, "adopt scaledobject/first scaledobject/second scaledobject/third")
	e.waitForCondition("autoscaler/second", "ScaledToZero=True")
	k.growTo("first", 1)
	if err := install(false); err == nil || !strings.Contains(err.Error(), "is still paused") {
		e.Errorf("an upgrade without adoption: %v", err)
	}

	controller.Kill()
	watchdog := e.startReplica("bellows-watchdog")
	k.waitUntilKEDAHas("second")
	e.eventuallyHas(watchdog.Log, "given back to KEDA", "is left for KEDA to wake")
	e.waitForCondition("autoscaler/third", "ScaledToZero=False")
	k.growTo("second", 1)
	watchdog.Stop()

	controller = e.startReplica("bellows")
	e.waitForCondition("autoscaler/third", "ScaledToZero=True", "Adopted=True")
	controller.Kill()
	e.kubectl("", "delete autoscaler third")
	e.expectFinding("left-paused", true)
	output, err := harness.Uninstall(e.Context(), e.cluster, e.namespace, "bellows")
	e.check(err)
	e.expectIn(output, "scaledobject/third in "+e.namespace+" given back to KEDA")
	k.waitUntilKEDAHas("third")
	k.growTo("third", 1)
	for _, history := range histories {
		e.expectCounts(history, 0, 1)
	}
}
