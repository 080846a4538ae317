package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/kube"
)

// parseName parses a NAME argument.
func parseName(arg string) (client.Name, error) {
	name, err := client.ParseName(arg)
	if err != nil {
		return name, usageError{err}
	}
	return name, nil
}

// optionalName parses the NAME of a command that takes at most one. Without one, the name is empty.
func optionalName(args []string) (client.Name, error) {
	if len(args) == 0 {
		return client.Name{}, nil
	}
	return parseName(args[0])
}

// find looks one NAME up.
func find(ctx context.Context, cluster *kube.Cluster, namespace string, name client.Name) (client.Found, error) {
	finder, err := client.New(cluster).NewFinder(ctx, namespace)
	if err != nil {
		return client.Found{}, err
	}
	found, err := finder.Find(ctx, name)
	if isAmbiguous(err) {
		err = usageError{err}
	}
	return found, err
}

func isAmbiguous(err error) bool {
	_, ambiguous := errors.AsType[*client.AmbiguousError](err)
	return ambiguous
}

// completeNames completes the NAME of a command that takes only one.
func (f *clusterFlags) completeNames(
	cmd *cobra.Command, args []string, prefix string,
) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return f.completeMoreNames(cmd, args, prefix)
}

// completeMoreNames offers the namespace's HPAs and Autoscalers, except those that are already named.
func (f *clusterFlags) completeMoreNames(
	cmd *cobra.Command, args []string, _ string,
) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []string
	if cluster, namespace, err := f.connect(cmd.Context()); err == nil {
		objects := client.New(cluster)
		hpas, _ := objects.ListHPAs(cmd.Context(), namespace)
		for _, hpa := range hpas {
			names = append(names, hpa.Name)
		}
		autoscalers, _ := objects.List(cmd.Context(), namespace)
		for _, a := range autoscalers {
			names = append(names, a.Name)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(args, name) })
	return slices.Compact(slices.Sorted(slices.Values(names))), cobra.ShellCompDirectiveNoFileComp
}
