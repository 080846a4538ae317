package keda

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// This file converts what a ScaledObject says about counts and times: its bounds, its sleep, its fallback and its
// pauses.

// KEDA's defaults. The periods are in seconds.
const (
	defaultMaxReplicas     = 100
	defaultPollingInterval = 30
	defaultCooldownPeriod  = 300
	// hpaPeriod is the sync period of KEDA's HPA, and Bellows's default too.
	hpaPeriod = 15
)

const (
	minField      = "spec.minReplicaCount"
	maxField      = "spec.maxReplicaCount"
	idleField     = "spec.idleReplicaCount"
	cooldownField = "spec.cooldownPeriod"
	pollingField  = "spec.pollingInterval"
	triggersField = "spec.triggers"
	behaviorField = "spec.advanced.horizontalPodAutoscalerConfig.behavior"
)

func seconds(n int32) *metav1.Duration {
	return &metav1.Duration{Duration: time.Duration(n) * time.Second}
}

func annotationField(key string) string { return "metadata.annotations." + key }

func (c *converter) convertBounds() {
	spec := &c.object.Spec
	minimum := ptr.Deref(spec.MinReplicaCount, 0)
	c.spec.MaxReplicas = ptr.Deref(spec.MaxReplicaCount, defaultMaxReplicas)
	c.copied("spec.maxReplicas", maxField)
	switch {
	case minimum < 0:
		c.note(Invalid, minField, "minReplicaCount is negative", "Write 0 or more.")
	case c.spec.MaxReplicas < 1:
		c.note(Invalid, maxField, "maxReplicaCount is below 1",
			"Write 1 or more. To keep the workload at zero, pause it.")
	case minimum > c.spec.MaxReplicas && !c.isPlaceholder(minField) && !c.isPlaceholder(maxField):
		c.note(Invalid, maxField, "maxReplicaCount is below minReplicaCount", "Raise it, or lower minReplicaCount.")
	}

	c.minAwake = max(minimum, 1)
	idlesAtZero := c.idlesAtZero(minimum)
	c.sleeps = (minimum == 0 || idlesAtZero || c.isPlaceholder(minField)) && c.triggersCanSleep()
	// Even where it never takes a workload to zero, sleep makes Bellows raise one that it finds there, as KEDA does.
	c.spec.Sleep = &v1alpha1.Sleep{}
	switch {
	case c.sleeps && (idlesAtZero || c.isPlaceholder(minField)):
		c.convertIdleCount(idlesAtZero)
	case c.sleeps:
		c.spec.MinReplicas = new(int32(0))
		c.copied("spec.minReplicas", minField)
	default:
		c.spec.MinReplicas = new(c.minAwake)
		c.copied("spec.minReplicas", minField)
	}
	if c.sleeps {
		c.convertCooldown()
	}
}

// convertIdleCount is for a workload whose minimum may be above zero while it is awake.
func (c *converter) convertIdleCount(idlesAtZero bool) {
	c.spec.MinReplicas = new(int32(0))
	if !idlesAtZero {
		c.copied("spec.minReplicas", minField)
		c.note(Differs, minField, "minReplicaCount is a placeholder, so the Autoscaler is written for a minimum of 0",
			"Where the minimum is higher, remove sleep.after and any wakeAbove, which then have no effect.")
		return
	}
	c.copied("spec.minReplicas", idleField)
	c.spec.Sleep.MinAwake = new(c.minAwake)
	c.copied("spec.sleep.minAwake", minField)
}

func (c *converter) idlesAtZero(minimum int32) bool {
	idle := c.object.Spec.IdleReplicaCount
	switch {
	case idle == nil:
		return false
	case c.isPlaceholder(idleField):
		return true
	case *idle != 0:
		c.note(Mistake, idleField, "KEDA supports only an idleReplicaCount of 0, since its HPA restores the minimum",
			"Remove it, and set minReplicaCount to the fewest replicas that you want.")
		return false
	case minimum == 0 && !c.isPlaceholder(minField):
		c.note(Mistake, idleField, "KEDA needs idleReplicaCount to be below minReplicaCount, but both are 0",
			"Remove idleReplicaCount.")
		return false
	}
	return true
}

