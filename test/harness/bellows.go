// Package harness runs the bellows binary on a sandbox, and builds the objects
// that tests, benchmarks and the demo give it.
package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

// The packages that sandbox.Build compiles for the harness.
const (
	BellowsPackage = "github.com/bellows-autoscaler/bellows/cmd/bellows"
	WebAppPackage  = "github.com/bellows-autoscaler/bellows/test/sandbox/webapp"
	PoolPackage    = "github.com/bellows-autoscaler/bellows/examples/connection-pool"
)

// Namespace is where Bellows is installed.
const Namespace = "bellows-system"

// Patience is the timeout of every wait. It is long, because no test measures speed with it.
const Patience = 2 * time.Minute

// Path returns the path of a file in the repository.
func Path(name string) string { return filepath.Join(sandbox.RepositoryRoot(), name) }

// Bellows is a running `bellows run`.
type Bellows struct {
	*sandbox.Process
	metricsAddress, probeAddress string
}

// Start runs the controller and returns once it is leading or standing by.
// Leader election is off unless the flags turn it on.
func Start(ctx context.Context, c *sandbox.Cluster, config *rest.Config, flags ...string) (*Bellows, error) {
	return StartDaemon(ctx, c, config,
		append([]string{"run", "--leader-elect=false", "--leader-elect-resource-namespace=" + Namespace}, flags...)...)
}

// StartDaemon runs any command that serves metrics and probes, and returns once
// its log shows that it has started.
func StartDaemon(ctx context.Context, c *sandbox.Cluster, config *rest.Config, args ...string) (*Bellows, error) {
	binary, err := sandbox.Build(ctx, BellowsPackage)
	if err != nil {
		return nil, err
	}
	return StartBinary(ctx, c, binary, config, args...)
}

// StartBinary is StartDaemon for another build of Bellows, such as a release.
func StartBinary(
	ctx context.Context, c *sandbox.Cluster, binary string, config *rest.Config, args ...string,
) (_ *Bellows, err error) {
	b := &Bellows{}
	if b.metricsAddress, b.probeAddress, err = freeAddresses(ctx); err != nil {
		return nil, err
	}
	name := "bellows-" + strings.ReplaceAll(b.probeAddress, ":", "-")
	kubeconfig, err := c.WriteKubeconfig(name, config)
	if err != nil {
		return nil, err
	}
	args = append(slices.Clone(args), "--kubeconfig="+kubeconfig, "--metrics-bind-address="+b.metricsAddress,
		"--health-probe-bind-address="+b.probeAddress)
	if b.Process, err = c.Run(name, binary, args...); err != nil {
		return nil, err
	}
	return b, Until(ctx, func() (bool, error) {
		log := b.Log()
		select {
		case <-b.Done():
			return false, errors.New("bellows ended:\n" + b.Log())
		default:
			return startedPattern.MatchString(log), nil
		}
	})
}

var startedPattern = regexp.MustCompile(`managing autoscalers|standing by|watching the leader|holding connections`)

// freeAddresses returns two free ports on loopback addresses of this process's own. No outgoing
// connection uses those addresses, so none can take a port before Bellows binds it.
func freeAddresses(ctx context.Context) (first, second string, err error) {
	var addresses [2]string
	for i := range addresses {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp",
			fmt.Sprintf("127.254.%d.%d:0", os.Getpid()%250+1, lastID.Add(1)%250+1))
		if err != nil {
			return "", "", err
		}
		addresses[i] = listener.Addr().String()
		_ = listener.Close()
	}
	return addresses[0], addresses[1], nil
}

// lastID makes addresses and file names unique within this process.
var lastID atomic.Int32

// CheckLog returns an error that quotes the log if the process has panicked, or if the
// race detector has reported a race in it. The process has that detector only when the
// test has it too.
func (b *Bellows) CheckLog() error {
	log := b.Log()
	for _, sign := range []string{"DATA RACE", "panic", "fatal error:"} {
		if strings.Contains(log, sign) {
			return fmt.Errorf("the log of Bellows has %q:\n%s", sign, log)
		}
	}
	return nil
}

// MetricsAddress returns the host and port to scrape.
func (b *Bellows) MetricsAddress() string { return b.metricsAddress }

// Metrics returns the page at /metrics.
func (b *Bellows) Metrics(ctx context.Context) (string, error) {
	return get(ctx, "http://"+b.metricsAddress+"/metrics")
}

// Probe returns nil if /healthz or /readyz answers 200.
func (b *Bellows) Probe(ctx context.Context, path string) error {
	_, err := get(ctx, "http://"+b.probeAddress+path)
	return err
}

func get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

// Until polls done until it holds or fails, for at most Patience.
func Until(ctx context.Context, done func() (bool, error)) error {
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, Patience, true,
		func(context.Context) (bool, error) { return done() })
}

// Each calls do for 0 to n-1, several at a time, and returns the first error.
func Each(n int, do func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	return group.Wait()
}
