package zero

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/internal/scaletozero/routing"
	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

var (
	rig    *Rig
	rigErr error
)

func TestMain(m *testing.M) {
	// The sandbox's watches would complain as the control plane goes away.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	flag.Parse()
	switch {
	case testing.Short():
		// Every test skips, so no rig is needed.
	case sandbox.IsRerun():
		rig, rigErr = Start(context.Background())
	default:
		var code int
		code, rigErr = sandbox.RerunInNetwork(context.Background(), os.Args[1:]...)
		if rigErr == nil {
			os.Exit(code)
		}
	}
	m.Run()
	if rig != nil && rigErr == nil {
		rig.Stop()
	}
}

type env struct {
	*testing.T
	*Workload
}

func setUp(t *testing.T, name string, fields ...string) env {
	if testing.Short() {
		t.Skip("this test needs a real control plane, which -short leaves out")
	}
	if errors.Is(rigErr, sandbox.ErrNoNetwork) && os.Getenv("CI") == "" {
		t.Skipf("this test needs kube-proxy, ip and nft in a network namespace: %v", rigErr)
	}
	e := env{T: t}
	e.check(rigErr)
	var err error
	e.Workload, err = rig.NewWorkload(t.Context(), name, fields...)
	e.check(err)
	t.Cleanup(func() {
		for _, b := range rig.started {
			if err := b.CheckLog(); err != nil {
				t.Error(err)
			}
		}
		e.check(e.Delete(context.Background()))
	})
	return e
}

func setUpAsleep(t *testing.T, name string, fields ...string) env {
	e := setUp(t, name, fields...)
	e.check(e.WaitUntilAsleep(t.Context()))
	return e
}

func (e env) check(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e env) kubectl(args string) string {
	e.Helper()
	out, err := rig.Kubectl(e.Context(), "", strings.Fields(strings.ReplaceAll(args, "NAME", e.Name))...)
	e.check(err)
	return out
}

// bellows runs a command, which must succeed. Only doctor may exit with 1, for its findings.
func (e env) bellows(args string) string {
	e.Helper()
	cmd, err := harness.Command(e.Context(), rig.Cluster, rig.Config,
		strings.Fields(strings.ReplaceAll(args, "NAME", e.Name))...)
	e.check(err)
	out, err := cmd.CombinedOutput()
	hasFindings := strings.HasPrefix(args, "doctor") && cmd.ProcessState.ExitCode() == 1
	if err != nil && !hasFindings {
		e.Fatalf("bellows %s: %v\n%s", args, err, out)
	}
	return string(out)
}

func (e env) eventually(what string, done func() bool) {
	e.Helper()
	e.check(e.until(e.Context(), what, func() (bool, error) { return done(), nil }))
}

func (e env) waitForStatus(part string) {
	e.Helper()
	e.eventually("saying "+part, func() bool {
		return strings.Contains(e.kubectl("get autoscaler NAME -o json"), part)
	})
}

func (e env) endpoints() (addresses []string) {
	all, err := e.Slices(e.Context())
	e.check(err)
	for _, slice := range all {
		for _, endpoint := range slice.Endpoints {
			addresses = append(addresses, endpoint.Addresses...)
		}
	}
	return addresses
}

// startRequests starts n requests, and returns a function that checks that all were answered.
func (e env) startRequests(n int) (expectAnswers func()) {
	var (
		results Results
		done    sync.WaitGroup
	)
	done.Go(func() { e.Burst(e.Context(), n, 0, &results) })
	return func() {
		e.Helper()
		done.Wait()
		e.check(results.Err())
	}
}

func (e env) waitUntilHeld(n int) {
	e.Helper()
	e.eventually("holding them", func() bool {
		held := 0
		for _, a := range rig.Activators {
			page, _ := a.Metrics(e.Context())
			_, rest, _ := strings.Cut(page, fmt.Sprintf(`service=%q,state="waiting"} `, e.Name))
			var own int
			_, _ = fmt.Sscan(rest, &own)
			held += own
		}
		return held == n
	})
}

