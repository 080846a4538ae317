package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/handover"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// targetFlags say which autoscalers a command changes: those that are named, those that a selector matches, or all.
type targetFlags struct {
	clusterFlags
	all          bool
	selectorText string

	// parseTargets sets either names or selector. For --all, the selector matches everything.
	names    []client.Name
	selector labels.Selector
}

// bindTargets adds the flags, except --all, which not every command has.
func (f *targetFlags) bindTargets(cmd *cobra.Command) {
	f.bind(cmd)
	f.bindAllNamespaces(cmd.Flags())
	cmd.Flags().StringVarP(&f.selectorText, "selector", "l", "",
		"label `selector` to use instead of names, such as team=shop,tier!=db")
	cmd.ValidArgsFunction = f.completeMoreNames
}

func (f *targetFlags) parseTargets(cmd *cobra.Command, args []string) (err error) {
	ways := 0
	for _, given := range []bool{len(args) > 0, cmd.Flags().Changed("selector"), f.all} {
		if given {
			ways++
		}
	}
	switch {
	case ways != 1 && cmd.Flags().Lookup("all") == nil:
		return usagef("give either names or -l SELECTOR")
	case ways != 1:
		return usagef("give either names, -l SELECTOR or --all")
	case len(args) > 0 && f.allNamespaces:
		return usagef("-A cannot be used with names; use -n")
	case len(args) > 0:
		f.names = make([]client.Name, len(args))
		for i, arg := range args {
			if f.names[i], err = parseName(arg); err != nil {
				return err
			}
		}
		return nil
	}
	f.selector, err = labels.Parse(f.selectorText)
	switch {
	case err != nil:
		return usagef("-l %q is not a label selector such as team=shop: %w", f.selectorText, err)
	case f.selector.Empty() && !f.all:
		// An unset shell variable must not select everything.
		return usagef("-l is empty: give a label selector, such as team=shop")
	}
	return nil
}

// findFunc is the method of a Finder by which a command looks a name up.
type findFunc func(*client.Finder, context.Context, client.Name) (client.Found, error)

// findTargets looks up every target, so that none is changed before all are known. A name that cannot be looked up is
// among the failures, and does not stop the others.
func (f *targetFlags) findTargets(
	ctx context.Context, objects *client.Client, namespace string, find findFunc,
) (targets []client.Found, failures []error, err error) {
	finder, err := objects.NewFinder(ctx, namespace)
	if err != nil {
		return nil, nil, err
	}
	if f.selector != nil {
		targets, err = finder.Select(ctx, f.selector)
		if err == nil && len(targets) == 0 {
			err = f.nothingMatches("HPA or Autoscaler", namespace)
		}
		return targets, nil, err
	}
	for _, name := range f.names {
		switch found, err := find(finder, ctx, name); {
		case isAmbiguous(err):
			return nil, nil, usageError{err}
		case err != nil:
			failures = append(failures, err)
		default:
			targets = append(targets, found)
		}
	}
	return client.Distinct(targets), failures, nil
}

func (f *targetFlags) nothingMatches(kind, namespace string) error {
	if namespace == "" {
		return fmt.Errorf("no %s in any namespace matches the selector %s: check the labels", kind, f.selector)
	}
	return fmt.Errorf("no %s in namespace %s matches the selector %s: check the labels, or pass -n or -A",
		kind, namespace, f.selector)
}

// refuse deals with objects that do not suit the command. That is a failure only if they were asked for by name.
func (f *targetFlags) refuse(cmd *cobra.Command, reasons ...error) (failures []error) {
	if f.selector == nil {
		return reasons
	}
	for _, reason := range reasons {
		fmt.Fprintln(cmd.ErrOrStderr(), "skipped:", text.Line(reason.Error(), 500))
	}
	return nil
}

// finish gives each failure a line of its own. It prints all but the last, which it returns as the command's error.
func finish(cmd *cobra.Command, failures []error) error {
	if len(failures) == 0 {
		return nil
	}
	last := len(failures) - 1
	for _, failure := range failures[:last] {
		printError(cmd, failure.Error())
	}
	return failures[last]
}

// printChanges returns a Report that prints a line for each change.
func printChanges(out io.Writer) handover.Report {
	return func(kind, namespace, name, message string) {
		fmt.Fprintf(out, "%s in %s %s\n", text.Line(strings.ToLower(kind)+"/"+name, 400), namespace, message)
	}
}
