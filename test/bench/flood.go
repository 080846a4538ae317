package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/scaletozero/routing"
	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

const (
	// activatorMemory is the chart's limit.
	activatorMemory = 1 << 30
	// floodSize is just within the activator's limit on one Service's connections.
	floodSize         = 9900
	neighbourRequests = 50
	floodName         = "flood"
)

// flood is the same request, sent many times to sleeping Services.
type flood struct {
	name    string
	request string
	// namespaces is how many it is spread over, with one Service in each.
	namespaces int
	// endless says that the request is never finished, so no answer is expected.
	endless bool
}

const floodGet = "GET / HTTP/1.1\r\nHost: shop.example\r\nUser-Agent: bench\r\nAccept: */*\r\n"

func floods() []flood {
	large := floodGet + "Cookie: " + strings.Repeat("x", 60<<10) + "\r\n"
	var short strings.Builder
	for i := range 8000 {
		fmt.Fprintf(&short, "%x:\r\n", i)
	}
	post := "POST / HTTP/1.1\r\nHost: shop.example\r\nContent-Length: 200000\r\n\r\n" + strings.Repeat("x", 200_000)
	return []flood{
		{name: "Plain GETs", request: floodGet + "\r\n", namespaces: 1},
		{name: "60 KiB of headers", request: large + "\r\n", namespaces: 1},
		{name: "The same, over 3 namespaces", request: large + "\r\n", namespaces: 3},
		{name: "60 KiB of headers that never end", request: large, namespaces: 1, endless: true},
		{name: "8,000 empty headers", request: floodGet + short.String() + "\r\n", namespaces: 1},
		{name: "POSTs of 200 kB", request: post, namespaces: 1},
	}
}

// benchFlood makes the caps here, because cgroup v2 allows that only to a process
// that is alone in its cgroup. The floods stay within a network namespace.
func benchFlood(ctx context.Context) error {
	args := []string{floodName}
	for i := range floods() {
		limit := newMemoryCap(activatorMemory)
		defer limit.remove()
		if i == 0 {
			fmt.Printf("The activator's memory cap: %s.\n\n", limit)
			args = append(args, strconv.FormatBool(limit.v2))
		}
		args = append(args, limit.dir)
	}
	return rerunInNetwork(ctx, args...)
}

// measureFloods takes whether the cgroups are v2, and then the one for each flood.
func measureFloods(ctx context.Context, args []string) error {
	if err := sandbox.EnterNetwork(ctx); err != nil {
		return err
	}
	cluster, err := sandbox.Start(ctx, sandbox.Options{})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	fmt.Println("| Flood | Served after the wake | Refused | Peak RSS | Peak in socket queues | Neighbour served |")
	fmt.Println("|---|---|---|---|---|---|")
	for i, f := range floods() {
		limit := &memoryCap{limit: activatorMemory, v2: args[0] == "true", dir: args[1+i]}
		target := &floodTarget{Cluster: cluster, prefix: fmt.Sprint("flood-", i, "-")}
		if err := target.measure(ctx, f, limit); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	return nil
}

// floodTarget is one activator with some sleeping Services. The benchmark writes their
// slices itself, so that no pod comes before the flood is at its height.
type floodTarget struct {
	*sandbox.Cluster
	prefix string
	// namespaces has the neighbour's first. Each has a Service, at the same index in ports.
	namespaces []string
	ports      []string
	address    string
	activator  *harness.Bellows
}

func (s *floodTarget) measure(ctx context.Context, f flood, limit *memoryCap) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	if err := s.start(ctx, 1+f.namespaces); err != nil {
		return err
	}
	defer s.activator.Kill()
	if err := limit.apply(s.activator.Process); err != nil {
		return err
	}
	stopSampling := s.sampleQueues(ctx)

	var flooding, neighbour floodClients
	for i := range floodSize {
		flooding.send(ctx, s.ports[1+i%f.namespaces], f.request)
	}
	// The activator looks at its sockets' buffers a few times in this while.
	if err := sleep(ctx, 2*time.Second); err != nil {
		return err
	}
	for range neighbourRequests {
		neighbour.send(ctx, s.ports[0], floodGet+"\r\n")
	}
	if err := errors.Join(sleep(ctx, time.Second), s.wake(ctx)); err != nil {
		return err
	}
	neighbour.done.Wait()
	if !f.endless {
		flooding.done.Wait()
	}

	queued := stopSampling()
	peak := s.activator.PeakMemory()
	fmt.Printf("| %s | %d | %d | %d MiB | %d MiB | %d of %d |\n",
		f.name, flooding.served.Load(), flooding.refused.Load(),
		peak>>20, queued>>20, neighbour.served.Load(), neighbourRequests)
	switch {
	case limit.killed():
		return errors.New("the activator was killed for its memory")
	case peak+queued > activatorMemory:
		return errors.New("the activator and its sockets passed the memory limit")
	case neighbour.served.Load() < neighbourRequests:
		return errors.New("the neighbour lost requests")
	}
	return ctx.Err()
}

