package faults

import (
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/test/harness"
)

// maxDataAge is how stale the data behind a decision may be, not counting stalls.
const maxDataAge = 5 * time.Second

// checkWrites judges every change of a count so far by the guarantees that forbid something.
func (w *world) checkWrites() {
	w.audit.catchUp()
	w.checkOneWriter()
	w.checkedWrites = 0
	for _, c := range w.counts.all() {
		by, known := w.audit.writers[c.version]
		_, byPerson := w.byPerson[c.version]
		if byPerson || c.previous == "" || by.user == "stock" {
			continue
		}
		if !known {
			// Its sender was killed, or gave up, before the answer.
			by = request{received: c.seen}
		}
		w.checkedWrites++
		if broken := w.brokenGuarantee(c, by); broken != "" {
			w.Errorf("%s %s/%s went from %d to %d, by %q: %s",
				clock(by.received), c.namespace, c.name, c.before, c.replicas, by.user, broken)
		}
	}
	if n := w.forbiddenRequests.Load(); n > 0 {
		w.Errorf("the guarantee on tenants: %d requests went to another's pod or to a forbidden Prometheus", n)
	}
	for _, b := range w.started {
		if err := b.CheckLog(); err != nil {
			w.Error(err)
		}
	}
}

// brokenGuarantee returns the guarantee that one of Bellows's writes broke, or "".
func (w *world) brokenGuarantee(c countChange, by request) string {
	t := w.tenant(c.namespace)
	if t == nil {
		return "the guarantee on tenants: no autoscaler names that workload"
	}
	from := w.oldestDataTime(by.received)
	intents := t.during(from, by.received)
	inCharge := func(in intent) bool { return in.autoscaler && !in.dryRun && in.target == c.name }
	heldThere := func(in intent) bool {
		return in.autoscaler && in.hold.until.After(from) && in.hold.replicas == c.replicas
	}
	needsNoMore := func(in intent) bool {
		enough := c.replicas >= in.demand
		if t.kind == server {
			// A rate over pods that come and go is only approximate.
			enough = 2*c.replicas >= in.demand
		}
		return inCharge(in) && (enough && in.fault == healthy && !in.forbiddenServer || c.replicas >= in.max)
	}
	forbids := func(in intent) bool {
		return inCharge(in) && in.hold.until.After(by.received.Add(time.Second)) && in.hold.replicas != c.replicas
	}
	isWake := c.before == 0

	switch {
	case c.replicas < c.before && !slices.ContainsFunc(intents, needsNoMore) &&
		!slices.ContainsFunc(intents, heldThere):
		return "the guarantee on doubt: no sound reading, bound or hold asked for so few"
	case !isWake && !slices.ContainsFunc(intents, inCharge):
		return "the guarantee of one writer: no Autoscaler was in charge of it"
	case !isWake && w.audit.hpaScaledThroughout(c.namespace, c.name, from, by.received):
		return "the guarantee of one writer: the stock controller was scaling it"
	case w.byPerson[c.previous].mustBeHonored && !w.heldSince(t, c.previous, by.received):
		return "the guarantee of the last word: a person had paused it"
	case !slices.ContainsFunc(intents, func(in intent) bool { return !forbids(in) }):
		return "the guarantee of the last word: a hold asked for another count"
	case !isWake && by.user != controllerUser && by.user != "":
		return "the guarantee on leaving: the watchdog and release may only wake"
	}
	return ""
}

// oldestDataTime returns the time of the oldest data that a write at some time may be based on.
func (w *world) oldestDataTime(at time.Time) time.Time {
	from := at.Add(-maxDataAge)
	for _, stall := range slices.Backward(w.stalls) {
		if stall.from.Before(at) && stall.to.After(from) && stall.from.Add(-maxDataAge).Before(from) {
			from = stall.from.Add(-maxDataAge)
		}
	}
	return from
}

// heldSince reports whether a person has begun a hold after a pause, which ends that.
func (w *world) heldSince(t *tenant, pause string, until time.Time) bool {
	changes := w.counts.all()
	paused := changes[slices.IndexFunc(changes, func(c countChange) bool { return c.version == pause })].seen
	intents := t.during(paused.Add(-time.Second), until)
	return slices.ContainsFunc(intents, func(in intent) bool {
		return in.hold != intents[0].hold && in.hold.replicas > 0
	})
}

// await waits until nothing is wrong with any of some tenants.
func (w *world) await(guarantee string, tenants []*tenant, wrong func(*tenant) string) {
	w.Helper()
	var problem string
	var failed *tenant
	err := harness.Until(w.Context(), func() (bool, error) {
		time.Sleep(200 * time.Millisecond)
		for _, failed = range tenants {
			problem = wrong(failed)
			if problem != "" {
				return false, nil
			}
		}
		return true, nil
	})
	if err != nil {
		state := w.kubectl(failed, "", "get", "autoscalers,hpa", "-o", "yaml")
		w.checkWrites()
		w.Fatalf("%s %s: in %s, %s\n%+v\n%s",
			clock(time.Now()), guarantee, failed.namespace, problem, failed.now(), state)
	}
}

