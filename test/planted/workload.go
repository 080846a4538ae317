// Package planted makes the past of workloads whose faults are known, for the tests and the benchmark of `bellows
// audit`. It shares no code with Bellows: its autoscaler follows Kubernetes's documentation, sees noise every 15 s that
// Prometheus's rates smooth away, and leaves the series that cAdvisor and kube-state-metrics would.
package planted

import (
	"context"
	"math"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/bellows-autoscaler/bellows/test/harness"
)

// Workload is a Deployment with its autoscaler and its load.
type Workload struct {
	Deployment *appsv1.Deployment
	// Stateful makes it a StatefulSet with the Deployment's name, count and template.
	Stateful bool
	// HPA is nil for a fixed count.
	HPA *autoscalingv2.HorizontalPodAutoscaler
	// EarlierHPA, if set, applies until Changed.
	EarlierHPA *autoscalingv2.HorizontalPodAutoscaler
	Changed    time.Time
	// Sidecar, if set, is injected into each pod, and uses a tenth as much CPU as the application.
	Sidecar *corev1.Container

	// Load is the CPU that the application wants in total, in cores, before noise.
	Load Load
	// Noise is the standard deviation of the load, as a share of it.
	Noise   float64
	Startup time.Duration
	// Created, if set, is when the workload began.
	Created time.Time
	// MetricsFail, if set, says when the autoscaler gets no metrics.
	MetricsFail func(time.Time) bool
	// External is the value of an External metric, if the HPA has one.
	External Load
}

// Load is a quantity over time.
type Load func(time.Time) float64

// Daily is lowest at midnight UTC and highest at noon. Weekends have a fifth less of the difference.
func Daily(low, high float64) Load {
	return func(t time.Time) float64 {
		swing := (high - low) * (1 - math.Cos(2*math.Pi*float64(t.Unix()%86400)/86400)) / 2
		if day := t.UTC().Weekday(); day == time.Saturday || day == time.Sunday {
			swing *= 0.8
		}
		return low + swing
	}
}

// Square is high for some time in each period.
func Square(low, high float64, highFor, period time.Duration) Load {
	return func(t time.Time) float64 {
		if time.Duration(t.UnixNano())%period < highFor {
			return high
		}
		return low
	}
}

// New returns a workload whose pods request a core and a GiB, and may use two cores.
func New(namespace, name string, load Load) *Workload {
	d := harness.Deployment(name, 2)
	d.Namespace = namespace
	d.Spec.Template.Spec.Containers[0].Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{"cpu": resource.MustParse("1"), "memory": resource.MustParse("1Gi")},
		Limits:   corev1.ResourceList{"cpu": resource.MustParse("2")},
	}
	return &Workload{Deployment: d, Load: load, Noise: 0.03, Startup: 30 * time.Second}
}

// Scaled gives the workload an HPA with a CPU target.
func (w *Workload) Scaled(lowest, highest, target int32) *Workload {
	w.HPA = harness.HPA(w.Deployment.Name, harness.CPU(target))
	w.HPA.Namespace = w.Deployment.Namespace
	w.HPA.Spec.MinReplicas = &lowest
	w.HPA.Spec.MaxReplicas = highest
	return w
}

// Fixed sets the count of a workload that has no HPA.
func (w *Workload) Fixed(replicas int32) *Workload {
	w.Deployment.Spec.Replicas = &replicas
	return w
}

// WithMemoryTarget adds a memory metric to the HPA.
func (w *Workload) WithMemoryTarget(percent int32) *Workload {
	metric := harness.CPU(percent)
	metric.Resource.Name = corev1.ResourceMemory
	w.HPA.Spec.Metrics = append(w.HPA.Spec.Metrics, metric)
	return w
}

// With changes anything else.
func (w *Workload) With(change func(*Workload)) *Workload {
	change(w)
	return w
}

// App returns the resources of the application's container.
func (w *Workload) App() *corev1.ResourceRequirements {
	return &w.Deployment.Spec.Template.Spec.Containers[0].Resources
}

func (w *Workload) containers() []corev1.Container {
	containers := []corev1.Container{w.Deployment.Spec.Template.Spec.Containers[0]}
	if w.Sidecar != nil {
		containers = append(containers, *w.Sidecar)
	}
	return containers
}

// wholePod returns a pod's CPU as a multiple of the application's.
func (w *Workload) wholePod() float64 {
	if w.Sidecar != nil {
		return 1 + sidecarShare
	}
	return 1
}

// Create puts the workload's objects into a namespace that exists. Only a workload with a sidecar gets a pod.
func (w *Workload) Create(ctx context.Context, client kubernetes.Interface) error {
	namespace := w.Deployment.Namespace
	if err := w.createWorkload(ctx, client); err != nil {
		return err
	}
	if w.Sidecar != nil {
		pod := harness.SettledPod(w.Deployment.Name, podName(w.Deployment.Name, 0))
		pod.Spec.Containers = w.containers()
		if err := harness.CreatePod(ctx, client, namespace, pod); err != nil {
			return err
		}
	}
	if w.HPA == nil {
		return nil
	}
	_, err := client.AutoscalingV2().HorizontalPodAutoscalers(namespace).Create(ctx, w.HPA, metav1.CreateOptions{})
	return err
}

func (w *Workload) createWorkload(ctx context.Context, client kubernetes.Interface) error {
	d := w.Deployment
	if !w.Stateful {
		return harness.CreateDeployment(ctx, client, d.Namespace, d, 0)
	}
	_, err := client.AppsV1().StatefulSets(d.Namespace).Create(ctx, &appsv1.StatefulSet{
		ObjectMeta: d.ObjectMeta,
		Spec: appsv1.StatefulSetSpec{
			Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template,
		},
	}, metav1.CreateOptions{})
	return err
}
