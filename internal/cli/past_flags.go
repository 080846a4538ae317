package cli

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/bellows-autoscaler/bellows/internal/audit/past"
	"github.com/bellows-autoscaler/bellows/internal/autoscaler/client"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/simulate/history"
	"github.com/bellows-autoscaler/bellows/internal/simulate/scenario"
	"github.com/bellows-autoscaler/bellows/internal/simulate/series"
)

// maxSteps bounds the answers of Prometheus, and the replay. It is a month at the default step.
const maxSteps = 180_000

// pastFlags say where and how `history` and `explain --at` read an autoscaler's past.
type pastFlags struct {
	serverURL, httpConfig, labels, pods string
	step, longStretch                   time.Duration
	zone                                *time.Location
}

// pastServerFlags are those that mean nothing without --prometheus.
var pastServerFlags = []string{"prometheus-config", "prometheus-labels", "pods", "step"}

func (f *pastFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.serverURL, "prometheus", "", "read the past from this `URL`, and not only from events")
	bindPrometheusConfig(cmd, &f.httpConfig)
	bindPrometheusLabels(flags, &f.labels, "every query")
	flags.StringVar(&f.pods, "pods", "", "a `regexp` for the pods' names (default: by the workload's kind)")
	bindParsed(flags, &f.step, "step", "duration", "15s",
		"the resolution; of several scrapes in one step, only the last is seen", durationUpTo(time.Hour))
	bindParsed(flags, &f.longStretch, "long-stretch", "duration", "5m",
		"how long a limit must keep the count to be listed", durationUpTo(24*time.Hour))
	bindParsed(flags, &f.zone, "time-zone", "zone", "",
		"the time zone in which times are read and shown, such as Europe/Berlin (default: this computer's)",
		time.LoadLocation)
}

func (f *pastFlags) now() time.Time { return time.Now().In(cmp.Or(f.zone, time.Local)) }

func (f *pastFlags) validate(cmd *cobra.Command, span time.Duration) error {
	for _, name := range pastServerFlags {
		if f.serverURL == "" && cmd.Flags().Changed(name) {
			return usagef("--%s needs --prometheus", name)
		}
	}
	if _, err := regexp.Compile(f.pods); err != nil {
		return usagef("--pods: %w", err)
	}
	switch {
	case f.step < time.Second || f.step%time.Second != 0:
		return usagef("--step must be a whole number of seconds")
	case span/f.step > maxSteps:
		return usagef("that is more than %d steps: shorten --since, or lengthen --step", maxSteps)
	}
	return nil
}

// read returns what is known of the autoscaler that a NAME refers to, between two times.
func (f *pastFlags) read(
	cmd *cobra.Command, inspect *inspectFlags, arg string, from, until time.Time,
) (*past.Record, error) {
	ctx := cmd.Context()
	name, err := parseName(arg)
	if err := cmp.Or(err, f.validate(cmd, until.Sub(from)), inspect.complete()); err != nil {
		return nil, err
	}
	now := f.now()
	request := past.Request{
		Planner: inspect.planner(), From: from, Until: until, Now: now, Step: f.step, Zone: now.Location(),
		LongStretch: f.longStretch,
	}
	if f.serverURL != "" {
		prometheus, err := newPrometheusClient(f.serverURL, f.httpConfig)
		if err != nil {
			return nil, err
		}
		request.Server = series.NewServer(prometheus, f.labels)
	}
	cluster, namespace, err := inspect.connect(ctx)
	if err != nil {
		return nil, err
	}
	if request.Subject, err = findSubject(ctx, cluster, namespace, name, inspect); err != nil {
		return nil, err
	}
	request.Pods = cmp.Or(f.pods, history.PodPattern(request.Subject.Object.Target()))
	request.Resources = func(ctx context.Context) *decide.PodResources {
		snap, _, err := inspect.takeSnapshot(ctx, cluster, namespace, name)
		if err != nil {
			// The record then says that readings are missing.
			return nil
		}
		return scenario.LiveResources(snap, request.Subject.Object.Target())
	}
	record, err := past.Read(ctx, request)
	return record, asUsageIfAmbiguous(err)
}

// findSubject looks a name up. A ScaledObject that Bellows has not taken over stands for the HPA that KEDA has made.
func findSubject(
	ctx context.Context, cluster *kube.Cluster, namespace string, name client.Name, inspect *inspectFlags,
) (*past.Subject, error) {
	found, err := find(ctx, cluster, namespace, name)
	_, missing := errors.AsType[*client.NotFoundError](err)
	if missing && name.Kind == "" || err != nil && name.Kind == client.ScaledObjectKind {
		_, objects, kedaErr := inspect.takeSnapshot(ctx, cluster, namespace, name)
		if kedaErr == nil && len(objects) > 1 {
			found, err = find(ctx, cluster, namespace, client.Name{Kind: client.HPAKind, Name: objects[1].Name})
		}
	}
	if err != nil {
		return nil, err
	}
	subject, err := past.NewSubject(found, inspect.hpaStrategy)
	if err != nil {
		return nil, err
	}
	return subject, subject.Complete(ctx, cluster)
}

// asUsageIfAmbiguous makes a usage error of a query that matches several clusters, since only --prometheus-labels can
// mend that.
func asUsageIfAmbiguous(err error) error {
	if _, ambiguous := errors.AsType[*series.ClustersError](err); ambiguous {
		return usageError{err}
	}
	return err
}
