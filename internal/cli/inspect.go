package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/audit/rules"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/policy"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/snapshot"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/driver"
	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
)

// inspectFlags belong to the commands that only read a cluster. They also state the settings of the cluster's HPA
// controller, which the API does not show.
type inspectFlags struct {
	clusterFlags
	defaults    policy.Defaults
	hpaStrategy v1alpha1.Strategy
	// selector narrows the autoscalers that are observed, unless it is nil.
	selector labels.Selector
	// connections names the administrator's file, which complete gives to the drivers.
	connections string
	drivers     source.Table
	// prometheus, unless it is nil, is asked in place of the one that the cluster's adapter names.
	prometheus *promapi.Client
}

func (f *inspectFlags) bind(cmd *cobra.Command) {
	f.clusterFlags.bind(cmd)
	f.drivers = driver.Table()
	bindDefaults(cmd.Flags(), &f.defaults)
	_ = cmd.Flags().MarkHidden(syncPeriodFlag)
	bindChoice(cmd, &f.hpaStrategy, "hpa-strategy", "", "the strategy that the HPAs' controller follows",
		v1alpha1.StrategyStock, v1alpha1.StrategyGuarded)
}

// bindConnections is for the commands that read metrics.
func (f *inspectFlags) bindConnections(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.connections, "connections", "",
		"read queues and databases from here with the connections in a `file`, and not from the status")
}

// usePrometheus takes the values of --prometheus and --prometheus-config, for following an adapter's rules.
func (f *inspectFlags) usePrometheus(url, configFile string) (err error) {
	switch {
	case url != "":
		f.prometheus, err = newPrometheusClient(url, configFile)
	case configFile != "":
		err = usagef("--prometheus-config needs --prometheus")
	}
	return err
}

// complete validates the flags, and loads the file that they name.
func (f *inspectFlags) complete() error {
	if err := validateDefaults(&f.defaults); err != nil {
		return err
	}
	return loadConnections(f.connections, f.drivers)
}

func (f *inspectFlags) planner() policy.Planner {
	return policy.Planner{Defaults: f.defaults, Drivers: f.drivers}
}

// takeSnapshot reads a namespace, and returns the autoscaler that a name refers to, or all if the name is empty. A
// ScaledObject is returned as its model, followed by its HPA if it has one.
func (f *inspectFlags) takeSnapshot(
	ctx context.Context, cluster *kube.Cluster, namespace string, name client.Name,
) (*snapshot.Snapshot, []*autoscaler.Object, error) {
	var ref string
	var notFound error
	if name.Name != "" && name.Kind != autoscaler.KindScaledObject {
		found, err := find(ctx, cluster, namespace, name)
		if _, missing := errors.AsType[*client.NotFoundError](err); missing && name.Kind == "" {
			notFound = err
		} else if err != nil {
			return nil, nil, err
		} else {
			ref = found.Key().Ref()
		}
	}
	snap, err := snapshot.Take(ctx, cluster, namespace, f.hpaStrategy)
	if err != nil {
		return nil, nil, cmp.Or(notFound, err)
	}
	if name.Name != "" && ref == "" {
		selected, err := selectScaledObject(snap, namespace, name.Name, notFound)
		return snap, selected, err
	}
	all := slices.Clone(snap.Autoscalers)
	for _, k := range snap.KEDAObjects {
		all = append(all, k.Model)
	}
	selected := slices.DeleteFunc(all, func(a *autoscaler.Object) bool {
		unselected := f.selector != nil && !f.selector.Matches(rules.LabelsOf(a))
		return unselected || name.Name != "" && a.Ref() != ref
	})
	if name.Name != "" && len(selected) == 0 {
		return nil, nil, fmt.Errorf("%s was deleted just now", ref)
	}
	return snap, selected, nil
}

// selectScaledObject returns a ScaledObject's model, followed by its HPA if it has one. notFound is the error of an
// earlier search among HPAs and Autoscalers, if there was one, and is returned if no ScaledObject has the name either.
func selectScaledObject(snap *snapshot.Snapshot, namespace, name string, notFound error) ([]*autoscaler.Object, error) {
	i := slices.IndexFunc(snap.KEDAObjects, func(k *snapshot.KEDAObject) bool { return k.Name == name })
	switch {
	case i >= 0 && snap.KEDAObjects[i].HPA != nil:
		return []*autoscaler.Object{snap.KEDAObjects[i].Model, snap.KEDAObjects[i].HPA}, nil
	case i >= 0:
		return []*autoscaler.Object{snap.KEDAObjects[i].Model}, nil
	case notFound != nil:
		return nil, notFound
	case !snap.CanRead(snapshot.ScaledObjects):
		return nil, fmt.Errorf("no permission to list %s in %s: ask for it, or name the HPA that KEDA has made",
			snapshot.ScaledObjects, namespace)
	}
	return nil, &client.NotFoundError{Kind: autoscaler.KindScaledObject, Namespace: namespace, Name: name}
}

// examination holds some autoscalers, their observed inputs, and the findings about them.
type examination struct {
	snapshot    *snapshot.Snapshot
	autoscalers []*autoscaler.Object
	views       []*snapshot.View
	report      *rules.Report
}

// examine observes and checks the autoscaler that a name refers to, or all if the name is empty.
func (f *inspectFlags) examine(
	ctx context.Context, cluster *kube.Cluster, namespace string, name client.Name, ignores rules.Ignores,
) (x examination, err error) {
	if x.snapshot, x.autoscalers, err = f.takeSnapshot(ctx, cluster, namespace, name); err != nil {
		return x, err
	}
	if x.views, err = x.snapshot.Observe(ctx, x.autoscalers, f.planner()); err != nil {
		return x, err
	}
	x.snapshot.FollowMetrics(ctx, x.autoscalers, x.views, f.planner(), f.prometheus)
	x.report = rules.Doctor(x.snapshot, x.autoscalers, x.views, f.planner(), ignores)
	if name.Name == "" {
		x.report.CheckLeftovers(x.snapshot)
	}
	return x, ctx.Err()
}
