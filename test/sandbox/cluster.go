package sandbox

import (
	"context"
	"errors"
	"flag"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// Options adjusts a cluster. The zero value is ready to use.
type Options struct {
	// APIServerFlags follow the sandbox's own flags for kube-apiserver.
	APIServerFlags []string
}

// Cluster is a running control plane and everything started on it.
type Cluster struct {
	// Config has an administrator's credentials, and no client-side rate limit.
	Config *rest.Config
	// Client acts as an administrator and uses protobuf.
	Client kubernetes.Interface
	// Kubeconfig is the path of a file equivalent to Config.
	Kubeconfig string
	*Supervisor

	credentials    *credentials
	apiServerFlags []string

	// The Supervisor's lock guards these.
	etcd      *Process
	apiServer *Process
}

// Start runs etcd and kube-apiserver, and returns once they serve requests.
// No controller is running yet.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	if errUnsupported != nil {
		return nil, errUnsupported
	}
	if testing.Testing() && flag.Parsed() && testing.Short() {
		return nil, errors.New("no control plane starts under -short: call sandbox.Require first, which skips the test")
	}
	supervisor, err := NewSupervisor()
	if err != nil {
		return nil, err
	}
	c := &Cluster{Supervisor: supervisor}
	if err := c.startControlPlane(ctx, options); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}