func TestNoRequestIsLostInSleepingOrWaking(t *testing.T) {
	t.Parallel()
	// The longest name that a Service can have.
	e := setUp(t, strings.Repeat("w", 63))
	results := &Results{}
	e.check(errors.Join(e.Cycle(t.Context(), 3, rand.New(rand.NewPCG(1, 1)), results), results.Err()))
}

func TestABurstSizesTheFirstStepAndIsSpread(t *testing.T) {
	e := setUpAsleep(t, "burst", "waitingPerPod: 250")
	results := &Results{}
	// The hold keeps the workload at zero until all connections have arrived.
	e.bellows("hold NAME --replicas 0 --for 5m")
	var requests sync.WaitGroup
	requests.Go(func() { e.Burst(t.Context(), 1000, 0, results) })
	e.waitUntilHeld(1000)
	if n := e.Replicas(t.Context()); n != 0 {
		t.Errorf("a hold at zero let it wake to %d", n)
	}
	e.bellows("hold NAME --end")
	requests.Wait()
	e.check(results.Err())
	if len(results.ByPod) < 2 ||
		!strings.Contains(rig.Controller.Log(), "scaled from 0 to 4: 1000 connections are waiting at the activator") {
		t.Errorf("the answers came from %v", results.ByPod)
	}
}

func TestHTTPPorts(t *testing.T) {
	t.Parallel()
	e := setUpAsleep(t, "http", "maxWait: 1s")
	for range 10 {
		_, err := Get(t.Context(), e.HTTP(0), "/healthz")
		e.check(err)
		time.Sleep(100 * time.Millisecond)
	}
	if strings.Contains(e.kubectl("get autoscaler NAME -o json"), "from 0 to") || e.Replicas(t.Context()) != 0 {
		t.Error("a health check woke it")
	}
	slices, err := e.Slices(t.Context())
	e.check(err)
	if !*slices[0].Endpoints[0].Conditions.Ready {
		t.Error("the activator is not explicitly marked ready")
	}
	e.bellows("hold NAME --replicas 0 --for 5m")
	if _, err := Get(t.Context(), e.HTTP(1), "/"); err == nil ||
		err.Error() != "503 Service Unavailable, Retry-After: 5" {
		t.Errorf("at the deadline: %v", err)
	}
}

func TestAConnectionThatPassesThroughKeepsItAwake(t *testing.T) {
	t.Parallel()
	e := setUpAsleep(t, "through")
	conn, _, err := Dial(t.Context(), e.Echo(1))
	e.check(errors.Join(err, e.WaitUntilDirect(t.Context())))
	// Long enough for its port to close, and for it to have slept again.
	time.Sleep(5 * time.Second)
	_, err = conn.Write([]byte{1})
	_, readErr := conn.Read(make([]byte, 1))
	e.check(errors.Join(err, readErr))
	if len(e.endpoints()) > 0 {
		t.Error("it is going to sleep")
	}
	e.check(errors.Join(conn.Close(), e.WaitUntilAsleep(t.Context())))
}

func TestAPersonsZeroIsAPause(t *testing.T) {
	t.Parallel()
	e := setUp(t, "paused")
	e.kubectl(`patch autoscaler NAME --type=merge -p {"spec":{"activation":{"idleAfter":"1h"}}}`)
	e.waitForStatus("the workload is idle, and stays awake until")
	e.kubectl("scale deployment NAME --replicas=0")
	e.waitForStatus("ScalingDisabled")
	e.eventually("refusing", func() bool {
		_, err := e.Ask(t.Context(), 0)
		return err != nil
	})
	if len(e.endpoints()) > 0 || e.Replicas(t.Context()) != 0 {
		t.Error("the pause did not hold")
	}
}

