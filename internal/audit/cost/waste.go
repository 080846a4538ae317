package cost

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/engine/narrate"
	"github.com/bellows-autoscaler/bellows/internal/simulate/history"
	"github.com/bellows-autoscaler/bellows/internal/simulate/scenario"
	"github.com/bellows-autoscaler/bellows/internal/simulate/tune"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	// worthwhile is the share of a workload's cost from which waste is reported, and a change recommended.
	worthwhile = 0.1
	// A CPU target is low if it is below this share of the highest that the limits allow: by default, below 60%.
	lowTarget = 0.7
	// usualTarget is the highest CPU target, in percent, for a workload that has never scaled on CPU.
	usualTarget = 70
)

// waste is what the record suggests. Only a replay can show that it is safe to remove.
type waste struct {
	// idleAtMinimum is the share of the pod-hours that only minReplicas asked for.
	idleAtMinimum float64
	lowTarget     bool
	// memoryIsFixed says that memory pins the count, and does not grow with a pod's load.
	memoryIsFixed bool
	hasRhythm     bool
	requests      []smallerRequest
}

// findWaste reports the waste that is plain from the record.
func (q *inquiry) findWaste() (w waste) {
	if q.scaler == nil {
		w.hasRhythm = q.unclear == "" && q.checkRhythm()
	} else if q.perPodTarget() > 0 {
		w.idleAtMinimum = q.checkMinimum()
		w.memoryIsFixed = q.checkMemory()
		w.lowTarget = q.hasLowTarget()
	}
	w.requests = q.checkRequests()
	return w
}

// perPodTarget returns the CPU that each pod is meant to use, in cores, or 0 if nothing says.
func (q *inquiry) perPodTarget() float64 {
	switch {
	case q.cpu == nil:
		return q.request(q.cpuMetric()) * usualTarget / 100
	case q.lacksRequest(q.cpu):
		return 0
	}
	return q.amount(q.cpu)
}

// wanted returns the pods that CPU alone asks for at each step.
func (q *inquiry) wanted() history.Series {
	target := q.perPodTarget()
	wanted := make(history.Series, len(q.load))
	for i, load := range q.load {
		wanted[i] = math.Ceil(load / target)
	}
	return wanted
}

// floor returns the lowest minReplicas that the limits allow, leaving aside how much one change may cut.
func (q *inquiry) floor() float64 {
	floor := *cmp.Or(q.Search.LowestMinimum, new(int32(tune.DefaultLowestMinimum)))
	if budget := scenario.LiveBudget(q.Snapshot, q.target); budget != nil && !q.Search.IgnoreDisruptionBudgets {
		floor = max(floor, budget.FewestPods())
	}
	return float64(floor)
}

// checkMinimum reports a minimum that is never needed. One that is needed at times may be what carries the next rise.
func (q *inquiry) checkMinimum() (idle float64) {
	minimum := float64(q.plan.Min)
	floor := q.floor()
	wanted := q.wanted()
	for i, pods := range q.replicas {
		if pods == minimum {
			idle += max(minimum-max(wanted[i], floor), 0)
		}
	}
	idle /= max(q.replicas.Mean()*float64(len(q.replicas)), 1)
	if idle >= worthwhile && q.replicas.Quantile(0.99) <= minimum && slices.Max(wanted) < minimum {
		q.report(Waste, MinimumTooHigh,
			fmt.Sprintf("its minReplicas of %d is never needed: the peak of its CPU fits in %s",
				q.plan.Min, text.Count(int(max(slices.Max(wanted), 1)), "pod")),
			"Lower minReplicas, a step at a time.")
	}
	return idle
}

func (q *inquiry) hasLowTarget() bool {
	if q.cpu == nil || q.amount(q.cpu) >= lowTarget*q.Search.MaxTarget*q.request(q.cpu) {
		return false
	}
	wanted := q.wanted()
	floor := q.floor()
	return q.shareOfTime(func(i int) bool { return wanted[i] > floor }) >= worthwhile
}

// checkMemory reports memory that keeps pods which CPU does not need. It returns whether the record also shows that a
// pod's memory stays the same under more load.
func (q *inquiry) checkMemory() (isFixed bool) {
	if q.memory == nil || q.lacksRequest(q.memory) {
		return false
	}
	perPod := q.measured(q.record.Memory, q.memory).Filled()
	if perPod == nil {
		return false
	}
	wanted := q.wanted()
	target := q.amount(q.memory)
	least := max(float64(q.plan.Min), q.floor())
	var spare float64
	pinned := q.shareOfTime(func(i int) bool {
		pods := q.replicas[i]
		ratio := perPod[i] / target
		keepsAll := ratio >= 1-q.plan.Down.Tolerance || math.Ceil(pods*ratio) >= pods
		if !keepsAll || pods <= max(wanted[i], least) {
			return false
		}
		spare += pods - max(wanted[i], least)
		return true
	})
	loadGrowth, memoryGrowth := q.growthWithLoad(perPod)
	// Where the count comes down again, memory is doing what it was asked to.
	holdsCount := q.replicas.Quantile(0.1) >= 0.8*q.replicas.Quantile(0.5)
	if pinned < 0.5 || spare < worthwhile*q.replicas.Mean()*float64(len(perPod)) || !holdsCount || memoryGrowth > 1.1 {
		return false
	}
	level := narrate.Level(q.memory, decide.Level{
		Value: int64(1000 * perPod.Mean()), Percent: int64(100 * perPod.Mean() / max(q.request(q.memory), 1)),
	})
	isFixed = loadGrowth >= 1.3
	fix := "Scale on CPU alone: a pod's memory is the same at high and at low load."
	if !isFixed {
		fix = "Scale on CPU alone if a pod's memory does not grow with its load, which was too steady to tell."
	}
	q.report(Waste, MemoryPinsCount,
		fmt.Sprintf("memory at about %s (target %s) kept %.0f pods for %s, where CPU needs %.0f on average",
			level, narrate.Target(q.memory), q.replicas.Quantile(0.5), q.timeOf(pinned), math.Ceil(wanted.Mean())), fix)
	return isFixed
}