func (s *floodTarget) start(ctx context.Context, namespaces int) error {
	addresses, err := sandbox.NewAddresses(ctx)
	if err != nil {
		return err
	}
	s.address = addresses[0]
	for i := range namespaces {
		namespace := fmt.Sprint(s.prefix, i)
		if err := createNamespace(ctx, s.Cluster, namespace); err != nil {
			return err
		}
		route := floodSlice("web-bellows-ipv4", s.address, 20000+i)
		route.Labels[discoveryv1.LabelManagedBy] = routing.ManagedBy
		route.Annotations = map[string]string{
			"autoscaling.bellows.dev/route": `{"version":1,"maxWait":"5m","http":{"":[]}}`,
		}
		if _, err := s.Client.DiscoveryV1().EndpointSlices(namespace).Create(ctx, route,
			metav1.CreateOptions{}); err != nil {
			return err
		}
		s.namespaces = append(s.namespaces, namespace)
		s.ports = append(s.ports, net.JoinHostPort(s.address, strconv.Itoa(20000+i)))
	}
	s.activator, err = harness.StartDaemon(ctx, s.Cluster, s.Config, "activator", "--addresses="+s.address,
		"--activation-namespaces="+strings.Join(s.namespaces, ","), "--leader-elect-resource-namespace=default")
	return err
}

func floodSlice(name, address string, port int) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: "web"}},
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Port: new(int32(port))}},
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{address}}},
	}
}

// wake gives each Service ten pods, which are all one server.
func (s *floodTarget) wake(ctx context.Context) error {
	addresses, err := sandbox.NewAddresses(ctx)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(addresses[0], "8080"))
	if err != nil {
		return err
	}
	server := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
	})}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	for _, namespace := range s.namespaces {
		pods := floodSlice("web-pods", addresses[0], 8080)
		pods.Endpoints = slices.Repeat(pods.Endpoints, 10)
		if _, err := s.Client.DiscoveryV1().EndpointSlices(namespace).Create(ctx, pods,
			metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// sampleQueues finds the most data that waits in the sockets which the activator has
// accepted. Cgroup v2 counts that against the limit, and v1 does not.
func (s *floodTarget) sampleQueues(ctx context.Context) (stop func() (peak int64)) {
	ctx, cancel := context.WithCancel(ctx)
	result := make(chan int64, 1)
	go func() {
		var peak int64
		for sleep(ctx, 500*time.Millisecond) == nil {
			peak = max(peak, s.queued())
		}
		result <- peak
	}()
	return func() int64 {
		cancel()
		return <-result
	}
}

func (s *floodTarget) queued() (bytes int64) {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0
	}
	sockets, _ := proc.NetTCP() //nolint:staticcheck // Reading /proc is quick enough, and needs no further library.
	own := net.ParseIP(s.address)
	for _, socket := range sockets {
		// A socket has no inode until it is accepted, and is charged to nobody until then.
		if socket.LocalAddr.Equal(own) && socket.LocalPort >= 20000 && socket.LocalPort < 30000 && socket.Inode != 0 {
			bytes += int64(socket.RxQueue + socket.TxQueue)
		}
	}
	return bytes
}

// floodClients send one request each, and wait for its answer.
type floodClients struct {
	done            sync.WaitGroup
	served, refused atomic.Int32
}

func (c *floodClients) send(ctx context.Context, address, request string) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		c.refused.Add(1)
		return
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	c.done.Go(func() {
		defer conn.Close()
		_, _ = io.WriteString(conn, request)
		status, _ := bufio.NewReaderSize(conn, 32).ReadString('\n')
		if strings.Contains(status, " 200 ") {
			c.served.Add(1)
		} else {
			c.refused.Add(1)
		}
	})
}
