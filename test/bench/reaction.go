package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
	"github.com/bellows-autoscaler/bellows/test/servers"
)

const (
	reactionSteps = 45
	reactionPods  = 4
	shortPeriod   = 250 * time.Millisecond
)

// What a row's controller reads.
const (
	readsPods  = "pods"
	readsRedis = "redis"
	readsAPI   = "stock"
)

type reactionRow struct {
	reads  string
	period time.Duration
}

func (r reactionRow) String() string { return fmt.Sprint(r.reads, "-", r.period) }

// benchReaction steps each of many workloads once, at a random moment.
func benchReaction(ctx context.Context) error {
	rows, err := chooseRows([]reactionRow{
		{readsPods, shortPeriod},
		{readsRedis, shortPeriod},
		{readsPods, time.Second},
		{readsAPI, defaultPeriod},
		{readsAPI, time.Second},
	})
	if err != nil {
		return err
	}
	names := map[string]string{
		readsPods:  "Bellows | A metric, scraped from the pods",
		readsRedis: "Bellows | A sleeping worker's first message, in Redis",
		readsAPI:   "stock | A metric, from the custom metrics API",
	}
	fmt.Println("| Controller | Step | Period | Median | Worst | CPU | Load average |\n|---|---|---|---|---|---|---|")
	for _, row := range rows {
		times, cores, err := measureSteps(ctx, row)
		if err != nil {
			return err
		}
		fmt.Printf("| %s | %s | %.2f s | %.2f s | %.2f cores | %s |\n", names[row.reads], row.period,
			times[len(times)/2].Seconds(), times[len(times)-1].Seconds(), cores, machineLoad())
	}
	return nil
}

// stepper takes the step of one workload.
type stepper func(workload int) error

func steppedName(workload int) string { return fmt.Sprint("w", workload) }

// steppedWorkload is a workload whose level both its pods and the metrics API show at once.
type steppedWorkload struct {
	name  string
	level atomic.Int64
	at    time.Time
}

func (w *steppedWorkload) set(api *sandbox.Metrics, level int64) {
	w.level.Store(level)
	for pod := range reactionPods {
		api.SetPodMetric("default", fmt.Sprint(w.name, "-", pod), "pool",
			*resource.NewQuantity(level, resource.DecimalSI))
	}
}

func (w *steppedWorkload) create(ctx context.Context, s *testCluster, scraped bool, period time.Duration) error {
	if err := harness.CreateDeployment(ctx, s.Client, "default", harness.Deployment(w.name, reactionPods),
		reactionPods); err != nil {
		return err
	}
	for pod := range reactionPods {
		if err := s.createPod(ctx, "default", w.name, pod, func(page http.ResponseWriter, _ *http.Request) {
			fmt.Fprintln(page, "pool", w.level.Load())
		}); err != nil {
			return err
		}
	}
	if scraped {
		return s.createScraper(ctx, "default", w.name, period, 0)
	}
	_, err := s.Client.AutoscalingV2().HorizontalPodAutoscalers("default").Create(ctx,
		harness.HPA(w.name, harness.Pods("pool", harness.Average("100"))), metav1.CreateOptions{})
	return err
}

// createLevels creates a steppedWorkload for each step.
func createLevels(ctx context.Context, s *testCluster, row reactionRow) (stepper, error) {
	api, err := s.ServeMetrics(ctx)
	if err != nil {
		return nil, err
	}
	workloads := make([]steppedWorkload, reactionSteps)
	step := func(i int) error {
		workloads[i].set(api, 125)
		return nil
	}
	return step, harness.Each(reactionSteps, func(i int) error {
		workloads[i].name = steppedName(i)
		workloads[i].set(api, 100)
		return workloads[i].create(ctx, s, row.reads == readsPods, row.period)
	})
}

