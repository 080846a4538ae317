package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

const (
	targetPercent  = 50
	varyUsageEvery = 5 * time.Second
)

// fleet is a cluster of CPU autoscalers whose usage wanders inside the tolerance.
type fleet struct {
	cluster      *sandbox.Cluster
	metrics      *sandbox.Metrics
	account      *rest.Config
	perNamespace int
	// resource is that of HPAs, or of the Autoscalers that have replaced them.
	resource schema.GroupVersionResource
	stop     func()

	mu        sync.Mutex
	random    *rand.Rand
	workloads []*workload
}

type workload struct {
	namespace, name string
	pods            int
	// doubled and halved are set while its reading is twice the target, or half.
	doubled, halved bool
	// measured is set once it has been scaled, so that no second reaction is timed on it.
	measured bool
}

func (w *workload) pod(i int) string { return fmt.Sprintf("%s-%d", w.name, i) }

func (w *workload) hpa() *autoscalingv2.HorizontalPodAutoscaler {
	hpa := harness.HPA(w.name, harness.CPU(targetPercent))
	hpa.Spec.MaxReplicas = 4 * int32(w.pods)
	return hpa
}

func newFleet(ctx context.Context, perNamespace int) (*fleet, error) {
	cluster, err := sandbox.Start(ctx, sandbox.Options{})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	f := &fleet{cluster: cluster, perNamespace: perNamespace, random: rand.New(rand.NewPCG(1, 1))}
	f.resource = autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")
	f.stop = func() {
		cancel()
		cluster.Stop()
	}
	f.metrics, err = cluster.ServeMetrics(ctx, sandbox.ResourceAPI)
	if err == nil {
		f.account, err = harness.Install(ctx, cluster)
	}
	if err != nil {
		f.stop()
		return nil, err
	}
	go func() {
		for sleep(ctx, varyUsageEvery) == nil {
			f.varyUsage()
		}
	}()
	return f, nil
}

func (f *fleet) varyUsage() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, w := range f.workloads {
		f.setUsage(w)
	}
}

func (f *fleet) setUsage(w *workload) {
	for i := range w.pods {
		milli := targetPercent - 4 + f.random.Int64N(9)
		if w.doubled {
			milli = 2 * targetPercent
		} else if w.halved {
			milli = targetPercent / 2
		}
		f.metrics.SetPodUsage(w.namespace, w.pod(i), defaultPeriod, harness.Usage(milli))
	}
}

func (f *fleet) setDoubled(w *workload, doubled bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w.doubled = doubled
	f.setUsage(w)
}

func (f *fleet) grow(ctx context.Context, objects, pods int) error {
	client := f.cluster.Client
	var added []*workload
	for i := len(f.workloads); i < objects; i++ {
		w := &workload{namespace: fmt.Sprint("team-", i/f.perNamespace), name: fmt.Sprint("app", i), pods: pods}
		added = append(added, w)
		if i%f.perNamespace == 0 {
			if err := createNamespace(ctx, f.cluster, w.namespace); err != nil {
				return err
			}
		}
	}
	if err := harness.Each(len(added)*pods, func(i int) error {
		w := added[i/pods]
		return harness.CreatePod(ctx, client, w.namespace, harness.SettledPod(w.name, w.pod(i%pods)))
	}); err != nil {
		return err
	}
	err := harness.Each(len(added), func(i int) error {
		w := added[i]
		replicas := int32(pods)
		if err := harness.CreateDeployment(ctx, client, w.namespace, harness.Deployment(w.name, replicas),
			replicas); err != nil {
			return err
		}
		hpas := client.AutoscalingV2().HorizontalPodAutoscalers(w.namespace)
		_, err := hpas.Create(ctx, w.hpa(), metav1.CreateOptions{})
		return err
	})
	f.mu.Lock()
	f.workloads = append(f.workloads, added...)
	f.mu.Unlock()
	f.varyUsage()
	return err
}
