package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/test/harness"
)

const (
	queuePeriod        = 5 * time.Second
	queuesPerNamespace = 20
	queuePods          = 3
	// queueDepth is the target of all of a queue's pods together. The depth wanders by queueNoise around it.
	queueDepth, queueNoise = 60, 3
	queueCostTime          = 30 * time.Second
	queueSteps             = 90
)

// queueRow is a fleet's size, and the scheme by which it reads RabbitMQ.
type queueRow struct {
	objects int
	scheme  string
}

func (r queueRow) String() string { return fmt.Sprint(r.objects, "-", r.scheme) }

// queueFleet is workers that each have a queue of their own, on each of the brokers in turn.
type queueFleet struct {
	*testCluster
	brokers *brokers
	workers []*queueWorker
}

type queueWorker struct {
	namespace, name string
	broker          broker

	mu    sync.Mutex
	depth int
	// stepped is when its backlog was doubled. It then stays so.
	stepped time.Time
}

func benchQueues(ctx context.Context) error {
	rows, err := chooseRows([]queueRow{{200, "amqp"}, {2000, "amqp"}, {2000, "http"}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := newTestCluster(ctx)
	if err != nil {
		return err
	}
	defer s.Stop()
	f := &queueFleet{testCluster: s}
	if f.brokers, err = startBrokers(ctx, s.Supervisor); err != nil {
		return err
	}
	defer f.brokers.close()
	fmt.Println("| Objects | RabbitMQ over | CPU | Peak memory | Connections: Kafka, RabbitMQ, Redis | " +
		"Reaction, median / worst | RabbitMQ's CPU | Load average |\n|---|---|---|---|---|---|---|---|")
	for _, row := range rows {
		if err := f.grow(ctx, row.objects); err != nil {
			return err
		}
		if err := f.measure(ctx, row); err != nil {
			return err
		}
	}
	return nil
}

func (f *queueFleet) grow(ctx context.Context, objects int) error {
	known := len(f.workers)
	if objects < known {
		return errors.New("the fleet cannot shrink: name the smaller loads first")
	}
	all := f.brokers.all()
	for i := known; i < objects; i++ {
		w := &queueWorker{
			namespace: fmt.Sprint("team-", i/queuesPerNamespace),
			name:      fmt.Sprint("jobs", i),
			broker:    all[i%len(all)],
		}
		f.workers = append(f.workers, w)
		if i%queuesPerNamespace == 0 {
			if err := createNamespace(ctx, f.Cluster, w.namespace); err != nil {
				return err
			}
		}
	}
	return harness.Each(objects-known, func(i int) error { return f.create(ctx, f.workers[known+i]) })
}

func (f *queueFleet) create(ctx context.Context, w *queueWorker) error {
	from, err := w.broker.create(ctx, w.name)
	for pod := 0; pod < queuePods && err == nil; pod++ {
		err = harness.CreatePod(ctx, f.Client, w.namespace, harness.SettledPod(w.name, fmt.Sprint(w.name, "-", pod)))
	}
	if err != nil {
		return err
	}
	w.depth = queueDepth
	return errors.Join(
		w.broker.move(ctx, w.name, queueDepth, 0),
		harness.CreateDeployment(ctx, f.Client, w.namespace, harness.Deployment(w.name, queuePods), queuePods),
		f.createAutoscaler(ctx, w.namespace, w.name, fmt.Sprintf(`maxReplicas: 12, syncPeriod: %s,
  metrics: [{type: External, external: {metric: {name: jobs}, target: {type: AverageValue, averageValue: %d}},
    from: {%s}}]`, queuePeriod, queueDepth/queuePods, from)))
}

// wander passes a few messages through the queue, whose depth stays inside the tolerance all the while.
func (w *queueWorker) wander(ctx context.Context) error {
	const taken = 2
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.stepped.IsZero() {
		return nil
	}
	next := min(max(w.depth-1+rand.IntN(3), queueDepth-queueNoise), queueDepth+queueNoise)
	added := taken + next - w.depth
	w.depth = next
	return w.broker.move(ctx, w.name, added, taken)
}

func (w *queueWorker) step(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stepped = time.Now()
	return w.broker.move(ctx, w.name, queueDepth, 0)
}

// sendTraffic passes messages through every queue once a period, until ctx ends.
func (f *queueFleet) sendTraffic(ctx context.Context) error {
	const batches = 50
	ticker := time.NewTicker(queuePeriod / batches)
	defer ticker.Stop()
	for batch := 0; ; batch = (batch + 1) % batches {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		due := f.workers[batch*len(f.workers)/batches : (batch+1)*len(f.workers)/batches]
		// A move that has begun is finished, so that the depths stay known.
		err := harness.Each(len(due), func(i int) error { return due[i].wander(context.WithoutCancel(ctx)) })
		if err != nil {
			return err
		}
	}
}

func (f *queueFleet) measure(ctx context.Context, row queueRow) (err error) {
	flag, err := f.writeConnections(f.brokers.connections(row.scheme))
	if err != nil {
		return err
	}
	b, err := harness.Start(ctx, f.Cluster, f.account, "--leader-elect", flag)
	if err != nil {
		return err
	}
	defer b.Stop()
	ctx, cancel := context.WithCancel(ctx)
	traffic := make(chan error, 1)
	go func() { traffic <- f.sendTraffic(ctx) }()
	defer func() {
		cancel()
		err = errors.Join(err, <-traffic)
	}()
	if err := f.awaitReadings(ctx); err != nil {
		return err
	}

	cpu, rabbitCPU := b.CPU(), f.brokers.rabbit.CPU()
	if err := sleep(ctx, queueCostTime); err != nil {
		return err
	}
	cpu, rabbitCPU = b.CPU()-cpu, f.brokers.rabbit.CPU()-rabbitCPU
	reactions, err := f.measureReactions(ctx)
	if err != nil {
		return err
	}
	connections, err := f.countConnections(b.PID())
	if err := errors.Join(err, f.awaitReadings(ctx)); err != nil {
		return err
	}
	fmt.Printf("| %d | %s | %.2f cores | %d MiB | %s | %.1f s / %.2f s | %.2f cores | %s |\n",
		row.objects, strings.ToUpper(row.scheme), cpu.Seconds()/queueCostTime.Seconds(), b.PeakMemory()>>20,
		connections, reactions[len(reactions)/2].Seconds(), slices.Max(reactions).Seconds(),
		rabbitCPU.Seconds()/queueCostTime.Seconds(), machineLoad())
	return nil
}

// awaitReadings waits until the status of every Autoscaler says that its queue is read.
func (f *queueFleet) awaitReadings(ctx context.Context) error {
	var problem error
	err := harness.Until(ctx, func() (bool, error) {
		if err := sleep(ctx, 2*queuePeriod); err != nil {
			return false, err
		}
		var list v1alpha1.AutoscalerList
		page, err := f.Client.Discovery().RESTClient().Get().
			AbsPath("/apis/autoscaling.bellows.dev/v1alpha1/autoscalers").DoRaw(ctx)
		if err := errors.Join(err, json.Unmarshal(page, &list)); err != nil {
			return false, err
		}
		for _, a := range list.Items {
			if len(a.Status.CurrentMetrics) == 0 || a.Status.CurrentMetrics[0].External == nil {
				problem = fmt.Errorf("%s has no reading: %+v", a.Name, a.Status.Conditions)
				return false, nil
			}
		}
		problem = nil
		return true, nil
	})
	return errors.Join(err, problem)
}

// measureReactions doubles the backlogs of some queues, one after another over two periods, and returns the sorted
// times until each worker was scaled.
func (f *queueFleet) measureReactions(ctx context.Context) (reactions []time.Duration, err error) {
	var chosen []*queueWorker
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(f.workers)) {
		w := f.workers[i]
		if !w.stepped.IsZero() {
			continue
		}
		if len(f.changesIn(w.namespace, w.name)) > 0 {
			return nil, fmt.Errorf("%s was scaled without cause", w.name)
		}
		chosen = append(chosen, w)
	}
	chosen = chosen[:queueSteps]
	for _, w := range chosen {
		if err := errors.Join(w.step(ctx), sleep(ctx, 2*queuePeriod/queueSteps)); err != nil {
			return nil, err
		}
	}
	for _, w := range chosen {
		took, err := f.timeToScale(ctx, w.namespace, w.name, w.stepped)
		if err != nil {
			return nil, err
		}
		reactions = append(reactions, took)
	}
	slices.Sort(reactions)
	return reactions, nil
}

// countConnections returns how many sockets a process has to each broker, as the kernel lists them.
func (f *queueFleet) countConnections(pid int) (string, error) {
	machine, err := procfs.NewDefaultFS()
	if err != nil {
		return "", err
	}
	process, err := machine.Proc(pid)
	if err != nil {
		return "", err
	}
	files, filesErr := process.FileDescriptorTargets()
	sockets, err := machine.NetTCP() //nolint:staticcheck // Its successor is faster, but needs a netlink library.
	var counts []string
	for _, b := range f.brokers.all() {
		count := 0
		for _, socket := range sockets {
			remote := net.JoinHostPort(socket.RemAddr.String(), fmt.Sprint(socket.RemPort))
			own := slices.Contains(files, fmt.Sprintf("socket:[%d]", socket.Inode))
			if own && slices.Contains(b.addresses(), remote) {
				count++
			}
		}
		counts = append(counts, fmt.Sprint(count))
	}
	return strings.Join(counts, ", "), errors.Join(filesErr, err)
}
