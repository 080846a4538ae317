package promises

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/klog/v2"

	"github.com/bellows-autoscaler/bellows/test/harness"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

// build is one version of Bellows.
type build struct {
	// root is the folder with its source.
	root, binary string
}

var (
	released, current build
	// buildErr says why they are missing, and networkErr why the tests do not run in a network namespace.
	buildErr, networkErr error
)

var errNoHistory = errors.New("the released commit is not here")

func TestMain(m *testing.M) {
	// The sandbox's watches would complain as the control plane goes away.
	klog.SetSlogLogger(slog.New(slog.DiscardHandler))
	flag.Parse()
	ctx := context.Background()
	if !testing.Short() {
		// The first call downloads the release's modules, which cannot be done from inside the namespace.
		buildErr = buildBoth(ctx)
	}
	switch {
	case testing.Short(), buildErr != nil:
	case sandbox.IsRerun():
		networkErr = sandbox.EnterNetwork(ctx)
	default:
		var code int
		if code, networkErr = sandbox.RerunInNetwork(ctx, os.Args[1:]...); networkErr == nil {
			os.Exit(code)
		}
	}
	os.Exit(sandbox.Main(m))
}

func buildBoth(ctx context.Context) (err error) {
	var complaint strings.Builder
	unpack := exec.CommandContext(ctx, harness.Path("hack/released.sh"))
	unpack.Stderr = &complaint
	source, err := unpack.Output()
	if err != nil {
		return fmt.Errorf("%w: %s", errNoHistory, &complaint)
	}
	released.root = strings.TrimSpace(string(source))
	released.binary = released.path("bin/bellows")
	compile := sandbox.GoBuild(ctx, "./cmd/bellows", released.binary)
	compile.Dir = released.root
	if out, err := compile.CombinedOutput(); err != nil {
		return fmt.Errorf("build the release: %w: %s", err, out)
	}
	current.root = harness.Path(".")
	current.binary, err = sandbox.Build(ctx, harness.BellowsPackage)
	return err
}

func requireBuilds(t *testing.T) {
	t.Helper()
	sandbox.RequirePrograms(t, "helm")
	if errors.Is(buildErr, errNoHistory) && os.Getenv("CI") == "" {
		t.Skip(buildErr)
	}
	check(t, buildErr)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b build) path(name string) string { return filepath.Join(b.root, name) }

func (b build) read(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(b.path(name))
	check(t, err)
	return content
}

// outcome is what a script sees of a command.
type outcome struct {
	status         int
	stdout, stderr string
}

// run runs a command in a folder. The file "kubeconfig" in that folder is its only way to a cluster.
func (b build) run(t *testing.T, dir, args string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), b.binary, strings.Fields(args)...)
	cmd.Dir = dir
	cmd.Env = []string{"KUBECONFIG=" + filepath.Join(dir, "kubeconfig")}
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// mustRun returns the output of a command that must succeed.
func (b build) mustRun(t *testing.T, dir, args string) string {
	t.Helper()
	result := b.run(t, dir, args)
	if result.status != 0 {
		t.Fatalf("%s %s exits with %d:\n%s%s", b.binary, args, result.status, result.stdout, result.stderr)
	}
	return result.stdout
}
