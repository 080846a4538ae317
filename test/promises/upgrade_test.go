package promises

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/zero"
)

// upgrade is the story of one cluster, which starts under the release and ends under this tree.
type upgrade struct {
	*cluster
	controller, activator *harness.Bellows

	// These are what the release made of things, for this tree to match.
	behaviorBeforeAdoption, cooldownEnd, log string
	controllerMetrics, activatorMetrics      facts
}

func TestAClusterGoesOnFromWhatTheReleaseStored(t *testing.T) {
	u := &upgrade{cluster: startCluster(t)}
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"the release stores its state", u.runTheRelease},
		{"commands print the same JSON", u.compareCommands},
		{"saved explanations replay", u.replayExplanations},
		{"the new activator reads the release's route", u.wakeThroughTheNewActivator},
		{"the new CRD keeps every object whole", u.upgradeTheChart},
		{"the new controller goes on from the state", u.replaceTheController},
		{"the new controller reads the release's report", u.wakeThroughTheReleasedActivator},
		{"metrics and logs keep their names", u.compareTelemetry},
		{"the parked HPA is given back", u.giveBack},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

const learnerMode = ".status.decisions[0].metrics[0].adaptive.mode"

func (u *upgrade) runTheRelease(t *testing.T) {
	u.helm(t, released, "--set=image.repository=here,hpa.mode=manage,adoption.enabled=true",
		"--set=activation.namespaces={"+namespace+"},activation.routingDelay=1500ms",
		"--set=extraArgs={--horizontal-pod-autoscaler-sync-period=1s}")
	for _, name := range []string{"cooling", "learner", "held", "adopted", "plain"} {
		u.setLoad(name, 2)
		u.kubectl(t, strings.NewReplacer(": webapp", ": webapp", ": web", ": "+name).
			Replace(string(released.read(t, "examples/web/deployment.yaml"))), "apply -f -")
	}
	u.kubectl(t, "", "apply -f testdata/workloads.yaml")
	u.kubectl(t, strings.NewReplacer("idleAfter: 10m", "idleAfter: 1s", "syncPeriod: 5s", "syncPeriod: 1s",
		"seconds: 5", "seconds: 2").Replace(string(released.read(t, "examples/scale-to-zero/web.yaml"))), "apply -f -")
	u.kubectl(t, "", "apply -f "+released.path("examples/autoscaler"))
	// A model takes 15 minutes to forecast, so this starts from one that the release saved. Its age is given as zero.
	// The release finds it older than that, and so stores it again by itself.
	model := base64.StdEncoding.EncodeToString(released.read(t, "internal/forecast/testdata/model-v1.bin"))
	u.kubectl(t, "", `patch autoscaler learner --subresource=status --type=merge -p {"status":{"desiredReplicas":1,`+
		`"state":{"version":1,"replicas":1,"metrics":[{"index":0,"name":"learner",`+
		`"learned":{"version":1,"seconds":0,"data":"`+model+`"}}]}}}`)
	u.behaviorBeforeAdoption = u.get(t, "hpa/adopted", ".spec.behavior")
	u.controller = u.start(t, released, "bellows")
	u.activator = u.startActivator(t, released)

	released.mustRun(t, u.dir, "adopt adopted")
	released.mustRun(t, u.dir, "hold held --replicas 3 --for 2h")
	u.waitFor(t, "deployment/cooling", ".spec.replicas", "2")
	u.setLoad("cooling", 3)
	u.cooldownEnd = u.waitForTheCooldown(t)
	u.waitFor(t, "autoscaler/learner", learnerMode, "Forecasting")
	if stored := u.get(t, "autoscaler/learner", ".status.state.metrics[0].learned.data"); stored == model {
		t.Fatal("the release has not stored the model again")
	}
	u.waitUntilAsleep(t)
}

// waitForTheCooldown waits until the cooldown holds the count, and returns when it ends.
func (u *upgrade) waitForTheCooldown(t *testing.T) string {
	return u.waitFor(t, "autoscaler/cooling", `.status.decisions[0].steps[?(@.rule=="UpCooldown")].until`, "Z")
}

func (u *upgrade) waitUntilAsleep(t *testing.T) {
	u.waitFor(t, "deployment/web", ".spec.replicas", "0")
	u.kubectl(t, "", "wait --for=delete pods -l app=web --timeout="+harness.Patience.String())
}

