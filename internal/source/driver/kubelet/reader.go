package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/guard"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/outbound"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/exposition"
)

const (
	defaultPort = 10250
	// ownerNamespace is charged for reading the kubelets' pages. No real namespace can have this name.
	ownerNamespace = "(kubelets)"
)

// reader implements source.Reader. It polls only the kubelets that run a pod whose usage was asked for.
type reader struct {
	// Informer holds the host and port of each node's kubelet. It makes the reader a source.Syncer.
	*kube.Informer[string]

	driver    *Driver
	runtime   *source.Runtime
	dialer    *outbound.Dialer
	transport http.RoundTripper

	mu     sync.Mutex
	polled map[string]*node
}

// newReader returns a reader that presents the cluster's credentials to the kubelets.
func newReader(driver *Driver, runtime *source.Runtime) (source.Reader, error) {
	r := &reader{driver: driver, runtime: runtime, dialer: runtime.NewDialer(outbound.Dial), polled: map[string]*node{}}
	config := rest.CopyConfig(runtime.Cluster.Config)
	config.ServerName = ""
	config.Insecure = driver.insecure
	config.Dial = r.dialer.Dial
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	if driver.insecure || driver.caFile != "" {
		config.CAFile = driver.caFile
		config.CAData = nil
	}
	transport, err := rest.TransportFor(config)
	if err != nil {
		r.dialer.Close()
		return nil, err
	}
	r.transport = transport
	r.Informer = kube.NewInformer("nodes", runtime.Cluster.Client.CoreV1().Nodes(), &corev1.Node{}, r.addressOf)
	runtime.Go(r.Run)
	return r, nil
}

// addressOf returns the host and port of a node's kubelet, or "" if the node has no address of a preferred type.
func (r *reader) addressOf(n *corev1.Node) *string {
	port := strconv.Itoa(int(cmp.Or(n.Status.DaemonEndpoints.KubeletEndpoint.Port, defaultPort)))
	for _, preferred := range r.driver.addressTypes {
		for _, address := range n.Status.Addresses {
			if string(address.Type) == preferred {
				return new(net.JoinHostPort(address.Address, port))
			}
		}
	}
	return new("")
}

// Read implements source.Reader. It answers from each kubelet's latest page, and waits only for a kubelet that has
// not been polled before.
func (r *reader) Read(ctx context.Context, q *source.Query, target *source.ScaleTarget) (decide.Reading, error) {
	if q.Name != decide.CPU && q.Name != decide.Memory {
		return decide.Reading{}, errors.New("kubelets report only cpu and memory")
	}
	nodes := make([]*node, len(target.Pods))
	for i, endpoint := range target.Endpoints {
		if endpoint != nil && endpoint.Node != "" && target.Pods[i].Phase == decide.Running {
			nodes[i] = r.keepPolling(endpoint.Node, target.Period)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, min(target.Period/2, time.Second))
	defer cancel()
	samples := source.NewSamples(target)
	for i, n := range nodes {
		if n == nil {
			continue
		}
		select {
		case <-n.firstPollDone:
		case <-ctx.Done():
		}
		sample, err := n.sample(q, target.Namespace, target.Pods[i])
		switch {
		case err == nil:
			samples.Set(i, sample)
		case errors.Is(err, errTooFewSamples):
			samples.Pending(i, err)
		default:
			samples.Fail(i, fmt.Errorf("the kubelet of %s: %w", n.name, err))
		}
	}
	return samples.Reading()
}

// Close implements source.Reader. Each poller has already released its node's memory.
func (r *reader) Close() { r.dialer.Close() }

// keepPolling has a node's kubelet polled for the next three sync periods and a minute.
func (r *reader) keepPolling(name string, syncPeriod time.Duration) *node {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.polled[name]
	if n == nil {
		n = &node{name: name, firstPollDone: make(chan struct{}), err: errTooFewSamples}
		r.polled[name] = n
		r.runtime.Go(func(ctx context.Context) { r.poll(ctx, n) })
	}
	if until := time.Now().Add(3*syncPeriod + time.Minute); until.After(n.pollUntil) {
		n.pollUntil = until
	}
	return n
}

func (r *reader) poll(ctx context.Context, n *node) {
	r.refresh(ctx, n)
	close(n.firstPollDone)
	// The first wait is random, to spread out the nodes whose polling started together.
	for wait := rand.N(r.driver.period); ; wait = r.driver.period {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
		if r.removeIfUnused(ctx, n) {
			n.release()
			return
		}
		r.refresh(ctx, n)
	}
}

// removeIfUnused reports whether a node's polling is over, and if so forgets the node.
func (r *reader) removeIfUnused(ctx context.Context, n *node) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() == nil && time.Now().Before(n.pollUntil) {
		return false
	}
	delete(r.polled, n.name)
	return true
}

// refresh reads a node's page. A failure or a panic fails the node's readings until the next refresh.
func (r *reader) refresh(ctx context.Context, n *node) {
	latest := newPage(r.runtime.Limits.Kept)
	err := guard.Do("kubelet", func() error {
		err := r.fetch(ctx, n.name, latest)
		if err == nil {
			n.record(latest, nil)
		}
		return err
	})
	if err != nil {
		n.record(latest, err)
	}
}

func (r *reader) fetch(ctx context.Context, nodeName string, into *page) error {
	address := r.Get("", nodeName)
	if address == nil || *address == "" {
		return errors.New("the node is gone, or has no address of the types in --kubelet-preferred-address-types")
	}
	location := url.URL{Scheme: "https", Host: *address, Path: "/metrics/resource"}
	request := source.Request{Source: "kubelet", Owner: limiter.Owner{Namespace: ownerNamespace, Object: nodeName}}
	err := r.runtime.Do(ctx, request, func(ctx context.Context, task *limiter.Task) error {
		_, err := exposition.Fetch(ctx, exposition.Request{
			Transport: r.transport,
			URL:       location.String(),
			Task:      task,
			Wanted:    seriesNames,
			Visit: func(s *exposition.Series) error {
				// With shards, most of a node's pods are other replicas' concern.
				if count := r.runtime.CountPods; count != nil && count(s.Label("namespace")) == 0 {
					return nil
				}
				return into.add(s)
			},
		})
		return err
	})
	return withAdvice(err)
}

// withAdvice adds how to fix an error, in terms of both the chart's values and the flags.
func withAdvice(err error) error {
	const orInsecure = "kubelets.insecureTLS (--kubelet-insecure-tls) if kubelets sign their own"
	switch {
	case errors.Is(err, exposition.StatusError(http.StatusUnauthorized)),
		errors.Is(err, exposition.StatusError(http.StatusForbidden)):
		return fmt.Errorf("%w: it needs webhook authentication, and Bellows the right to get nodes/metrics", err)
	case errors.Is(err, outbound.ErrUntrusted):
		return fmt.Errorf("%w: set the chart's kubelets.ca (--kubelet-certificate-authority), or %s", err, orInsecure)
	case errors.Is(err, outbound.ErrWrongName):
		return fmt.Errorf("%w: start --kubelet-preferred-address-types (in the chart's extraArgs) with a type of "+
			"address that the certificate covers, or set %s", err, orInsecure)
	}
	return err
}
