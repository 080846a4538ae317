package faults

import (
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

// actions repeats each action according to its weight. Whether an action applies may depend on
// the cluster. How many random numbers it draws may not, so that a seed fixes the sequence.
var actions = slices.Concat(
	slices.Repeat([]action{(*search).repairMetric, (*search).createOrDelete}, 6),
	slices.Repeat([]action{(*search).breakMetric, (*search).edit, (*search).hold, (*search).pauseOrResume}, 4),
	slices.Repeat([]action{(*search).killLeader, (*search).startMissing}, 2),
	[]action{
		(*search).addOrRemoveConflictingHPA, (*search).corruptState,
		(*search).freezeLeader, (*search).stallAPIServer, (*search).killAll,
	},
)

type action func(*search, *tenant)

// act runs one random action. It also changes a load, so that Bellows always has something to do.
func (s *search) act() {
	s.changeDemand(pick(s, s.tenants...))
	t := pick(s, s.tenants...)
	pick(s, s.actions...)(s, t)
}

func (s *search) changeDemand(t *tenant) {
	demand := 1 + s.random.Int32N(maxDemand)
	if t.kind == worker && s.random.IntN(2) == 0 {
		demand = 0
	}
	s.note("%s: the load needs %d", t.namespace, demand)
	t.change(func(in *intent) { in.demand = demand })
}

func (s *search) breakMetric(t *tenant) {
	f := pick(s, faults...)
	s.note("%s: the metric %s", t.namespace, f)
	t.change(func(in *intent) { in.fault = f })
}

func (s *search) repairMetric(t *tenant) {
	s.note("%s: the metric is sound", t.namespace)
	t.change(func(in *intent) { in.fault = healthy })
}

func (s *search) edit(t *tenant) {
	highest := 3 + s.random.Int32N(maxDemand-2)
	strategy := pick(s, "Guarded", "Adaptive")
	choice := s.random.IntN(6)
	if t.kind == adopted {
		s.note("%s: maxReplicas is %d", t.namespace, highest)
		t.change(func(in *intent) { in.max = highest })
		s.kubectl(t, "", "patch", "hpa", "app", "-p", fmt.Sprintf(`{"spec": {"maxReplicas": %d}}`, highest))
		return
	}
	in := t.change(func(in *intent) {
		in.dryRun = false
		in.forbiddenServer = false
		switch {
		case choice == 0:
			in.dryRun = true
		case choice == 1:
			in.forbiddenServer = true
		case choice <= 3 && t.kind == worker && !in.hpa:
			in.target = map[string]string{"blue": "green", "green": "blue"}[in.target]
		default:
			in.max = highest
			in.strategy = strategy
		}
	})
	s.note("%s: edited to target %s, max %d, %s, dryRun %t, forbidden server %t",
		t.namespace, in.target, in.max, in.strategy, in.dryRun, in.forbiddenServer)
	if in.autoscaler {
		s.apply(t, t.autoscalerManifest(in))
	}
}

func (s *search) createOrDelete(t *tenant) {
	releases := s.random.IntN(2) == 0 && t.kind == adopted
	spared := s.random.IntN(2) == 0
	if spared && t.now().autoscaler {
		return
	}
	in := t.change(func(in *intent) {
		in.autoscaler = !in.autoscaler
		in.hold = hold{}
	})
	switch {
	case in.autoscaler && t.kind == adopted:
		s.note("%s: adopted", t.namespace)
		s.bellows("adopt", "app", "--timeout=0", "-n", t.namespace)
	case in.autoscaler:
		s.note("%s: the Autoscaler is created", t.namespace)
		s.apply(t, t.autoscalerManifest(in))
	case releases:
		s.note("%s: released", t.namespace)
		s.bellows("release", "app", "-n", t.namespace)
	default:
		s.note("%s: the Autoscaler is deleted", t.namespace)
		s.kubectl(t, "", "delete", "autoscaler", "app")
	}
}

// addOrRemoveConflictingHPA gives a worker an HPA beside its Autoscaler.
func (s *search) addOrRemoveConflictingHPA(t *tenant) {
	if t.kind != worker {
		return
	}
	in := t.change(func(in *intent) { in.hpa = !in.hpa })
	s.note("%s: has a rival HPA: %t", t.namespace, in.hpa)
	if in.hpa {
		s.apply(t, hpaManifest(in))
	} else {
		s.kubectl(t, "", "delete", "hpa", "app")
	}
}

const longestHold = 14 * time.Second

func (s *search) hold(t *tenant) {
	// Three is within the bounds of any HPA here, which the stock controller enforces.
	replicas := pick[int32](s, frozen, 0, 1, 3)
	length := longestHold - s.upTo(10*time.Second)
	if !t.now().autoscaler || replicas == 0 && t.kind == adopted {
		return
	}
	args := []string{"hold", "autoscaler/app", "--timeout=0", "-n", t.namespace, "--for", length.String()}
	if replicas != frozen {
		args = append(args, "--replicas", strconv.Itoa(int(replicas)))
	}
	s.note("%s: held at %d for %s", t.namespace, replicas, length)
	t.change(func(in *intent) { in.hold = hold{time.Now().Add(length), replicas} })
	s.bellows(args...)
}

// pause is a person's change of a count to zero.
type pause struct {
	// mustBeHonored is false where the manual does not promise that the zero is taken for a pause:
	// the status still shows a sleep, or a hold has yet to be applied.
	mustBeHonored bool
}

func (s *search) pauseOrResume(t *tenant) {
	name := t.now().target
	api := s.cluster.Client.AppsV1().Deployments(t.namespace)
	scale, err := api.GetScale(s.Context(), name, metav1.GetOptions{})
	s.check(err)
	pauses := scale.Spec.Replicas > 0
	mustBeHonored := s.showsNoSleep(t)
	scale.Spec.Replicas = 2
	if pauses {
		scale.Spec.Replicas = 0
	}
	scale, err = api.UpdateScale(s.Context(), name, scale, metav1.UpdateOptions{})
	if apierrors.IsConflict(err) {
		return
	}
	s.check(err)
	s.note("%s: a person scales %s to %d", t.namespace, name, scale.Spec.Replicas)
	s.byPerson[scale.ResourceVersion] = pause{mustBeHonored: pauses && mustBeHonored && s.showsNoSleep(t)}
}

// showsNoSleep reports whether Bellows has no sleep record, status or pending hold that
// would make it scale the workload up from zero.
func (s *search) showsNoSleep(t *tenant) bool {
	if s.sleepRecords(t.namespace) > 0 {
		return false
	}
	a, err := s.autoscalers.Get(s.Context(), t.namespace, "app")
	if apierrors.IsNotFound(err) {
		return true
	}
	s.check(err)
	h := t.now().hold
	state := a.Status.State
	applied := state != nil && state.HoldApplied != nil && state.HoldApplied.Sub(h.until) > -time.Second
	return !status.Asleep(&a.Status) && (applied || h.until.Before(time.Now().Add(-maxDataAge)))
}

// corruptState leaves what a leader whose clock is a year ahead would, for its successor to find.
func (s *search) corruptState(t *tenant) {
	field := pick(s, "lastScaleUp", "lastScaleDown", "unknownBefore", "time", "changes", "undone", "highs", "lows")
	if !t.now().autoscaler {
		return
	}
	s.note("%s: the controllers are killed, and leave a %s of next year", t.namespace, field)
	s.killControllers()
	value := strconv.Quote(time.Now().AddDate(1, 0, 0).UTC().Format(metav1.RFC3339Micro))
	if slices.Contains([]string{"changes", "undone", "highs", "lows"}, field) {
		value = fmt.Sprintf(
			`[{"replicas": 4, "time": %[1]s}, {"replicas": 4, "time": %[1]s}, {"replicas": 4, "time": %[1]s}]`, value)
	}
	replicas := s.counts.of(t.namespace, t.now().target).replicas
	patch := fmt.Sprintf(`{"status": {"desiredReplicas": %d, "state": {"version": 1, "replicas": %[1]d, %q: %s}}}`,
		replicas, field, value)
	s.kubectl(t, "", "patch", "autoscaler", "app", "--subresource=status", "--type=merge", "-p", patch)
	s.startControllers()
}

func (s *search) killLeader(*tenant) {
	if i := s.leader(); i >= 0 {
		s.note("the leader is killed")
		s.killAndReplace(i)
	}
}

func (s *search) killAll(*tenant) {
	s.note("all controllers are killed")
	s.killControllers()
}

func (s *search) startMissing(*tenant) {
	if len(s.controllers) == 0 {
		s.note("the controllers are started")
		s.startControllers()
	}
}

func (s *search) freezeLeader(*tenant) {
	length := s.upTo(2 * leaseDuration)
	if i := s.leader(); i >= 0 {
		s.note("the leader is frozen for %s", length)
		s.freeze(s.controllers[i].Process, length)
	}
}

func (s *search) stallAPIServer(*tenant) {
	length := s.upTo(2 * leaseDuration)
	s.note("the API server stalls for %s", length)
	s.freeze(s.cluster.ControlPlane()[1], length)
	time.Sleep(length)
}

// freeze returns at once, and thaws the process later.
func (s *search) freeze(p *sandbox.Process, length time.Duration) {
	s.stalls = append(s.stalls, span{time.Now(), time.Now().Add(length)})
	s.check(p.Signal(syscall.SIGSTOP))
	time.AfterFunc(length, func() { _ = p.Signal(syscall.SIGCONT) })
}
