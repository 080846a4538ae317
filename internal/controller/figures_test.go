package controller

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
)

// countSeries returns the number of series whose key has a part.
func (f *fixture) countSeries(r *replica, part string) (count int) {
	for key := range f.series(r) {
		if strings.HasPrefix(key, "bellows_") && strings.Contains(key, part) {
			count++
		}
	}
	return count
}

func TestARescalesFiguresOutlastItsEvaluation(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.addWorkload("web", 2)
		f.server.Put(newAutoscaler("web"))
		f.addWorkload("plain", 2)
		f.server.Put(newHPA("plain"))
		f.options.HPA = HPAManage
		leader := f.startLeader()

		f.need("web", 4)
		f.advance(4 * period)
		f.expectSeries(leader, map[string]float64{
			"bellows_min_replicas{Autoscaler,web,shop}":                        1,
			"bellows_max_replicas{Autoscaler,web,shop}":                        20,
			"bellows_metric_target{Autoscaler,web,web,shop,AverageValue}":      perReplica,
			"bellows_metric_value{Autoscaler,web,web,shop}":                    perReplica,
			"bellows_metric_replicas{LargestProposal,Autoscaler,web,web,shop}": 4,
			"bellows_rescale_from_replicas{Autoscaler,web,shop}":               2,
			"bellows_rescale_to_replicas{Autoscaler,web,shop}":                 4,
			"bellows_rescale_metric_value{Autoscaler,web,shop}":                2 * perReplica,
			"bellows_rescale_metric_replicas{Autoscaler,web,shop}":             4,
		})

		f.advance(rescaleExportedFor)
		if ofAutoscaler, ofHPA := f.countSeries(leader, ",web,"), f.countSeries(leader, ",plain,"); ofAutoscaler != 7 ||
			ofHPA != 2 {
			f.Errorf("at rest an Autoscaler has %d series and an HPA %d, but the docs say 7 and 2", ofAutoscaler, ofHPA)
		}
	})
}

func TestNoSpecCanFloodOrBreakThePageOfMetrics(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.addWorkload("web", 2)
		a := newAutoscaler("web")
		// Metrics without a type have no name either.
		a.Spec.Metrics = slices.Concat(make([]v1alpha1.MetricSpec, 2), slices.Repeat(a.Spec.Metrics, 30))
		f.server.Put(a)
		leader := f.startLeader()
		f.advance(period)
		if got := f.countSeries(leader, "bellows_metric_target"); got < 2 || got > maxMetricsExported {
			f.Errorf("%d targets are exported", got)
		}
	})
}

func TestOnlyAnUnexpectedFailureOfAMetricIsExported(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.addWorkload("web", 1)
		a := newAutoscaler("web")
		a.Spec.MinReplicas = new(int32(0))
		a.Spec.Strategy = v1alpha1.StrategyStock
		f.server.Put(a)
		f.need("web", 0)
		leader := f.startLeader()
		f.advance(10 * time.Minute)
		f.expectReplicas("web", 0)
		f.editAutoscaler("web", func(a *v1alpha1.Autoscaler) {
			a.Spec.Metrics = append(a.Spec.Metrics, v1alpha1.MetricSpec{MetricSpec: autoscalingv2.MetricSpec{
				Type: autoscalingv2.PodsMetricSourceType,
				Pods: &autoscalingv2.PodsMetricSource{
					Metric: autoscalingv2.MetricIdentifier{Name: "of-pods"}, Target: a.Spec.Metrics[0].External.Target,
				},
			}})
		})
		f.advance(period)
		if f.countSeries(leader, "bellows_metric_target") != 2 || f.countSeries(leader, "bellows_metric_failed") > 0 {
			f.Errorf("without pods, the series are %v", f.series(leader))
		}

		f.setLoad("web", load{code: http.StatusInternalServerError})
		f.advance(period)
		f.expectSeries(leader, map[string]float64{"bellows_metric_failed{Autoscaler,web,web,shop,MetricsAPI,}": 1})
	})
}
