package planted

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

const (
	// tick is the period of the autoscaler, and of the metrics that it reads.
	tick = 15 * time.Second
	// cfsPeriods is how many periods of 100 ms a tick has.
	cfsPeriods   = 150
	sidecarShare = 0.1
	startupCores = 0.05
	// A pod's working set grows a little with the CPU that it uses.
	idleMiB, mibPerCore = 500, 20
)

// Usage is what a run cost, and what it left unserved.
type Usage struct {
	PodHours float64
	// CoreHours and GiBHours are of requests.
	CoreHours, GiBHours float64
	// UnservedShare is the part of the load that was beyond the Ready pods' limits.
	UnservedShare float64
}

type pod struct {
	name    string
	created time.Time
	ready   bool
	// cores and memory are the application's in the last tick. The rest are its counters.
	cores, memory                  float64
	cpuSeconds, periods, throttled float64
}

type proposal struct {
	at       time.Time
	replicas int
}

// run is a workload at one moment.
type run struct {
	*Workload
	now       time.Time
	pods      []*pod
	created   int
	proposals []proposal
	failing   bool
	// cpuRequest is in cores and memoryRequest in MiB, for a whole pod. limit is the application's, or +Inf.
	cpuRequest, memoryRequest, limit float64
}

// Run plays a stretch of time, and has each scraper record it. The noise depends only on the workload's name and the
// start, so two runs differ only by their settings.
func (w *Workload) Run(from, until time.Time, scrapers ...*Scraper) (usage Usage) {
	name := fnv.New64()
	_, _ = name.Write([]byte(w.Deployment.Name))
	random := rand.New(rand.NewPCG(name.Sum64(), uint64(from.Unix())))
	r := w.newRun(from)
	recorders := make([]*recorder, len(scrapers))
	for i, s := range scrapers {
		recorders[i] = s.newRecorder(r)
	}
	var noise, offered, unserved float64
	for ; r.now.Before(until); r.now = r.now.Add(tick) {
		// The noise lasts for about a minute.
		noise = 0.8*noise + 0.6*w.Noise*random.NormFloat64()
		load := w.Load(r.now) * max(1+noise, 0)
		offered += load
		unserved += r.serve(load)
		usage.PodHours += float64(len(r.pods)) * tick.Hours()
		for _, recorder := range recorders {
			recorder.scrape()
		}
		if hpa := r.hpa(); hpa != nil {
			r.scale(r.decide(&hpa.Spec))
		}
	}
	usage.CoreHours = usage.PodHours * r.cpuRequest
	usage.GiBHours = usage.PodHours * r.memoryRequest / 1024
	usage.UnservedShare = unserved / offered
	return usage
}

func (w *Workload) newRun(from time.Time) *run {
	r := &run{Workload: w, now: from.Add(-time.Hour), limit: math.Inf(1)}
	for _, c := range w.containers() {
		r.cpuRequest += c.Resources.Requests.Cpu().AsApproximateFloat64()
		r.memoryRequest += c.Resources.Requests.Memory().AsApproximateFloat64() / (1 << 20)
	}
	if limit := w.App().Limits.Cpu(); !limit.IsZero() {
		r.limit = limit.AsApproximateFloat64()
	}
	replicas := *w.Deployment.Spec.Replicas
	if hpa := r.hpa(); hpa != nil {
		replicas = max(replicas, *hpa.Spec.MinReplicas)
	}
	r.scale(int(replicas))
	r.now = from
	if w.Created.After(from) {
		r.now = w.Created
	}
	return r
}

func (r *run) hpa() *autoscalingv2.HorizontalPodAutoscaler {
	if r.now.Before(r.Changed) {
		return r.EarlierHPA
	}
	return r.HPA
}

// serve shares the load of one tick among the Ready pods, and returns what their limits cut off.
func (r *run) serve(load float64) (unserved float64) {
	ready := 0
	for _, p := range r.pods {
		if p.ready = r.now.Sub(p.created) >= r.Startup; p.ready {
			ready++
		}
	}
	share := load / float64(ready)
	for _, p := range r.pods {
		p.cores = startupCores
		if p.ready {
			p.cores = min(share, r.limit)
		}
		p.memory = idleMiB + mibPerCore*p.cores
		p.cpuSeconds += p.cores * tick.Seconds()
		p.periods += cfsPeriods
		// Bursts within a second are throttled well before the mean reaches the limit.
		p.throttled += math.Round(cfsPeriods * max(p.cores/r.limit-0.85, 0) * 4)
	}
	return max(share-r.limit, 0) * float64(ready)
}

func (r *run) scale(replicas int) {
	for len(r.pods) < replicas {
		name := podName(r.Deployment.Name, r.created)
		if r.Stateful {
			name = r.Deployment.Name + "-" + strconv.Itoa(len(r.pods))
		}
		r.pods = append(r.pods, &pod{name: name, created: r.now})
		r.created++
	}
	r.pods = r.pods[:replicas]
}

func replicaSetName(deployment string) string { return deployment + "-7c9d5f6b48" }

func podName(deployment string, number int) string {
	const letters = "bcdfghjklmnpqrstvwxz2456789"
	name := []byte(replicaSetName(deployment) + "-")
	for range 5 {
		name = append(name, letters[number%len(letters)])
		number /= len(letters)
	}
	return string(name)
}

// decide takes the largest proposal of the metrics and of the stabilization window, within the bounds. It knows no
// scaling policy but the default ones.
func (r *run) decide(spec *autoscalingv2.HorizontalPodAutoscalerSpec) int {
	current := len(r.pods)
	if r.failing = r.cpuRequest == 0 || r.MetricsFail != nil && r.MetricsFail(r.now); r.failing {
		return current
	}
	wanted := 0
	for i := range spec.Metrics {
		wanted = max(wanted, r.propose(&spec.Metrics[i]))
	}
	window := 5 * time.Minute
	if b := spec.Behavior; b != nil && b.ScaleDown != nil && b.ScaleDown.StabilizationWindowSeconds != nil {
		window = time.Duration(*b.ScaleDown.StabilizationWindowSeconds) * time.Second
	}
	r.proposals = slices.DeleteFunc(r.proposals, func(p proposal) bool { return r.now.Sub(p.at) >= window })
	r.proposals = append(r.proposals, proposal{r.now, wanted})
	for _, p := range r.proposals {
		wanted = max(wanted, min(p.replicas, current))
	}
	return max(min(wanted, max(2*current, 4), int(spec.MaxReplicas)), int(*spec.MinReplicas))
}

func (r *run) propose(metric *autoscalingv2.MetricSpec) int {
	// full is how many pods the total would fill to the target.
	var full, counted float64
	for _, p := range r.pods {
		switch {
		case metric.External != nil:
			full = r.External(r.now) / metric.External.Target.AverageValue.AsApproximateFloat64()
		case metric.Resource.Name == corev1.ResourceMemory:
			full += 100 * p.memory / r.memoryRequest / float64(*metric.Resource.Target.AverageUtilization)
		case !p.ready:
			continue
		default:
			full += 100 * p.cores * r.wholePod() / r.cpuRequest / float64(*metric.Resource.Target.AverageUtilization)
		}
		counted++
	}
	current := float64(len(r.pods))
	if full > counted {
		// On the way up, a pod that is not Ready counts as idle.
		if full <= 1.1*current {
			return len(r.pods)
		}
	} else if full >= 0.9*counted {
		return len(r.pods)
	}
	return int(math.Ceil(full))
}