// createSleepers creates workers at zero, each with an empty list. It also returns the flag that connects to those.
func createSleepers(ctx context.Context, s *testCluster, period time.Duration) (stepper, string, error) {
	redis, err := servers.StartRedis(ctx, s.Supervisor, servers.RedisOptions{})
	if err != nil {
		return nil, "", err
	}
	flag, err := s.writeConnections(
		fmt.Sprintf("connections: [{name: jobs, namespaces: [default], redis: {address: %q}}]", redis.Address))
	step := func(workload int) error { return redis.Client.RPush(ctx, steppedName(workload), "job").Err() }
	return step, flag, errors.Join(err, harness.Each(reactionSteps, func(i int) error {
		name := steppedName(i)
		return errors.Join(
			harness.CreateDeployment(ctx, s.Client, "default", harness.Deployment(name, 0), 0),
			s.createAutoscaler(ctx, "default", name, fmt.Sprintf(`minReplicas: 0, maxReplicas: 10, syncPeriod: %s,
  sleep: {after: 5m},
  metrics: [{type: External, external: {metric: {name: jobs}, target: {type: AverageValue, averageValue: 10}},
    from: {redis: {connection: jobs, keys: [%s]}}}]`, period, name)))
	}))
}

// start creates the row's workloads, and starts its controller.
func (r reactionRow) start(ctx context.Context, s *testCluster) (step stepper, controller *sandbox.Process, err error) {
	flag := "--scrape-loopback"
	if r.reads == readsRedis {
		step, flag, err = createSleepers(ctx, s, r.period)
	} else {
		step, err = createLevels(ctx, s, r)
	}
	if err != nil {
		return nil, nil, err
	}
	if r.reads == readsAPI {
		// With its default limit of 20 requests a second, it could not keep a 1 s period.
		flags := []string{periodFlag(r.period), "--kube-api-qps=2000", "--kube-api-burst=2000"}
		if r.period == defaultPeriod {
			flags = nil
		}
		controller, err = s.StartStockController(ctx, flags...)
		return step, controller, err
	}
	b, err := harness.Start(ctx, s.Cluster, s.account, "--leader-elect", "--min-sync-period="+r.period.String(), flag)
	if err != nil {
		return nil, nil, err
	}
	return step, b.Process, nil
}

// measureSteps returns the sorted times from a step to its scale write, and the controller's CPU during the steps.
func measureSteps(ctx context.Context, row reactionRow) (times []time.Duration, cores float64, err error) {
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	s, err := newTestCluster(ctx)
	if err != nil {
		return nil, 0, err
	}
	defer s.Stop()
	step, controller, err := row.start(ctx, s)
	if err := errors.Join(err, sleep(ctx, row.period+5*time.Second)); err != nil {
		return nil, 0, err
	}

	// The steps are spread over three of the default period, or over many of a shorter one.
	longestPause := min(2*row.period, 2*time.Second)
	var stepped [reactionSteps]time.Time
	started, cpu := time.Now(), controller.CPU()
	random := rand.New(rand.NewPCG(1, 1))
	for _, i := range random.Perm(reactionSteps) {
		err := sleep(ctx, time.Duration(random.Float64()*float64(longestPause)))
		stepped[i] = time.Now()
		if err := errors.Join(err, step(i)); err != nil {
			return nil, 0, err
		}
	}
	cores = (controller.CPU() - cpu).Seconds() / time.Since(started).Seconds()
	for i, at := range stepped {
		took, err := s.timeToScale(ctx, "default", steppedName(i), at)
		if err != nil {
			return nil, 0, err
		}
		times = append(times, took)
	}
	slices.Sort(times)
	return times, cores, nil
}

// timeToScale waits for the first change of a Deployment's count, and returns how long after its step that was seen.
func (s *testCluster) timeToScale(ctx context.Context, namespace, name string, step time.Time) (time.Duration, error) {
	err := harness.Until(ctx, func() (bool, error) { return len(s.changesIn(namespace, name)) > 0, nil })
	if err != nil {
		return 0, fmt.Errorf("%s was never scaled: %w", name, err)
	}
	took := s.changesIn(namespace, name)[0].seen.Sub(step)
	if took < 0 {
		return 0, fmt.Errorf("%s was scaled before its step", name)
	}
	return took, nil
}