// triggersCanSleep reports whether the triggers can ever be inactive.
func (c *converter) triggersCanSleep() bool {
	if c.annotationIsOn(ForceActivationAnnotation) {
		c.note(Differs, annotationField(ForceActivationAnnotation),
			"activation is forced, so the Autoscaler never sleeps",
			"To let it, remove the annotation and convert again.")
		return false
	}
	spec := &c.object.Spec
	if len(spec.Triggers) == 0 || slices.ContainsFunc(spec.Triggers, func(t Trigger) bool { return !t.isResource() }) {
		return true
	}
	if ptr.Equal(spec.MinReplicaCount, new(int32(0))) && !c.isPlaceholder(minField) {
		c.note(Mistake, minField, "cpu and memory cannot wake a workload, so KEDA's webhook refuses a minimum of 0",
			"Write 1, or add a trigger of another type.")
	}
	return false
}

func (c *converter) convertCooldown() {
	cooldown := ptr.Deref(c.object.Spec.CooldownPeriod, defaultCooldownPeriod)
	if cooldown < 0 {
		c.note(Invalid, cooldownField, "cooldownPeriod is negative", "Write 0 or more.")
	}
	c.spec.Sleep.After = seconds(cooldown)
	if c.isPlaceholder(minField) && c.object.Spec.CooldownPeriod == nil {
		// The two defaults agree, and this one suits any minimum.
		c.spec.Sleep.After = nil
	}
	c.origins["spec.sleep.after"] = cooldownField
	if c.isPlaceholder(cooldownField) {
		c.Written["spec.sleep.after"] = c.Placeholders[cooldownField] + "s"
	}
	if ptr.Deref(c.object.Spec.InitialCooldownPeriod, 0) > 0 {
		c.note(Differs, "spec.initialCooldownPeriod",
			"a new Autoscaler waits for sleep.after before its workload sleeps, and no longer",
			"Raise sleep.after if the workload needs more time.")
	} else if cooldown > 0 {
		c.note(Differs, cooldownField,
			"KEDA takes a workload that was never active to zero at once, and Bellows only after this period",
			"To start at zero, deploy it with replicas: 0.")
	}
}

func (c *converter) convertPollingInterval() {
	interval := c.object.Spec.PollingInterval
	switch {
	case interval == nil, *interval == hpaPeriod && !c.isPlaceholder(pollingField):
	case c.isPlaceholder(pollingField):
		c.note(LeftOut, pollingField, "pollingInterval is a placeholder, so Bellows reads every 15s",
			"Set syncPeriod if it should be shorter.")
	case *interval <= 0:
		c.note(Mistake, pollingField, "pollingInterval is not above 0", "Remove it.")
	case *interval < hpaPeriod:
		c.spec.SyncPeriod = seconds(*interval)
		c.copied("spec.syncPeriod", pollingField)
		c.note(Differs, pollingField,
			"Bellows also decides the count of a running workload this often, whereas KEDA's HPA does every 15s",
			"Remove syncPeriod to read and decide every 15s.")
	case c.sleeps:
		c.note(Differs, pollingField,
			"Bellows reads every 15s, as KEDA's HPA does, also while the workload sleeps",
			"Set syncPeriod to read less often, which also delays scaling.")
	}
}

func (c *converter) convertFallback() {
	const field = "spec.fallback"
	fallback := c.object.Spec.Fallback
	if fallback == nil {
		return
	}
	var metrics []string
	for _, m := range c.spec.Metrics {
		if m.External != nil {
			metrics = append(metrics, m.External.Metric.Name)
		}
	}
	switch {
	case fallback.FailureThreshold < 0, fallback.Replicas < 0:
		c.note(Invalid, field, "fallback has a negative number", "Write 0 or more.")
		return
	case len(metrics) == 0:
		c.note(LeftOut, field, "fallback does not apply to cpu, memory and cron triggers", "Remove it.")
		return
	case !c.fallbackRaises(fallback) || fallback.Replicas == 0:
		return
	}

	interval := defaultPollingInterval * time.Second
	if given := ptr.Deref(c.object.Spec.PollingInterval, 0); given > 0 && !c.isPlaceholder(pollingField) {
		interval = seconds(given).Duration
	}
	const longestWait = 24 * time.Hour
	after := min(time.Duration(fallback.FailureThreshold)+1, longestWait/interval) * interval
	c.spec.Fallback = &v1alpha1.Fallback{Replicas: fallback.Replicas, After: &metav1.Duration{Duration: after}}
	c.copied("spec.fallback.replicas", field+".replicas")
	c.origins["spec.fallback.after"] = field + ".failureThreshold"
	if len(metrics) < len(c.spec.Metrics) {
		c.spec.Fallback.Metrics = metrics
	}
	if c.isPlaceholder(field + ".failureThreshold") {
		c.spec.Fallback.After = nil
		c.note(LeftOut, field+".failureThreshold", "failureThreshold is a placeholder", "Set fallback.after.")
		return
	}
	c.note(Differs, field+".failureThreshold",
		"Bellows counts time and not failures, and falls back after "+text.Duration(after),
		"Change fallback.after if that does not suit.")
}

