package sandbox

import (
	"context"
	"errors"
	"strings"
)

// StartWorkloadControllers runs the built-in controllers that turn workloads
// into pods and those into endpoints, collect garbage, empty namespaces and aggregate cluster roles.
// The autoscaler is not among them.
func (c *Cluster) StartWorkloadControllers(ctx context.Context) (*Process, error) {
	return c.startControllerManager(ctx, workloadsUser,
		"--controllers="+strings.Join([]string{
			"deployment-controller",
			"replicaset-controller",
			"replicationcontroller-controller",
			"statefulset-controller",
			"endpointslice-controller",
			"garbage-collector-controller",
			"namespace-controller",
			"clusterrole-aggregation-controller",
		}, ","),
		"--kube-api-qps=1000",
		"--kube-api-burst=2000",
	)
}

// StartStockController runs the built-in autoscaler alone, as the user "stock",
// with its defaults but for flags. It rereads discovery only every 30 seconds,
// so install metrics APIs and custom kinds first.
func (c *Cluster) StartStockController(ctx context.Context, flags ...string) (*Process, error) {
	return c.startControllerManager(ctx, stockUser,
		append([]string{"--controllers=horizontal-pod-autoscaler-controller"}, flags...)...)
}

func (c *Cluster) startControllerManager(ctx context.Context, user string, flags ...string) (*Process, error) {
	// The program must keep this name, which becomes the field manager of its writes.
	path, err := Program("kube-controller-manager")
	if err != nil {
		return nil, err
	}
	kubeconfig, err := c.kubeconfigFor(user)
	if err != nil {
		return nil, err
	}
	common := []string{
		"--kubeconfig=" + kubeconfig, "--leader-elect=false", "--bind-address=" + loopback,
		"--secure-port=0", featureGates,
	}
	p, err := c.Run(user+"-controller-manager", path, append(common, flags...)...)
	if err != nil {
		return nil, err
	}
	// Its health endpoint would pass before any controller works; the log is better evidence.
	err = p.WaitUntilReady(ctx, func(context.Context) error {
		if !strings.Contains(p.Log(), "Caches are synced") {
			return errors.New("no controller has filled its caches")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}
