// Package handover moves workloads between Bellows and the stock controller or KEDA.
//
// To adopt an HPA, Bellows parks it: it disables the HPA's scaling in both directions, and keeps the earlier settings
// in an annotation. To adopt a ScaledObject, it pauses that in much the same way. To leave safely, it undoes both,
// wakes the workloads that it scaled to zero, and takes the activator out of their Services. None of this needs a
// running controller, because `bellows release` and the watchdog must work without one.
package handover

import (
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// Client parks HPAs, gives them back and wakes workloads. Every method is safe to interrupt and to call again.
type Client struct {
	cluster     *kube.Cluster
	autoscalers *client.Client
	scaler      *workload.Scaler
	// recordNamespace holds the Leases that record sleeping workloads. It is empty if they are not used.
	recordNamespace string
}

// NewClient returns a Client for the cluster. recordNamespace is Bellows's own namespace, or empty if the caller has no
// permission to use the records of sleeping workloads there.
func NewClient(cluster *kube.Cluster, recordNamespace string) *Client {
	return &Client{
		cluster:         cluster,
		autoscalers:     client.New(cluster),
		scaler:          workload.NewScaler(cluster),
		recordNamespace: recordNamespace,
	}
}

// Report is called for each change that a Client makes. The message continues a sentence whose subject is the object,
// as in "Deployment", "shop", "web", "woken from zero".
type Report func(kind, namespace, name, message string)