// fallbackRaises reports whether a fallback can raise the count. It warns if it can also lower it.
func (c *converter) fallbackRaises(fallback *Fallback) bool {
	const field = "spec.fallback.behavior"
	switch fallback.Behavior {
	case "currentReplicasIfHigher", "scalingModifiers":
		return true
	case "currentReplicas":
		return false
	case "currentReplicasIfLower":
		c.note(Differs, field, "Bellows never lowers the count for a failing trigger, and holds it",
			"Use `bellows hold` to lower it during an outage.")
		return false
	case "", "static":
		if fallback.Replicas < c.spec.MaxReplicas {
			c.note(LowersOnFailure, "spec.fallback", "while a trigger fails, KEDA can lower the count to "+
				"fallback.replicas, however high the load is; Bellows's fallback only raises it",
				"With behavior: currentReplicasIfHigher, KEDA does the same as Bellows.")
		}
		return true
	}
	if c.isPlaceholder(field) {
		c.note(Differs, field, "Bellows's fallback is always currentReplicasIfHigher", "Check that this suits.")
		return true
	}
	c.note(Invalid, field, "fallback.behavior has an unknown value",
		"Write static, currentReplicas, currentReplicasIfHigher or currentReplicasIfLower.")
	return false
}

// annotationIsOn reports whether an annotation is there, and not false.
func (c *converter) annotationIsOn(key string) bool {
	if field := annotationField(key); c.isPlaceholder(field) {
		c.note(Unknown, field, key+" is a placeholder, and decides the Autoscaler's form", substituteFirst)
	}
	return AnnotationIsOn(c.object.Annotations, key)
}

// AnnotationIsOn reads one of KEDA's switches as KEDA does: it is on with any value that does not mean false.
func AnnotationIsOn(annotations map[string]string, key string) bool {
	value, found := annotations[key]
	on, err := strconv.ParseBool(value)
	return found && (on || err != nil)
}

// Paused reports whether an annotation stops KEDA from following the triggers.
func (o *ScaledObject) Paused() bool {
	return o.Annotations[PausedReplicasAnnotation] != "" || AnnotationIsOn(o.Annotations, PausedAnnotation)
}

func (c *converter) convertPauses() {
	for _, key := range []string{PausedScaleInAnnotation, PausedScaleOutAnnotation} {
		if c.annotationIsOn(key) {
			c.disable(key == PausedScaleOutAnnotation)
			c.note(Differs, annotationField(key), "this pause becomes selectPolicy: Disabled in the behavior",
				"Remove that to end it.")
		}
	}
	pinned := c.object.Annotations[PausedReplicasAnnotation]
	if pinned == "" && !c.annotationIsOn(PausedAnnotation) {
		return
	}
	c.spec.DryRun = true
	if pinned == "" {
		c.origins["spec.dryRun"] = annotationField(PausedAnnotation)
		c.note(Differs, annotationField(PausedAnnotation), "it is paused, so the Autoscaler has dryRun: true",
			"Remove that to resume.")
		return
	}
	field := annotationField(PausedReplicasAnnotation)
	c.origins["spec.dryRun"] = field
	if _, err := strconv.ParseUint(pinned, 10, 31); err != nil {
		pinned = "N"
	}
	command := fmt.Sprintf("bellows hold autoscaler/%s --replicas %s --for 24h", c.object.Name, pinned)
	if c.namespace != "" {
		command += " -n " + c.namespace
	}
	c.note(Differs, field, "it is paused at a count, and the Autoscaler has dryRun: true, which pins none",
		"To pin it for a time, run `"+command+"`, and then remove dryRun.")
}
