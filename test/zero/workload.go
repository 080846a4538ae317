package zero

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/bellows-autoscaler/bellows/internal/scaletozero/routing"
	"github.com/bellows-autoscaler/bellows/test/harness"
)

// Workload is examples/scale-to-zero under another name, with shorter periods and delays.
type Workload struct {
	rig  *Rig
	Name string
	// IPs are the Service's cluster IPs, one of each IP family.
	IPs []string
}

// NewWorkload creates a workload. The fields are added to spec.activation, each as "name: value".
func (r *Rig) NewWorkload(ctx context.Context, name string, fields ...string) (*Workload, error) {
	example, err := os.ReadFile(harness.Path("examples/scale-to-zero/web.yaml"))
	if err != nil {
		return nil, err
	}
	// The first pair keeps the second from renaming the image.
	manifest := strings.NewReplacer(": webapp", ": webapp", ": web", ": "+name, "seconds: 5", "seconds: 2",
		"syncPeriod: 5s", "syncPeriod: 250ms",
		"idleAfter: 10m", strings.Join(append([]string{"idleAfter: 1s"}, fields...), "\n    ")).Replace(string(example))
	if _, err := r.Kubectl(ctx, manifest, "apply", "-f", "-"); err != nil {
		return nil, err
	}
	service, err := r.Client.CoreV1().Services(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return &Workload{r, name, service.Spec.ClusterIPs}, nil
}

// Delete removes the Deployment, the Service and the Autoscaler.
func (w *Workload) Delete(ctx context.Context) error {
	_, err := w.rig.Kubectl(ctx, "", "delete", "--ignore-not-found", "--wait=false", "deployment/"+w.Name,
		"service/"+w.Name, "autoscaler/"+w.Name)
	return err
}

// Replicas returns the Deployment's spec.replicas, or -1 if that cannot be read.
func (w *Workload) Replicas(ctx context.Context) int32 {
	d, err := w.rig.Client.AppsV1().Deployments(namespace).Get(ctx, w.Name, metav1.GetOptions{})
	if err != nil {
		return -1
	}
	return *d.Spec.Replicas
}

// Slices returns the Service's EndpointSlices that point at the activator.
func (w *Workload) Slices(ctx context.Context) ([]discoveryv1.EndpointSlice, error) {
	list, err := w.rig.Client.DiscoveryV1().EndpointSlices(namespace).List(ctx, metav1.ListOptions{
		LabelSelector: routing.ManagedSliceSelector + "," + discoveryv1.LabelServiceName + "=" + w.Name,
	})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// until is like harness.Until, but its error names the awaited state and quotes the status.
// It polls more often, so that a test can act right after a change.
func (w *Workload) until(ctx context.Context, what string, done func() (bool, error)) error {
	err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, harness.Patience, true,
		func(context.Context) (bool, error) { return done() })
	if err != nil {
		status, _ := w.rig.Kubectl(context.WithoutCancel(ctx), "", "get", "autoscaler", w.Name, "-o",
			"jsonpath={.status.conditions[*].message} | {.status.decisions[0].message}")
		return fmt.Errorf("%s is not %s: %w; its status says: %s", w.Name, what, err, status)
	}
	return nil
}

// WaitUntilAsleep waits until the last pod has gone.
func (w *Workload) WaitUntilAsleep(ctx context.Context) error {
	return w.until(ctx, "asleep", func() (bool, error) {
		if w.Replicas(ctx) != 0 {
			return false, nil
		}
		pods, err := w.rig.Client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: "app=" + w.Name})
		return err == nil && len(pods.Items) == 0, err
	})
}

// WaitUntilDirect waits until the workload has replicas and no EndpointSlice points at the activator.
func (w *Workload) WaitUntilDirect(ctx context.Context) error {
	return w.until(ctx, "awake and rid of the activator", func() (bool, error) {
		slices, err := w.Slices(ctx)
		return len(slices) == 0 && w.Replicas(ctx) > 0, err
	})
}

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: harness.Patience}

// Get asks an address over a new connection, and returns the first line of the answer.
func Get(ctx context.Context, address, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, http.NoBody)
	if err != nil {
		return "", err
	}
	// The activator must not route by the Host header.
	request.Host = "www.example.com"
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s, Retry-After: %s", response.Status, response.Header.Get("Retry-After"))
	}
	line, _, _ := strings.Cut(string(body), "\n")
	return line, err
}

// Dial connects to the port that greets, and returns the greeting.
func Dial(ctx context.Context, address string) (net.Conn, string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, "", err
	}
	_ = conn.SetDeadline(time.Now().Add(harness.Patience))
	greeting, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		return nil, "", errors.Join(err, conn.Close())
	}
	return conn, strings.TrimSpace(greeting), nil
}

// HTTP is the Service's address for HTTP, in a family.
func (w *Workload) HTTP(family int) string { return net.JoinHostPort(w.IPs[family], "80") }

// Echo is the Service's address for plain TCP, in a family.
func (w *Workload) Echo(family int) string { return net.JoinHostPort(w.IPs[family], "7000") }

// Ask makes one request, on the port and in the IP family that n picks. It returns the pod
// that answered.
func (w *Workload) Ask(ctx context.Context, n int) (string, error) {
	if n%2 == 0 {
		return Get(ctx, w.HTTP(n/2%2), "/")
	}
	conn, pod, err := Dial(ctx, w.Echo(n/2%2))
	if err != nil {
		return "", err
	}
	return pod, conn.Close()
}