// growthWithLoad compares the quarter of the time in which a pod was busiest with that in which it was least busy. It
// returns the factors between them, of the pod's CPU and of its memory.
func (q *inquiry) growthWithLoad(memory history.Series) (loadGrowth, memoryGrowth float64) {
	perPod := make(history.Series, len(q.load))
	for i, load := range q.load {
		perPod[i] = load / max(q.replicas[i], 1)
	}
	low := perPod.Quantile(0.25)
	high := perPod.Quantile(0.75)
	growth := func(s history.Series) float64 {
		var quiet, busy history.Series
		for i, load := range perPod {
			if load <= low {
				quiet = append(quiet, s[i])
			}
			if load >= high {
				busy = append(busy, s[i])
			}
		}
		return busy.Mean() / quiet.Mean()
	}
	return growth(perPod), growth(memory)
}

// checkRhythm reports a fixed count under a load that the hour of the day mostly explains.
func (q *inquiry) checkRhythm() bool {
	if q.span() < 2*day-time.Hour || float64(q.specReplicas) <= q.floor() {
		return false
	}
	hourOf := func(i int) int { return int(time.Duration(i) * q.record.Step % day / time.Hour) }
	var byHour [24]history.Series
	for i, load := range q.load {
		byHour[hourOf(i)] = append(byHour[hourOf(i)], load)
	}
	profile := make(history.Series, len(byHour))
	for hour, loads := range byHour {
		profile[hour] = loads.Mean()
	}
	mean := q.load.Mean()
	var explained, variance float64
	for i, load := range q.load {
		explained += math.Pow(profile[hourOf(i)]-mean, 2)
		variance += (load - mean) * (load - mean)
	}
	low := slices.Min(profile)
	high := slices.Max(profile)
	// The rhythm of pods that are all but idle is no reason for an autoscaler.
	isBusy := high >= worthwhile*q.request(q.cpuMetric())*float64(q.specReplicas)
	if !isBusy || high <= 1.5*low || explained < variance/2 {
		return false
	}
	q.report(Waste, NoAutoscaler,
		fmt.Sprintf("it always runs %d pods, while its CPU moves between %s and %s cores each day",
			q.specReplicas, text.Number(low), text.Number(high)),
		"Give it a HorizontalPodAutoscaler on CPU, and take spec.replicas out of its manifest.")
	return true
}

// reportConfirmed adds the waste that a safe change has shown to be real.
func (q *inquiry) reportConfirmed(w waste, c *candidate) {
	if q.scaler == nil {
		return
	}
	if w.idleAtMinimum >= worthwhile && c.plan.Min < q.plan.Min &&
		!slices.Contains(q.row.Rules(Waste), string(MinimumTooHigh)) {
		q.report(Waste, MinimumTooHigh,
			fmt.Sprintf("its minReplicas of %d keeps idle pods, which are %s of its pod-hours",
				q.plan.Min, percent(w.idleAtMinimum)),
			fmt.Sprintf("Lower minReplicas to %d.", c.plan.Min))
	}
	if raised := metricOf(c.plan, decide.CPU); w.lowTarget && raised.Target > q.cpu.Target {
		q.report(Waste, TargetTooLow,
			fmt.Sprintf("its CPU target of %s keeps more headroom than its load has used", narrate.Target(q.cpu)),
			fmt.Sprintf("Raise the target to %s.", narrate.Target(raised)))
	}
}

// reportUnconfirmed adds a low target that no replay can confirm, if the pods had room to spare even at their peak.
func (q *inquiry) reportUnconfirmed(w waste) {
	if !w.lowTarget || len(q.blockers) > 0 {
		return
	}
	if peak := q.peakUtilization(&candidate{replicas: q.replicas}); peak <= 0.8*q.Search.MaxTarget {
		q.report(Waste, TargetTooLow,
			fmt.Sprintf("under its CPU target of %s, the pods use at most %s of their request",
				narrate.Target(q.cpu), percent(peak)),
			"Raise the target in small steps, since the model cannot check it.")
	}
}
