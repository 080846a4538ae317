package differential

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/quantity"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

func TestRecordedDecisions(t *testing.T) {
	file, err := os.Open("testdata/stock-decisions.jsonl.gz")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	lines, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	decoder := json.NewDecoder(lines)
	decoder.DisallowUnknownFields()
	cases, overflows := 0, 0
	for ; decoder.More(); cases++ {
		var c testCase
		if err := decoder.Decode(&c); err != nil {
			t.Fatal(err)
		}
		got := c.decideOffline()
		overflows += forgiveOverflow(&c.Stock, &got)
		if diff := cmp.Diff(c.Stock, got); diff != "" {
			t.Errorf("%s (-stock +bellows):\n%s", c.Name, diff)
		}
	}
	if cases != 600 {
		t.Errorf("read %d cases, want 600", cases)
	}
	t.Logf("%d cases; %d overflowed figures left out", cases, overflows)
}

func (c *testCase) decideOffline() outcome {
	now := time.Now()
	defaults := policy.StockDefaults()
	defaults.DownWindow = 0
	object := autoscaler.FromHPA(&autoscalingv2.HorizontalPodAutoscaler{Spec: c.Spec}, v1alpha1.StrategyStock)
	plan := policy.Planner{Defaults: defaults}.Plan(&object.Autoscaler)

	obs := &decide.Observation{Replicas: c.SpecReplicas, StatusReplicas: c.StatusReplicas}
	for i := range c.Pods {
		pod := c.pod(i, now)
		if c.Pods[i].Deleting {
			pod.DeletionTimestamp = &metav1.Time{Time: now}
		}
		obs.Pods = append(obs.Pods, &workload.TrimPod(pod).Pod)
	}
	for _, m := range plan.Metrics {
		obs.Readings = append(obs.Readings, c.reading(m, now))
	}

	result := &status.Result{Time: now, Metrics: policy.Metrics(&object.Spec)}
	result.Decision, _ = decide.Decide(&plan.Policy, decide.State{}, obs, now)
	got := outcomeOf(&status.NewDraft(&status.Status{}, result, nil).Finish().HorizontalPodAutoscalerStatus)
	if result.Scaled() {
		got.ScaledTo = &result.Decision.Desired
	}
	return got
}

func (c *testCase) reading(m decide.Metric, now time.Time) (r decide.Reading) {
	switch {
	case m.Source == decide.Object && c.RPSMilli != nil:
		r.Total = *c.RPSMilli
	case m.Source == decide.External && len(c.QueueMilli) > 0:
		for _, value := range c.QueueMilli {
			r.Total += value
		}
	case !m.Source.PerPod():
		r.Error = "no such metric"
	}
	for _, p := range c.Pods {
		s := decide.Sample{Time: now, Window: time.Duration(p.SampleWindowS) * time.Second}
		for name, usage := range p.usage() {
			if m.Container == "" || m.Container == name {
				s.Present = !p.NoSample
				s.Value += quantity.Milli(usage[corev1.ResourceName(m.Name)])
			}
		}
		if m.Source == decide.Pods {
			s.Value = p.PoolMilli
		}
		r.Samples = append(r.Samples, s)
	}
	return r
}
