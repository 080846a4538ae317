package rules

import (
	"strings"
	"testing"

	. "github.com/bellows-autoscaler/bellows/internal/snapshot/snapshottest"
	"github.com/bellows-autoscaler/bellows/internal/source/driver"
	"github.com/bellows-autoscaler/bellows/test/kedatest"
)

func TestDoctorKnowsAnAdoptedScaledObject(t *testing.T) {
	const (
		paused = `web, annotations: {autoscaling.keda.sh/paused: "true", autoscaling.bellows.dev/keda-pause: "{}"}`
		ref    = ", scaledObjectRef: {name: web}"
	)
	for name, c := range map[string]struct {
		scaledObject, autoscaler, want string
		hasHPA                         bool
	}{
		"adopted":                   {scaledObject: paused, autoscaler: ref, want: "stranded"},
		"waiting for KEDA":          {scaledObject: "web", autoscaler: ref, hasHPA: true},
		"before KEDA makes its HPA": {scaledObject: "web", autoscaler: ref},
		"without the reference":     {scaledObject: "web", autoscaler: ", minReplicas: 1", want: "keda-conflict"},
		"paused with another spelling": {
			scaledObject: `web, annotations: {autoscaling.keda.sh/paused: "True"}`, autoscaler: ", minReplicas: 1",
		},
		"beside a dry run":       {scaledObject: paused, autoscaler: ref + ", dryRun: true", want: "left-paused"},
		"without its Autoscaler": {scaledObject: paused, want: "left-paused"},
	} {
		cluster := New(t, driver.Table())
		cluster.Install(kedatest.Kind)
		cluster.Deployment("web", 2)
		cluster.Pods(2, 50)
		cluster.Apply("%s", scaledObject(c.scaledObject, "scaleTargetRef: {name: web}"))
		if c.autoscaler != "" {
			cluster.Autoscaler("web", webOnCPU+c.autoscaler, "")
		}
		if c.hasHPA {
			cluster.HPA("keda-hpa-web, labels: {scaledobject.keda.sh/name: web}", webOnCPU, "")
		}
		got := summary(doctor(cluster))
		// The cluster has no Bellows installed, so a pause that relies on one is stranded.
		for _, rule := range []string{"two-autoscalers", "keda-conflict", "left-paused", "stranded"} {
			if strings.Contains(got, rule) != (rule == c.want) {
				t.Errorf("%s: got %q, want %q", name, got, c.want)
			}
		}
	}
}
