package kubelet

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/decide"
	"github.com/bellows-autoscaler/bellows/internal/exposition"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

func TestCPUFromPageToPage(t *testing.T) {
	n, pod := &node{}, &decide.Pod{Name: "web", Shape: &decide.Shape{Containers: []decide.Container{{Name: "app"}}}}
	for i, step := range []struct {
		started, at int
		used        float64
		want        string
	}{
		{1, 1000, 500, "none"}, // An old container needs two samples.
		{1, 1000, 500, "none"}, // The kubelet's cache has not moved.
		{1, 1015, 503, "200m/15s"},
		{1, 1015, 503, "200m/15s"},
		{1, 1020, 504, "200m/20s"}, // A window is never under ten seconds.
		{1, 1030, 509, "500m/10s"},
		{0, 0, 0, "down"},              // A failure is no sample,
		{1, 1050, 511, "100m/20s"},     // and loses no history.
		{1, 1060, 3, "none"},           // The counter fell.
		{1062, 1067, 1, "none"},        // A restart: measured from its start,
		{1062, 1082, 4.75, "250m/15s"}, // once there is a window.
		{1100, 1112, 6, "500m/12s"},
		{1100, 1124, 0, "none"},   // The kubelet cannot measure it.
		{1100, 1500, 100, "none"}, // The last sample is too long ago.
	} {
		const labels = `{container="app",namespace="shop",pod="web"}`
		page, err := exposition.Parse(strings.NewReader(fmt.Sprintf("%s%s %g %d000\n%s%s %d\n", cpuSeries, labels, step.used, step.at, startSeries, labels, step.started)), "", names)
		if step.want == "down" {
			err = errors.New("down")
		}
		n.record(page, err)
		sample, err := n.sample(&source.Query{Source: decide.Resource, Name: decide.CPU}, "shop", pod)
		got := fmt.Sprintf("%dm/%s", sample.Value, sample.Window)
		if errors.Is(err, errNotYet) {
			got = "none"
		} else if err != nil {
			got = err.Error()
		}
		if got != step.want {
			t.Errorf("page %d gives %s, want %s", i+1, got, step.want)
		}
	}

	n.pods[podName{"shop", "web"}]["app"].memory = point{1, time.Now()}
	for _, complete := range []bool{true, false} {
		if _, err := n.sample(&source.Query{Source: decide.Resource, Name: decide.Memory}, "shop", pod); (err == nil) != complete {
			t.Errorf("with %d containers, of which one is listed: %v", len(pod.Shape.Containers), err)
		}
		pod.Shape.Containers = append(pod.Shape.Containers, decide.Container{Name: "proxy"})
	}
}
