package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
	"github.com/bellows-autoscaler/bellows/test/servers"
)

// testCluster is a cluster with the chart installed. It records the count of every Deployment.
type testCluster struct {
	*sandbox.Cluster
	account *rest.Config

	mu sync.Mutex
	// writes holds each change to a Deployment's count, by namespace/name.
	writes map[string][]write
}

type write struct {
	replicas int32
	seen     time.Time
}

func newTestCluster(ctx context.Context) (*testCluster, error) {
	c, err := sandbox.Start(ctx, sandbox.Options{})
	if err != nil {
		return nil, err
	}
	s := &testCluster{Cluster: c, writes: map[string][]write{}}
	s.account, err = harness.Install(ctx, c)
	if err == nil {
		err = s.recordWrites(ctx)
	}
	if err != nil {
		c.Stop()
		return nil, err
	}
	return s, nil
}

func (s *testCluster) recordWrites(ctx context.Context) error {
	// Without a version, the watch would wait for an etcd that does not report its progress.
	changes, err := s.Client.AppsV1().Deployments("").Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return err
	}
	go func() {
		for event := range changes.ResultChan() {
			if d, ok := event.Object.(*appsv1.Deployment); ok {
				s.mu.Lock()
				key := d.Namespace + "/" + d.Name
				if known := s.writes[key]; len(known) == 0 || known[len(known)-1].replicas != *d.Spec.Replicas {
					s.writes[key] = append(known, write{*d.Spec.Replicas, time.Now()})
				}
				s.mu.Unlock()
			}
		}
	}()
	return nil
}

// changes returns each change of a Deployment's replica count since it was created.
func (s *testCluster) changes(name string) []write { return s.changesIn("default", name) }

func (s *testCluster) changesIn(namespace, name string) []write {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := s.writes[namespace+"/"+name]
	return all[min(len(all), 1):]
}

func createNamespace(ctx context.Context, c *sandbox.Cluster, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := c.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	return err
}

// createPod makes a pod whose page of metrics is served from this process.
func (s *testCluster) createPod(ctx context.Context, namespace, app string, index int, page http.HandlerFunc) error {
	pod := harness.SettledPod(app, fmt.Sprint(app, "-", index))
	if err := harness.ServeFromPod(ctx, pod, page); err != nil {
		return err
	}
	return harness.CreatePod(ctx, s.Client, namespace, pod)
}

// createAutoscaler creates an Autoscaler for the Deployment of the same name. spec has further fields, as YAML on the
// inside of a pair of braces.
func (s *testCluster) createAutoscaler(ctx context.Context, namespace, name, spec string) error {
	return s.Client.Discovery().RESTClient().Post().
		AbsPath("/apis/autoscaling.bellows.dev/v1alpha1/namespaces", namespace, "autoscalers").
		Param("fieldValidation", metav1.FieldValidationStrict).SetHeader("Content-Type", "application/yaml").
		Body(fmt.Appendf(nil, `---
{apiVersion: autoscaling.bellows.dev/v1alpha1, kind: Autoscaler, metadata: {name: %[1]s}, spec: {
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, %s}}`, name, spec)).Do(ctx).Error()
}

// createScraper creates an Autoscaler that scrapes the metric "pool", with a target of 100 per pod.
func (s *testCluster) createScraper(ctx context.Context, namespace, name string, period, window time.Duration) error {
	return s.createAutoscaler(ctx, namespace, name, fmt.Sprintf(`maxReplicas: 10000, syncPeriod: %s,
  metrics: [{type: Pods, pods: {metric: {name: pool}, target: {type: AverageValue, averageValue: 100}},
    from: {scrape: {port: metrics, window: %s}}}]`, period, window))
}

// writeConnections returns the flag for a file of connections, in which passwordFile may name the file "password".
func (s *testCluster) writeConnections(connections string) (flag string, err error) {
	path := filepath.Join(s.Dir, "connections.yaml")
	return "--connections=" + path, errors.Join(
		os.WriteFile(filepath.Join(s.Dir, "password"), []byte(servers.RabbitMQPassword), 0o600),
		os.WriteFile(path, []byte(connections), 0o600))
}