func TestEachWayOutWakesAndLeavesNoSlice(t *testing.T) {
	t.Parallel()
	for name, leave := range map[string]func(env){
		"deleted": func(e env) { e.kubectl("delete autoscaler NAME") },
		"removed": func(e env) {
			e.kubectl(`patch autoscaler NAME --type=merge -p {"spec":{"activation":null,"minReplicas":1}}`)
		},
		"dry": func(e env) { e.kubectl(`patch autoscaler NAME --type=merge -p {"spec":{"dryRun":true}}`) },
		"released": func(e env) {
			e.bellows("release NAME")
			e.waitForStatus("it was released")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := setUpAsleep(t, name)
			leave(e)
			e.check(e.WaitUntilDirect(t.Context()))
			e.startRequests(4)()
		})
	}
}

func TestWhatCannotWorkKeepsItAwakeAndIsExplained(t *testing.T) {
	t.Parallel()
	// The slice of a Service that selects no pod stays for maxWait.
	e := setUpAsleep(t, "unsuitable", "maxWait: 5s")
	e.kubectl("set selector service NAME app=another")
	e.waitForStatus("does not select pod")
	e.kubectl("create service clusterip NAME-headless --clusterip=None")
	e.kubectl(`patch autoscaler NAME --type=merge -p {"spec":{"activation":{"service":"NAME-headless"}}}`)
	e.waitForStatus("is headless")
	e.check(e.WaitUntilDirect(t.Context()))

	policy := func(peer string) string {
		_, err := rig.Kubectl(t.Context(),
			"---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: fence}, spec: "+
				"{podSelector: {matchLabels: {app: unsuitable}}, ingress: [{from: ["+peer+"]}]}}", "apply", "-f", "-")
		e.check(err)
		return e.bellows("doctor")
	}
	const from = "{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}}"
	shut := policy(fmt.Sprintf(from, "ingress"))
	open := policy(fmt.Sprintf(from, harness.Namespace))
	if !strings.Contains(shut, "activator-shut-out") ||
		strings.Contains(open, "activator-shut-out") || !strings.Contains(open, "cannot-sleep") {
		t.Errorf("doctor says:\n%s\nand once the activator is admitted:\n%s", shut, open)
	}
}

func TestTheControllerIsKilledBeforeEachWrite(t *testing.T) {
	e := setUp(t, "killed")
	e.check(e.WaitUntilAsleep(t.Context()))
	reached := make(chan bool, 1)
	// Each step is the nth write of its kind. Requests come while the controller is dead.
	for _, step := range []struct {
		name, method, path string
		nth                int32
		afterScale         bool
	}{
		{"waking", "PUT", "/scale", 1, false},
		{"recording the waking", "PUT", "/status", 1, true},
		{"removing the second slice", "DELETE", "-bellows-ipv", 2, false},
		{"adding the second slice", "POST", "/endpointslices", 2, false},
		{"listing the activators", "PUT", "-bellows-ipv", 1, false},
		{"the last pod, with the sleep on record", "PUT", "/scale", 1, false},
		{"reporting the sleep", "PUT", "/status", 1, true},
	} {
		var seen, scaled atomic.Int32
		rig.intercept.Store(new(func(r *http.Request) bool {
			if strings.HasSuffix(r.URL.Path, "/scale") {
				scaled.Add(1)
			}
			if r.Method != step.method || !strings.Contains(r.URL.Path, step.path) ||
				step.afterScale && scaled.Load() == 0 {
				return false
			}
			n := seen.Add(1)
			if n < step.nth {
				return false
			}
			if n == step.nth {
				reached <- true
			}
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
			return true
		}))
		before := func() {}
		if strings.HasSuffix(step.name, "waking") {
			before = e.startRequests(4)
		}
		select {
		case <-reached:
		case <-time.After(harness.Patience):
			t.Fatalf("it never came to %s", step.name)
		}
		rig.Controller.Kill()
		rig.intercept.Store(nil)
		meanwhile := e.startRequests(8)
		e.check(rig.StartController(t.Context()))
		before()
		meanwhile()
		if step.name == "waking" {
			e.check(e.WaitUntilAsleep(t.Context()))
		}
	}
	e.check(e.WaitUntilAsleep(t.Context()))
	e.startRequests(4)()
}