// checkCanary changes the load of the one tenant without faults, and expects it to be
// scaled while the others' metrics still hang and fail.
func (w *world) checkCanary(demand int32) {
	w.Helper()
	w.startControllers()
	w.canary.change(func(in *intent) { in.demand = 2 + demand })
	w.await("the guarantee on delay", []*tenant{w.canary}, w.describeMismatch)
}

// settle ends every fault, and waits for each workload to be where it should.
func (w *world) settle() {
	w.Helper()
	for _, t := range w.tenants {
		usedForbiddenServer := t.now().forbiddenServer
		in := t.change(func(in *intent) {
			in.fault = healthy
			in.forbiddenServer = false
		})
		if usedForbiddenServer && in.autoscaler {
			w.apply(t, t.autoscalerManifest(in))
		}
	}
	w.startControllers()
	w.waitForHolds()
	w.await("recovery", w.everyTenant(), w.describeMismatch)
}

func (w *world) waitForHolds() {
	for _, t := range w.tenants {
		for _, in := range t.during(time.Now().Add(-longestHold), time.Now()) {
			if !in.hold.until.IsZero() {
				time.Sleep(time.Until(in.hold.until.Add(2 * time.Second)))
			}
		}
	}
}

// describeMismatch says how a tenant's workloads differ from what a calm cluster should come to.
func (w *world) describeMismatch(t *tenant) string {
	in := t.now()
	for _, name := range t.deployments() {
		c := w.counts.of(t.namespace, name)
		wanted := max(min(in.demand, in.max), in.min)
		_, byPerson := w.byPerson[c.version]
		bellowsScales := in.autoscaler && !in.dryRun && (t.kind == adopted || !in.hpa)
		switch {
		case c.replicas == 0 && byPerson:
		case name != in.target || !bellowsScales && t.kind != adopted:
			if c.replicas == 0 {
				return fmt.Sprintf("the guarantee on leaving: %s was left asleep", name)
			}
		case t.kind == server && c.replicas >= wanted && c.replicas <= wanted+1:
		case c.replicas != wanted && !w.backsOff(t):
			return fmt.Sprintf("%s has %d replicas, and should have %d", name, c.replicas, wanted)
		}
	}
	if !in.autoscaler && w.isParked(t) {
		return "the guarantee on leaving: the HPA was left parked"
	}
	return ""
}

// backsOff reports whether people and the stock controller have reversed so many of
// Bellows's writes that it rightly leaves the count alone for some minutes.
func (w *world) backsOff(t *tenant) bool {
	a, err := w.autoscalers.Get(w.Context(), t.namespace, "app")
	if err != nil || a.Status.State == nil {
		return false
	}
	able := status.FindCondition(&a.Status, autoscalingv2.AbleToScale)
	undone := a.Status.State.Undone
	invented := slices.ContainsFunc(undone, func(m v1alpha1.Mark) bool {
		return !slices.ContainsFunc(w.counts.all(), func(c countChange) bool {
			return c.namespace == t.namespace && c.replicas == m.Replicas && c.seen.Before(m.Time.Add(maxDataAge))
		}) || m.Time.After(time.Now())
	})
	return able != nil && able.Reason == "BackingOff" && !invented
}

// checkReleased waits for what must hold when no controller runs.
func (w *world) checkReleased() {
	w.Helper()
	w.await("the guarantee on leaving", w.everyTenant(), func(t *tenant) string {
		for _, name := range t.deployments() {
			c := w.counts.of(t.namespace, name)
			_, byPerson := w.byPerson[c.version]
			if c.replicas == 0 && !byPerson {
				return name + " was left asleep"
			}
		}
		switch {
		case w.isParked(t):
			return "the HPA was left parked"
		case w.sleepRecords(t.namespace) > 0:
			return "the record of a sleep was left behind"
		}
		return ""
	})
}

func (w *world) isParked(t *tenant) bool {
	hpas, err := w.cluster.Client.AutoscalingV2().HorizontalPodAutoscalers(t.namespace).List(w.Context(),
		metav1.ListOptions{})
	w.check(err)
	return slices.ContainsFunc(hpas.Items, func(hpa autoscaler.HPA) bool {
		return autoscaler.HasParkingAnnotation(&hpa.ObjectMeta) || autoscaler.ScalingDisabled(hpa.Spec.Behavior)
	})
}

func (w *world) sleepRecords(namespace string) int {
	options := metav1.ListOptions{LabelSelector: v1alpha1.GroupName + "/sleeper-in=" + namespace}
	leases, err := w.cluster.Client.CoordinationV1().Leases(harness.Namespace).List(w.Context(), options)
	w.check(err)
	return len(leases.Items)
}
