package nodes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	nodeAddress     = "10.200.0.1"
	imageRepository = "local.test/bellows"
	webappImage     = "local.test/webapp:1"
	// builds is where ./prepare leaves its work.
	builds = "../../bin/nodes"
	// waitTimeout is the timeout of every wait. It is long, because no test measures speed with it.
	waitTimeout = 4 * time.Minute
)

var (
	// clusterDir holds the cluster's credentials. It is empty outside cluster/run.
	clusterDir  = os.Getenv("BELLOWS_NODE")
	adminConfig *rest.Config
	client      kubernetes.Interface
	// current is this tree's build, and released the one that users upgrade from.
	current, released build
)

func TestMain(m *testing.M) {
	if clusterDir != "" {
		if err := setUp(context.Background()); err != nil {
			fmt.Fprintln(os.Stderr, "set up the cluster:", err)
			os.Exit(1)
		}
	}
	os.Exit(m.Run())
}

func skipUnlessLong(t *testing.T) {
	if os.Getenv("BELLOWS_LONG") == "" {
		t.Skip("this test is long: set BELLOWS_LONG=1")
	}
}

func setUp(ctx context.Context) error {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return err
	}
	adminConfig = rest.CopyConfig(config)
	config.QPS = -1
	config.ContentType = runtime.ContentTypeProtobuf
	if client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	if err := errors.Join(startMetricsServer(ctx), startTraefik(ctx)); err != nil {
		return err
	}
	if current, err = loadBuild(ctx, "current"); err != nil {
		return err
	}
	if released, err = loadBuild(ctx, "released"); err != nil {
		return err
	}
	if _, err := run(ctx, "", "cluster/image", webappImage, filepath.Join(builds, "webapp")); err != nil {
		return err
	}
	return until(ctx, func() error {
		_, err := client.Discovery().ServerResourcesForGroupVersion("metrics.k8s.io/v1beta1")
		return err
	})
}

// build is the output of `make dist`. Its version is also its image's tag.
type build struct {
	version, chart, binary string
}

// loadBuild gives a build's image to the container runtime, and unpacks its binary.
func loadBuild(ctx context.Context, name string) (build, error) {
	dist := filepath.Join(builds, name)
	charts, _ := filepath.Glob(filepath.Join(dist, "bellows-*.tgz"))
	if len(charts) != 1 {
		return build{}, fmt.Errorf("%s has %d charts instead of one: run test/nodes/prepare", dist, len(charts))
	}
	unpacked := filepath.Join(clusterDir, name)
	const script = `tar -c -C "$1/image" . | ctr -n k8s.io images import --base-name "$2" - &&
		mkdir -p "$3" && tar -xzf "$1"/bellows_*_linux_*.tar.gz -C "$3"`
	_, err := run(ctx, "", "sh", "-c", script, "sh", dist, imageRepository, unpacked)
	version := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(charts[0]), "bellows-"), ".tgz")
	return build{version: version, chart: charts[0], binary: filepath.Join(unpacked, "bellows")}, err
}

// run returns a command's standard output. If it fails, the error quotes all its output.
func run(ctx context.Context, stdin, program string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s: %w\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

// until repeats check until it passes. On giving up it returns the last error.
func until(ctx context.Context, check func() error) error {
	var lastErr error
	err := wait.PollUntilContextTimeout(ctx, time.Second, waitTimeout, true, func(context.Context) (bool, error) {
		lastErr = check()
		return lastErr == nil, nil
	})
	return errors.Join(err, lastErr)
}