func TestWithNoControllerTheWatchdogWakes(t *testing.T) {
	e := setUpAsleep(t, "unled")
	orphan := setUpAsleep(t, "orphan")
	rig.Controller.Kill()
	orphan.kubectl("delete autoscaler NAME")
	expectAnswers := e.startRequests(8)
	watchdog, err := harness.StartReplica(t.Context(), rig.Cluster, harness.Namespace, "bellows-watchdog",
		"--stale-after=2s")
	e.check(err)
	expectAnswers()
	e.check(errors.Join(e.WaitUntilDirect(t.Context()), orphan.WaitUntilDirect(t.Context())))
	watchdog.Stop()
	e.check(rig.StartController(t.Context()))
}

func TestTheDashboardShowsTheActivator(t *testing.T) {
	e := setUpAsleep(t, "watched")
	prometheus, err := harness.StartPrometheus(t.Context(), rig.Cluster, "", rig.Activators[0].Bellows,
		rig.Activators[1].Bellows)
	e.check(err)
	defer prometheus.Stop()
	conn, _, err := Dial(t.Context(), e.Echo(0))
	e.check(err)
	defer conn.Close()
	e.check(harness.WaitForDashboard(t.Context(), prometheus, harness.ActivatorRow))
}

func TestActivatorsComeAndGo(t *testing.T) {
	e := setUpAsleep(t, "replaced")
	listed := func(a *Activator) bool { return slices.Contains(e.endpoints(), a.Addresses[0]) }
	leaving := rig.Activators[0]
	crashing := rig.Activators[1]

	e.bellows("hold NAME --replicas 0 --for 5m")
	held := e.startRequests(40)
	e.waitUntilHeld(40)
	e.check(leaving.Signal(syscall.SIGTERM))
	meanwhile := e.startRequests(40)
	e.eventually("rid of the replica that is leaving", func() bool { return !listed(leaving) })
	late := e.startRequests(40)
	e.bellows("hold NAME --end")
	held()
	meanwhile()
	late()
	<-leaving.Done()
	if leaving.ExitCode() != 0 {
		t.Errorf("it ended with:\n%s", leaving.Log())
	}

	e.check(e.WaitUntilAsleep(t.Context()))
	crashing.Kill()
	rig.Activators = nil
	e.waitForStatus("NoReadyActivator")
	e.check(e.WaitUntilDirect(t.Context()))
	e.check(errors.Join(rig.AddActivator(t.Context()), rig.AddActivator(t.Context()), e.WaitUntilAsleep(t.Context())))
	leases, err := rig.Client.CoordinationV1().Leases(harness.Namespace).List(t.Context(),
		metav1.ListOptions{LabelSelector: routing.PoolLabel})
	e.check(err)
	if listed(crashing) || len(leases.Items) != 2 {
		t.Errorf("%d Leases, and the endpoints %v", len(leases.Items), e.endpoints())
	}
	e.startRequests(40)()
}

// This test reinstalls the chart, which replaces the service accounts of every running process.
func TestUninstallingWakesAndLeavesNoSlice(t *testing.T) {
	e := setUpAsleep(t, "uninstalled")
	if err := harness.InstallRelease(t.Context(), rig.Cluster, harness.Namespace, "bellows"); err == nil ||
		!strings.Contains(err.Error(), "would strand it") {
		t.Errorf("an upgrade that drops activation: %v", err)
	}
	_, err := harness.Uninstall(t.Context(), rig.Cluster, harness.Namespace, "bellows")
	e.check(err)
	if len(e.endpoints()) > 0 || e.Replicas(t.Context()) != 1 {
		t.Errorf("%d pods, and the endpoints %v", e.Replicas(t.Context()), e.endpoints())
	}
	rig.Controller.Kill()
	for _, a := range rig.Activators {
		a.Kill()
	}
	rig.Activators = nil
	e.check(rig.install(t.Context()))
	e.startRequests(8)()
}
