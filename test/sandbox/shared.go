package sandbox

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
)

// requireVariable, set to 1, turns a skip for a missing program into a failure.
const requireVariable = "BELLOWS_REQUIRE_SANDBOX"

// startShared is set by Main, before any test runs.
var startShared func() (*Cluster, error)

// Main runs a package's tests, then stops the cluster if [Shared] started one:
//
//	func TestMain(m *testing.M) { os.Exit(sandbox.Main(m)) }
func Main(m *testing.M) int {
	var started *Cluster
	startShared = sync.OnceValues(func() (*Cluster, error) {
		var err error
		started, err = Start(context.Background(), Options{})
		return started, err
	})
	code := m.Run()
	if started != nil {
		started.Stop()
	}
	return code
}

// Shared returns the package's one cluster, starting it at the first call.
// It skips or fails the test when [Require] does.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	if startShared == nil {
		t.Fatal("sandbox.Shared needs a TestMain that calls sandbox.Main")
	}
	Require(t)
	c, err := startShared()
	if err != nil {
		t.Fatalf("start the sandbox: %v", err)
	}
	return c
}

// SupervisorFor returns a Supervisor that stops when a test ends.
func SupervisorFor(t testing.TB) *Supervisor {
	t.Helper()
	supervisor, err := NewSupervisor()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(supervisor.Stop)
	return supervisor
}

// PrometheusFor starts an empty Prometheus that lasts as long as a test, and needs no control plane.
func PrometheusFor(t testing.TB) *Prometheus {
	t.Helper()
	RequirePrograms(t, "prometheus")
	prometheus, err := SupervisorFor(t).StartPrometheus(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	return prometheus
}

// Require skips the test unless the control plane's programs, kubectl and any
// others named are installed. With BELLOWS_REQUIRE_SANDBOX=1 it fails instead.
// Under -short it always skips the test.
func Require(t testing.TB, others ...string) {
	t.Helper()
	RequirePrograms(t, append([]string{"etcd", "kube-apiserver", "kube-controller-manager", "kubectl"}, others...)...)
}

// RequirePrograms is Require for a test that needs no control plane.
func RequirePrograms(t testing.TB, names ...string) {
	t.Helper()
	if testing.Short() {
		t.Skip("this test needs real servers, which -short leaves out")
	}
	missing := errUnsupported
	for _, name := range names {
		_, err := Program(name)
		missing = errors.Join(missing, err)
	}
	switch {
	case missing == nil:
	case os.Getenv(requireVariable) == "1":
		t.Fatalf("%s is set, but:\n%v", requireVariable, missing)
	default:
		t.Skipf("this test needs real servers:\n%v", missing)
	}
}