func (u *upgrade) request(t *testing.T) {
	_, err := zero.Get(t.Context(), net.JoinHostPort(u.get(t, "service/web", ".spec.clusterIP"), "80"), "/")
	check(t, err)
}

func (u *upgrade) compareCommands(t *testing.T) {
	for _, args := range []string{
		"explain cooling", "explain learner", "explain held", "explain web", "explain hpa/plain", "explain adopted",
		"doctor -A", "adopt plain --dry-run",
	} {
		expectSameOutput(t, u.dir, args+" -o json")
	}
}

func (u *upgrade) replayExplanations(t *testing.T) {
	type explanation struct {
		Object, Target, Strategy string
		MinReplicas, MaxReplicas int32
		Decision                 struct {
			CurrentReplicas, DesiredReplicas int32
			HeldBy                           string
			Metrics                          []struct{ Name, Replicas any }
		}
	}
	for _, name := range []string{"cooling", "learner", "held", "web", "hpa/plain", "adopted"} {
		released.mustRun(t, u.dir, "explain --save saved.json "+name)
		const replay = "explain --from saved.json -o json"
		var was, is explanation
		check(t, errors.Join(json.Unmarshal([]byte(released.mustRun(t, u.dir, replay)), &was),
			json.Unmarshal([]byte(current.mustRun(t, u.dir, replay)), &is)))
		if diff := cmp.Diff(was, is); diff != "" || was.MaxReplicas == 0 {
			t.Errorf("the saved file of %s, %+v, replays with this difference:\n%s", name, was, diff)
		}
	}
}

// replaceTheActivator stops the running one only once its successor is in the sleeping Service, as a rollout does.
func (u *upgrade) replaceTheActivator(t *testing.T, b build) {
	const endpoints = ".items[0].endpoints[*].addresses[0]"
	const slices = "endpointslices -l kubernetes.io/service-name=web,endpointslice.kubernetes.io/managed-by!=" +
		"endpointslice-controller.k8s.io"
	successor := u.startActivator(t, b)
	u.waitFor(t, slices, endpoints, " ")
	u.activator.Stop()
	u.activator = successor
	check(t, harness.Until(t.Context(), func() (bool, error) {
		return !strings.Contains(u.get(t, slices, endpoints), " "), nil
	}))
}

var activatorSeries = []string{"bellows_activator_connections_total{", "bellows_activator_connections{"}

func (u *upgrade) wakeThroughTheNewActivator(t *testing.T) {
	u.replaceTheActivator(t, current)
	u.request(t)
	u.activatorMetrics = waitForMetrics(t, u.activator, activatorSeries...)
	u.waitUntilAsleep(t)
	u.replaceTheActivator(t, released)
}

// controllerSeries are those that a controller serves only after some event. The others are there from its start.
var controllerSeries = []string{
	"bellows_held{", "bellows_source_errors_total{", "horizontal_pod_autoscaler_controller_desired_replicas{",
	"horizontal_pod_autoscaler_controller_metric_computation_total{",
}

// shadowMetrics runs a controller that only watches, beside an HPA whose workload is below its minimum. Nothing else
// may run meanwhile, since it would mend that.
func (u *upgrade) shadowMetrics(t *testing.T, b build) facts {
	watched, err := harness.CreateNamespace(t.Context(), u.Client, "watched")
	check(t, err)
	u.kubectl(t, "", "apply -f "+released.path("examples/web")+" -n "+watched)
	u.kubectl(t, "", `patch hpa web -p {"spec":{"minReplicas":2}} -n `+watched)
	shadow, err := harness.StartBinary(t.Context(), u.Cluster, b.binary, u.Config, "run", "--hpa=shadow", "-n", watched,
		"--leader-elect=false", "--shadow-grace=0s", "--horizontal-pod-autoscaler-sync-period=1s")
	check(t, err)
	defer shadow.Stop()
	return waitForMetrics(t, shadow, "bellows_shadow_differs{")
}

