package nodes

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// env is one test's part of the cluster.
type env struct {
	*testing.T
	// namespace holds the workloads, and system the release of Bellows.
	namespace, system string
}

// newEnv creates a test's namespaces. If the test fails, it logs what was in them.
func newEnv(t *testing.T, name string) env { return newEnvIn(t, name, name+"-bellows") }

func newEnvIn(t *testing.T, namespace, system string) env {
	if clusterDir == "" {
		t.Skip("this test needs a real node: run `make test-nodes`")
	}
	e := env{T: t, namespace: namespace, system: system}
	for _, name := range []string{e.namespace, e.system} {
		// An earlier test's namespace of this name may still be terminating.
		e.check(until(t.Context(), func() error {
			_, err := client.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
			}}, metav1.CreateOptions{})
			return err
		}))
	}
	t.Cleanup(func() {
		if t.Failed() {
			e.logState()
		}
		// A release that is left must not act on the next test's objects, or take its CPU.
		_, _ = run(context.Background(), "", "helm", "uninstall", "bellows", "-n", e.system, "--no-hooks")
		_, _ = run(context.Background(), "", "kubectl", "delete", "namespace", e.namespace, e.system, "--wait=false")
	})
	return e
}

// inParallel runs a subtest in the same namespaces, beside its siblings.
func (e env) inParallel(name string, test func(e env)) {
	e.Run(name, func(t *testing.T) {
		t.Parallel()
		test(env{T: t, namespace: e.namespace, system: e.system})
	})
}

func (e env) logState() {
	for _, command := range []string{
		"get pods,endpointslices,hpa,autoscalers -o wide -n " + e.namespace,
		"get events --sort-by=.lastTimestamp --field-selector=involvedObject.kind!=Pod -n " + e.namespace,
		"get pods,leases -o wide -n " + e.system,
		"get events --sort-by=.lastTimestamp --field-selector=type=Warning -n " + e.system,
		"logs --selector=app.kubernetes.io/name=bellows --prefix --tail=60 -n " + e.system,
	} {
		out, err := run(context.Background(), "", "kubectl", strings.Fields(command)...)
		if err != nil {
			out = err.Error()
		}
		e.Logf("kubectl %s\n%s", command, out)
	}
}

func (e env) check(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

// waitFor repeats check until it passes, and ends the test if it never does.
func (e env) waitFor(what string, check func() error) {
	e.Helper()
	began := time.Now()
	if err := until(e.Context(), check); err != nil {
		e.Fatalf("waiting for %s: %v", what, err)
	}
	e.Logf("%s waited %.0fs for %s", time.Now().UTC().Format(time.TimeOnly), time.Since(began).Seconds(), what)
}

// kubectl runs in the workloads' namespace, unless the command names another.
// The command is split at spaces.
func (e env) kubectl(format string, args ...any) string {
	e.Helper()
	words := strings.Fields(fmt.Sprintf(format, args...))
	out, err := run(e.Context(), "", "kubectl", append([]string{"-n", e.namespace}, words...)...)
	e.check(err)
	return out
}

func (e env) apply(manifests string) {
	e.Helper()
	_, err := run(e.Context(), manifests, "kubectl", "-n", e.namespace, "apply", "--server-side", "--validate=false",
		"-f", "-")
	e.check(err)
}

// bellows runs a command of this tree's binary, and returns its output also when
// that has findings.
func (e env) bellows(args ...string) string {
	e.Helper()
	out, err := run(e.Context(), "", current.binary, append(args, "-n", e.namespace)...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 && args[0] == "doctor" && out != "" {
		return out
	}
	e.check(err)
	return out
}

func (e env) pods(namespace, selector string) []corev1.Pod {
	e.Helper()
	list, err := client.CoreV1().Pods(namespace).List(e.Context(), metav1.ListOptions{LabelSelector: selector})
	e.check(err)
	return list.Items
}

func named(name string) func(corev1.Pod) bool {
	return func(pod corev1.Pod) bool { return pod.Name == name }
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// containsAll returns an error unless the text has every phrase, wherever its lines were wrapped.
func containsAll(text string, phrases ...string) error {
	unwrapped := strings.Join(strings.Fields(text), " ")
	for _, phrase := range phrases {
		if !strings.Contains(unwrapped, phrase) {
			return fmt.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
	return nil
}

// summarize formats the statistics of some measured times for the log.
func summarize(times []time.Duration) string {
	if len(times) == 0 {
		return "none measured"
	}
	var sum time.Duration
	for _, t := range times {
		sum += t
	}
	return fmt.Sprintf("least %.2fs, median %.2fs, mean %.2fs, most %.2fs, of %d", slices.Min(times).Seconds(),
		median(times).Seconds(), sum.Seconds()/float64(len(times)), slices.Max(times).Seconds(), len(times))
}

func median(times []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
