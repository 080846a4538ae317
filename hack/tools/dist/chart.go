package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const (
	manifestFile        = "install.yaml"
	adapterManifestFile = "install-adapter.yaml"
	// unsetRepository can never resolve, so nobody else's image can be pulled for it.
	unsetRepository = "registry.invalid/bellows"
)

const manifestHead = `# Bellows %s, from %s. "make push IMAGE=..." sets where that is.
#
# To remove it, give adopted HPAs back and wake sleeping workloads, both before
# the controller stops and after:
#
#   bellows release --all -A
#   kubectl delete deployment bellows -n bellows-system --cascade=foreground
#   bellows release --all -A
#   kubectl delete -f install.yaml --ignore-not-found
#
# That deletes the CRD too, and with it every Autoscaler.
`

const adapterManifestHead = `# The metrics adapter of Bellows %s, from %s.
#
# It needs cert-manager. Before you apply it, set --prometheus-url and put your
# rules in the ConfigMap.
#
# A cluster has one server for each metrics API, and this takes the custom one
# from any other. Look at "kubectl get apiservices" first.
`

// Each manifest has a namespace of its own, so that it can be deleted without the other.
const namespaceObject = `apiVersion: v1
kind: Namespace
metadata:
  name: %s
  labels: {pod-security.kubernetes.io/enforce: restricted}
`

func (r *release) packageChart(ctx context.Context) error {
	out, err := filepath.Abs(r.out)
	if err == nil {
		_, err = r.command(ctx, nil, r.helm, "package", "charts/bellows", "--version="+r.version,
			"--app-version="+r.version, "--destination="+out)
	}
	return err
}

// writeManifests renders the controller and the adapter, each by itself. The adapter's certificate is left to
// cert-manager, since a key in a published file would be no secret.
func (r *release) writeManifests(ctx context.Context) error {
	return errors.Join(
		r.writeManifest(ctx, manifestFile, manifestHead, "bellows-system", "adoption.enabled=true"),
		r.writeManifest(ctx, adapterManifestFile, adapterManifestHead, "bellows-adapter",
			"autoscalers.enabled=false,adapter.enabled=true,adapter.certManager.enabled=true,"+
				"adapter.apiServices.takeOver={*}"))
}

// writeManifest renders the packaged chart. It leaves out the uninstall hooks, which `kubectl apply` would run at once.
func (r *release) writeManifest(ctx context.Context, file, head, namespace, values string) error {
	chart, err := filepath.Abs(filepath.Join(r.out, "bellows-"+r.version+".tgz"))
	if err != nil {
		return err
	}
	repository := cmp.Or(r.repository, unsetRepository)
	rendered, err := r.command(ctx, nil, r.helm, "template", "bellows", chart,
		"--namespace="+namespace, "--no-hooks",
		"--kube-version=1.34.0", "--set="+values, "--set-string=image.repository="+repository)
	if err != nil {
		return err
	}
	objects := strings.ReplaceAll(string(rendered), "app.kubernetes.io/managed-by: Helm",
		"app.kubernetes.io/managed-by: kubectl")
	content := fmt.Sprintf(head, r.version, repository) + fmt.Sprintf(namespaceObject, namespace) + objects
	return os.WriteFile(filepath.Join(r.out, file), []byte(content), 0o644)
}
