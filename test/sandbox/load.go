package sandbox

import (
	"cmp"
	"context"
	"math"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
)

const (
	maxLoadRate        = 2000 // requests a second
	maxLoadInFlight    = 256
	loadRequestTimeout = 5 * time.Second
	loadTick           = 10 * time.Millisecond
	// After a stall, at most this much of the missed load is made up for.
	maxLoadCatchUp = time.Second
)

// LoadOptions says where load goes, and for how long.
type LoadOptions struct {
	Namespace string
	// Selector picks pods by label, as in "app=web".
	Selector string
	// Limit is when the load stops by itself. It defaults to ten minutes.
	Limit time.Duration
}

// Load sends GET / to port 8080 of the ready pods in turn. It is an open loop: slow
// answers do not lower the rate. It connects to loopback addresses only.
type Load struct {
	pods    cache.Store
	client  *http.Client
	cancel  context.CancelFunc
	workers sync.WaitGroup
	slots   chan struct{}

	rate         atomic.Uint64 // the bits of a float64
	sent, failed atomic.Int64
}

// StartLoad starts at a rate of zero. The load ends with ctx, at its limit, or
// when it or the cluster is stopped.
func (c *Cluster) StartLoad(ctx context.Context, options LoadOptions) *Load {
	l := &Load{
		client: loopbackClient(maxLoadInFlight),
		slots:  make(chan struct{}, maxLoadInFlight),
	}
	ctx, l.cancel = context.WithTimeout(ctx, cmp.Or(options.Limit, 10*time.Minute))
	informer := coreinformers.NewFilteredPodInformer(c.Client, options.Namespace, 0, nil,
		func(list *metav1.ListOptions) { list.LabelSelector = options.Selector })
	l.pods = informer.GetStore()
	l.workers.Go(func() { informer.RunWithContext(ctx) })
	l.workers.Go(func() {
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			l.generate(ctx)
		}
	})
	c.onStop(l.Stop)
	return l
}

// SetRate sets the requests a second over all pods, up to 2,000.
func (l *Load) SetRate(perSecond float64) {
	if math.IsNaN(perSecond) {
		perSecond = 0
	}
	l.rate.Store(math.Float64bits(min(max(perSecond, 0), maxLoadRate)))
}

// Stats counts the requests that were due so far, and those of them that
// failed. A request also fails if no pod is ready or 256 others are in flight.
func (l *Load) Stats() (sent, failed int64) {
	failed = l.failed.Load() // Read first, so that it never exceeds sent.
	return l.sent.Load(), failed
}

// Stop ends the load and abandons the requests in flight. It is idempotent.
func (l *Load) Stop() {
	l.cancel()
	l.workers.Wait()
	l.client.CloseIdleConnections()
}

func (l *Load) generate(ctx context.Context) {
	ticker := time.NewTicker(loadTick)
	defer ticker.Stop()
	var due float64
	for last := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			due += math.Float64frombits(l.rate.Load()) * min(now.Sub(last), maxLoadCatchUp).Seconds()
			last = now
		}
		if due >= 1 {
			for urls := l.readyURLs(); due >= 1; due-- {
				l.send(ctx, urls)
			}
		}
	}
}

// readyURLs is sorted, so that taking turns spreads the load evenly.
func (l *Load) readyURLs() []string {
	isReady := func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }
	var urls []string
	for _, object := range l.pods.List() {
		pod := object.(*corev1.Pod)
		if pod.DeletionTimestamp == nil && pod.Status.PodIP != "" &&
			slices.ContainsFunc(pod.Status.Conditions, isReady) {
			urls = append(urls, urlOf(pod))
		}
	}
	slices.Sort(urls)
	return urls
}

func urlOf(pod *corev1.Pod) string {
	return "http://" + net.JoinHostPort(pod.Status.PodIP, "8080") + "/"
}

func (l *Load) send(ctx context.Context, urls []string) {
	turn := l.sent.Add(1)
	if len(urls) == 0 {
		l.failed.Add(1)
		return
	}
	select {
	case l.slots <- struct{}{}:
	default:
		l.failed.Add(1)
		return
	}
	l.workers.Go(func() {
		defer func() { <-l.slots }()
		if err := get(ctx, l.client, urls[turn%int64(len(urls))], loadRequestTimeout); err != nil && ctx.Err() == nil {
			l.failed.Add(1)
		}
	})
}

// KeepBusy keeps some requests to one pod in flight, starting a new one as each
// ends, until ctx ends or for ten minutes. It returns a count of those that failed.
func KeepBusy(ctx context.Context, pod *corev1.Pod, requests int) (failed *atomic.Int64) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	client := loopbackClient(requests)
	url := urlOf(pod)
	failed = new(atomic.Int64)
	context.AfterFunc(ctx, func() {
		cancel()
		client.CloseIdleConnections()
	})
	for range min(requests, maxLoadInFlight) {
		go func() {
			for ctx.Err() == nil {
				if get(ctx, client, url, time.Minute) != nil && ctx.Err() == nil {
					failed.Add(1)
					time.Sleep(100 * time.Millisecond)
				}
			}
		}()
	}
	return failed
}
