package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/audit/rules"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/manifest"
	"github.com/bellows-autoscaler/bellows/internal/source/driver"
)

func TestLintCallsInvalidWhatTheAPIServerRejects(t *testing.T) {
	e := parallelEnv(t)
	for kind, variants := range map[string][]string{
		autoscaler.KindHPA: specVariants(), v1alpha1.Kind: slices.AppendSeq(specVariants(),
			maps.Keys(ownFieldVariants)),
	} {
		for _, fields := range variants {
			content, _ := json.Marshal(e.manifestOf(kind, fields))
			report := rules.Lint([]*manifest.File{manifest.Read("f", strings.NewReader(string(content)))},
				policy.Planner{Defaults: policy.StockDefaults(), Drivers: driver.Table()}, rules.NewestKubeMinor, nil)
			invalid := slices.ContainsFunc(report.Findings, func(f rules.Finding) bool {
				return f.Rule == "invalid-value" || f.Rule == "unknown-field"
			})
			_, err := e.admit(kind, fields)
			if invalid != (err != nil) {
				t.Errorf("%s %s\nlint: %+v\nserver: %v", kind, fields, report.Findings, err)
			}
		}
	}
}

// The server still converts v1 itself, and its annotation holds v2beta1's
// metrics, so it is the judge of both.
func TestConvertAgreesWithTheAPIServer(t *testing.T) {
	e := parallelEnv(t)
	const (
		metrics = `[{"type":"Pods","pods":{"metricName":"qps","targetAverageValue":"1k",
  "selector":{"matchLabels":{"a":"on"}}}},
 {"type":"Resource","resource":{"name":"memory","targetAverageValue":"1Gi"}},
 {"type":"ContainerResource","containerResource":{"name":"cpu","container":"app","targetAverageUtilization":40}},
 {"type":"Object","object":{"target":{"kind":"Service","name":"s"},"metricName":"a","targetValue":"5"}},
 {"type":"Object","object":{"target":{"kind":"Service","name":"s"},"metricName":"b",
  "targetValue":"5","averageValue":"2"}},
 {"type":"External","external":{"metricName":"c","metricSelector":{"matchLabels":{"q":"1"}},"targetValue":"3"}},
 {"type":"External","external":{"metricName":"d","targetAverageValue":"500m"}}]`
		behavior = `{"ScaleUp":{"StabilizationWindowSeconds":5,"SelectPolicy":"Min",` +
			`"Policies":[{"Type":"Pods","Value":2,"PeriodSeconds":9}],"Tolerance":"50m"},` +
			`"ScaleDown":{"SelectPolicy":"Max","Policies":[{"Type":"Percent","Value":7,"PeriodSeconds":60}]}}`
		hpa = `{"apiVersion": %q, "kind": "HorizontalPodAutoscaler",
 "metadata": {"name": %q, "annotations": {"autoscaling.alpha.kubernetes.io/behavior": %q%s}},
 "spec": {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 9, %s}}`
		cpu = `"targetCPUUtilizationPercentage": 60`
	)
	packed := fmt.Sprintf(`, "autoscaling.alpha.kubernetes.io/metrics": %q`, metrics)
	e.kubectl(fmt.Sprintf(hpa, manifest.V1, "server", behavior, packed, cpu), "create -f -")
	want := e.hpa("server").Spec

	flat := `"metrics": ` + strings.TrimSuffix(metrics, "]") +
		`, {"type":"Resource","resource":{"name":"cpu","targetAverageUtilization":60}}]`
	for name, content := range map[string]string{
		"v1":      fmt.Sprintf(hpa, manifest.V1, "v1", behavior, packed, cpu),
		"v2beta1": fmt.Sprintf(hpa, manifest.V2beta1, "v2beta1", behavior, "", flat),
		"dump": strings.Replace(e.kubectl("", "get hpa.v1.autoscaling server -o yaml"), "name: server",
			"name: dump", 1),
	} {
		for _, toAutoscaler := range []bool{false, true} {
			converted, _, problems := manifest.Read("f", strings.NewReader(content)).Convert(toAutoscaler)
			if problems != nil {
				t.Fatal(problems)
			}
			e.kubectl(converted, "create -f -")
		}
		if diff := cmp.Diff(want, e.hpa(name).Spec); diff != "" ||
			len(e.autoscaler(name).Spec.Metrics) != len(want.Metrics) {
			t.Errorf("%s (-server +convert):\n%s", name, diff)
		}
	}
}

func TestConvertUndoesARealParking(t *testing.T) {
	e := parallelEnv(t)
	plain := queueHPA("plain")
	tuned := queueHPA("tuned")
	tuned.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{
		ScaleUp:   &autoscalingv2.HPAScalingRules{SelectPolicy: new(autoscalingv2.MinChangePolicySelect)},
		ScaleDown: &autoscalingv2.HPAScalingRules{SelectPolicy: new(autoscalingv2.DisabledPolicySelect)},
	}
	e.start("--hpa=off")
	for _, hpa := range []*autoscalingv2.HorizontalPodAutoscaler{plain, tuned} {
		e.createQueueWorkload(hpa, 2)
		want := e.hpa(hpa.Name).Spec.Behavior
		e.command(0, "adopt "+hpa.Name)
		for _, dump := range []string{
			"hpa -o yaml", "hpa -o json --show-managed-fields", "hpa.v1.autoscaling -o yaml",
		} {
			converted, _, problems := manifest.Read("f",
				strings.NewReader(e.kubectl("", "get "+dump+" "+hpa.Name))).Convert(true)
			if problems != nil {
				t.Fatal(problems)
			}
			got, _, _ := manifest.Read("f", strings.NewReader(converted)).Objects[0].Autoscaler()
			if diff := cmp.Diff(want, got.Spec.Behavior); diff != "" || len(got.Annotations) > 0 {
				t.Errorf("%s of %s has the annotations %v, and (-before parking +converted):\n%s",
					dump, hpa.Name, got.Annotations, diff)
			}
		}
	}
}
