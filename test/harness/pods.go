package harness

import (
	"context"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

// RunPods starts the built-in controllers, and a node that runs the image "webapp". Each
// further package is built too, and becomes an image with the name of its folder. RunPods
// returns a function that stops the controllers and the node.
func RunPods(
	ctx context.Context, c *sandbox.Cluster, options sandbox.NodeOptions, morePackages ...string,
) (stop func(), err error) {
	options.Images = map[string]string{}
	for _, importPath := range append([]string{WebAppPackage}, morePackages...) {
		binary, err := sandbox.Build(ctx, importPath)
		if err != nil {
			return nil, err
		}
		options.Images[path.Base(importPath)] = binary
	}
	node, err := c.StartNode(ctx, options)
	if err != nil {
		return nil, err
	}
	controllers, err := c.StartWorkloadControllers(ctx)
	if err != nil {
		node.Stop()
		return nil, err
	}
	return func() {
		controllers.Stop()
		node.Stop()
	}, nil
}

// WaitForReady waits until a Deployment has just that many Ready pods.
func WaitForReady(ctx context.Context, c *sandbox.Cluster, namespace, name string, pods int32) error {
	return Until(ctx, func() (bool, error) {
		d, err := c.Client.AppsV1().Deployments(namespace).Get(ctx, name, metav1.GetOptions{})
		return err == nil && d.Status.ReadyReplicas == pods && d.Status.Replicas == pods, err
	})
}
