package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/zero"
)

func benchZero(ctx context.Context) error { return rerunInNetwork(ctx) }

// measureZero runs in a network namespace of its own.
func measureZero(ctx context.Context) error {
	rig, err := zero.Start(ctx)
	if err != nil {
		return err
	}
	defer rig.Stop()
	fmt.Println("| Measure | Result |\n|---|---|")
	for _, measure := range []func(context.Context, *zero.Rig) error{
		measureWaking, measureProxyOverhead, measureBurst, measureCycles,
	} {
		if err := measure(ctx, rig); err != nil {
			return err
		}
	}
	return nil
}

func newSleepingWorkload(ctx context.Context, rig *zero.Rig, name string, fields ...string) (*zero.Workload, error) {
	w, err := rig.NewWorkload(ctx, name, fields...)
	if err != nil {
		return nil, err
	}
	return w, w.WaitUntilAsleep(ctx)
}

func measureCycles(ctx context.Context, rig *zero.Rig) error {
	const workloads, cyclesEach = 5, 20
	var (
		group   errgroup.Group
		results zero.Results
	)
	for i := range workloads {
		group.Go(func() error {
			w, err := rig.NewWorkload(ctx, fmt.Sprint("cycles-", i))
			if err != nil {
				return err
			}
			return w.Cycle(ctx, cyclesEach, rand.New(rand.NewPCG(uint64(i), 1)), &results)
		})
	}
	if err := errors.Join(group.Wait(), results.Err()); err != nil {
		return err
	}
	fmt.Printf("| %d cycles of sleeping and waking | %d requests, %d lost |\n",
		workloads*cyclesEach, results.Sent, len(results.Lost))
	return nil
}

func measureBurst(ctx context.Context, rig *zero.Rig) error {
	w, err := newSleepingWorkload(ctx, rig, "burst", "waitingPerPod: 500")
	if err != nil {
		return err
	}
	var results zero.Results
	started := time.Now()
	w.Burst(ctx, 5000, 0, &results)
	if err := results.Err(); err != nil {
		return err
	}
	shares := slices.Collect(maps.Values(results.ByPod))
	fmt.Printf("| A burst of %d connections at zero | All answered within %.1f s, by %d pods with %d to %d each; "+
		"the two activators peaked at %d and %d MiB |\n", results.Sent,
		time.Since(started).Seconds(), len(shares), slices.Min(shares), slices.Max(shares),
		rig.Activators[0].PeakMemory()>>20, rig.Activators[1].PeakMemory()>>20)
	return w.Delete(ctx)
}

func spread(times []time.Duration) string {
	slices.Sort(times)
	return fmt.Sprintf("%.0f ms at the median, %.0f ms at worst",
		1000*times[len(times)/2].Seconds(), 1000*times[len(times)-1].Seconds())
}

// readiness reports the moment at which each of a workload's pods is first seen Ready.
func readiness(ctx context.Context, rig *zero.Rig, app string) (<-chan time.Time, error) {
	events, err := rig.Client.CoreV1().Pods("default").Watch(ctx, metav1.ListOptions{
		LabelSelector:   "app=" + app,
		ResourceVersion: "0",
	})
	if err != nil {
		return nil, err
	}
	moments := make(chan time.Time, 100)
	seen := map[string]bool{}
	go func() {
		isReady := func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}
		for event := range events.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && !seen[pod.Name] &&
				slices.ContainsFunc(pod.Status.Conditions, isReady) {
				seen[pod.Name] = true
				moments <- time.Now()
			}
		}
	}()
	return moments, nil
}

func measureWaking(ctx context.Context, rig *zero.Rig) error {
	const wakings = 15
	w, err := newSleepingWorkload(ctx, rig, "waking")
	if err != nil {
		return err
	}
	writes, err := w.Writes(ctx)
	ready, watchErr := readiness(ctx, rig, w.Name)
	if err := errors.Join(err, watchErr); err != nil {
		return err
	}
	var toWrite, toByte []time.Duration
	for i := range wakings {
		if err := errors.Join(w.WaitUntilAsleep(ctx), sleep(ctx, time.Duration(i)*17*time.Millisecond)); err != nil {
			return err
		}
		started := time.Now()
		if _, err := w.Ask(ctx, i); err != nil {
			return err
		}
		toByte = append(toByte, time.Since(<-ready))
		for write := range writes {
			if write.Replicas > 0 {
				toWrite = append(toWrite, write.Seen.Sub(started))
				break
			}
		}
	}
	fmt.Printf("| First connection to scale write, over %d wakings | %s |\n"+
		"| Pod Ready to the answer's first byte | %s |\n", wakings, spread(toWrite), spread(toByte))
	return w.Delete(ctx)
}

// measureProxyOverhead compares a connection that was held with one made to the pod.
func measureProxyOverhead(ctx context.Context, rig *zero.Rig) error {
	w, err := newSleepingWorkload(ctx, rig, "detour")
	if err != nil {
		return err
	}
	slices, err := w.Slices(ctx)
	if err != nil {
		return err
	}
	held, pod, err := zero.Dial(ctx, w.Echo(0))
	if err != nil {
		return err
	}
	defer held.Close()
	direct, _, err := zero.Dial(ctx, net.JoinHostPort(pod, "7000"))
	if err != nil {
		return err
	}
	defer direct.Close()

	// The activator's port is still open, since the pod has only just started.
	activator := net.JoinHostPort(slices[0].Endpoints[0].Addresses[0], strconv.Itoa(int(*slices[0].Ports[0].Port)))
	request := func(address string) func() error {
		return func() error {
			_, err := zero.Get(ctx, address, "/")
			return err
		}
	}
	roundTrip := func(conn net.Conn) func() error { return func() error { return echo(conn, 1) } }
	bulk := func(conn net.Conn) func() error { return func() error { return echo(conn, 100e6) } }
	for _, m := range []struct {
		name            string
		runs            int
		through, direct func() error
	}{
		{"An HTTP request on a new connection", 500, request(activator), request(net.JoinHostPort(pod, "8080"))},
		{"A round trip on an open connection", 5000, roundTrip(held), roundTrip(direct)},
		{"Echoing 100 MB", 9, bulk(held), bulk(direct)},
	} {
		through, err := medianTime(m.runs, m.through)
		straight, directErr := medianTime(m.runs, m.direct)
		if err := errors.Join(err, directErr); err != nil {
			return err
		}
		fmt.Printf("| %s | %.3g ms through the activator, %.3g ms direct |\n",
			m.name, 1000*through.Seconds(), 1000*straight.Seconds())
	}
	return w.Delete(ctx)
}

var zeros = make([]byte, 64<<10)

func echo(conn net.Conn, size int) error {
	var sending errgroup.Group
	sending.Go(func() (err error) {
		for left := size; left > 0 && err == nil; left -= len(zeros) {
			_, err = conn.Write(zeros[:min(left, len(zeros))])
		}
		return err
	})
	_, err := io.CopyN(io.Discard, conn, int64(size))
	return errors.Join(err, sending.Wait())
}