func (u *upgrade) upgradeTheChart(t *testing.T) {
	u.controllerMetrics = waitForMetrics(t, u.controller, controllerSeries...)
	u.controller.Stop()
	u.log = u.controller.Log()
	maps.Copy(u.controllerMetrics, u.shadowMetrics(t, released))

	stored := u.kubectl(t, "", "get autoscalers -o json")
	// This flag gives the new templates the release's values alone, with none of the new chart's defaults.
	u.helm(t, current, "--reuse-values")
	// The API server takes a moment to use a changed CRD. A field that only the new one has shows when it does.
	check(t, harness.Until(t.Context(), func() (bool, error) {
		_, err := u.Kubectl(t.Context(), "", "apply", "--dry-run=server", "-f",
			current.path("examples/queue-worker/redis.yaml"))
		return err == nil, nil
	}))
	values := func(encoded string) facts {
		var list unstructured.UnstructuredList
		check(t, list.UnmarshalJSON([]byte(encoded)))
		found := facts{}
		for i := range list.Items {
			found.addObject(&list.Items[i])
		}
		return found
	}
	expectKept(t, values(stored), values(u.kubectl(t, "", "get autoscalers -o json")), 300)
	// An update may keep what the schema has come to forbid. A new object may not, as when a backup is restored.
	u.kubectl(t, "", "create namespace restored")
	u.kubectl(t, strings.ReplaceAll(stored, `"namespace": "`+namespace+`"`, `"namespace": "restored"`),
		"create --dry-run=server --validate=strict -f -")
}

func (u *upgrade) replaceTheController(t *testing.T) {
	// An edit shows that a status comes from the new controller.
	for _, name := range []string{"cooling", "learner", "held"} {
		u.kubectl(t, "", "patch autoscaler "+name+` --type=merge -p {"spec":{"maxReplicas":8}}`)
	}
	u.controller = u.start(t, current, "bellows")
	for _, name := range []string{"cooling", "learner", "held"} {
		u.waitFor(t, "autoscaler/"+name, ".status.maxReplicas", "8")
	}

	if end := u.waitForTheCooldown(t); end != u.cooldownEnd {
		t.Errorf("the cooldown ended at %s, and now ends at %s", u.cooldownEnd, end)
	}
	if mode := u.get(t, "autoscaler/learner", learnerMode); mode != "Forecasting" {
		t.Errorf("the metric's mode is %s, so its model has been lost", mode)
	}
	u.setLoad("plain", 3)
	u.waitFor(t, "deployment/plain", ".spec.replicas", "3")
	u.setLoad("adopted", 3)
	u.waitFor(t, "deployment/adopted", ".spec.replicas", "3")
	for name, want := range map[string]string{"cooling": "2", "held": "3", "web": "0"} {
		if got := u.get(t, "deployment/"+name, ".spec.replicas"); got != want {
			t.Errorf("%s has %s replicas, want %s", name, got, want)
		}
	}
}

func (u *upgrade) wakeThroughTheReleasedActivator(t *testing.T) {
	u.request(t)
	expectKept(t, waitForMetrics(t, u.activator, activatorSeries...), u.activatorMetrics, 3)
}

func (u *upgrade) compareTelemetry(t *testing.T) {
	served := waitForMetrics(t, u.controller, controllerSeries...)
	u.controller.Stop()
	maps.Copy(served, u.shadowMetrics(t, current))
	expectKept(t, u.controllerMetrics, served, 20)

	// Each controller has scaled this HPA up once.
	rescale := func(log, name string) facts {
		for line := range strings.Lines(log) {
			if strings.Contains(line, `"msg":"scaled"`) && strings.Contains(line, `"name":"`+name+`"`) {
				return jsonFacts(t, line)
			}
		}
		return nil
	}
	expectKept(t, rescale(u.log, "plain"), rescale(u.controller.Log(), "plain"), 20)
}

func (u *upgrade) giveBack(t *testing.T) {
	if parked := u.get(t, "hpa/adopted", ".spec.behavior"); parked == u.behaviorBeforeAdoption {
		t.Fatalf("the HPA is not parked: %s", parked)
	}
	current.mustRun(t, u.dir, "release adopted")
	if got := u.get(t, "hpa/adopted", ".spec.behavior"); got != u.behaviorBeforeAdoption {
		t.Errorf("the HPA's behavior was %s, and is %s", u.behaviorBeforeAdoption, got)
	}
}
