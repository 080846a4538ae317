package controller

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/kube"
)

// The fixture's API server speaks JSON, so this test has a client of the kind that the controller really uses.
func TestWritingAStatusChangesNothingThatAnEvaluationReads(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	cluster, err := kube.NewCluster(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	object := autoscaler.FromHPA(newHPA("web"), v1alpha1.StrategyStock)
	next := &status.Status{}
	next.CurrentMetrics = []autoscalingv2.MetricStatus{{External: &autoscalingv2.ExternalMetricStatus{
		Current: autoscalingv2.MetricValueStatus{Value: resource.NewMilliQuantity(1500, resource.DecimalSI)},
	}}}
	specBefore, statusBefore := object.Spec.DeepCopy(), next.DeepCopy()

	_, err = (&autoscalerStore{cluster: cluster}).updateStatus(t.Context(), object, next)
	if !apierrors.IsNotFound(err) {
		t.Fatalf("the request did not reach the server: %v", err)
	}
	if !reflect.DeepEqual(specBefore, &object.Spec) || !reflect.DeepEqual(statusBefore, next) {
		t.Errorf("the spec or the status has been written to: %#v", next.CurrentMetrics[0].External.Current.Value)
	}
}
