package grpcscaler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/queue"
)

// maxMetrics bounds the calls that a server can make one read take.
const maxMetrics = 16

var (
	errMetricCount = source.Fail(decide.StepQuery,
		"the server lists no metric, or over %d: check the metadata, and the server's log", maxMetrics)
	errNoTarget = source.Fail(decide.StepQuery,
		"the server gives no target of at least 0.001: check the metadata, or remove useServerTarget")
	errNoValue = source.Fail(decide.StepQuery,
		"the server gives no value for one of its metrics: check the metadata, and the server's log")
	errInvalidValue = source.Fail(decide.StepQuery,
		"the server gives a value that is negative or not finite: check the server's log")
)

// probe reads the server for one autoscaler.
type probe struct {
	spec       *v1alpha1.GRPCSource
	autoscaler types.NamespacedName
	// reference is the encoded name, namespace and metadata that the read in progress sends with each call.
	reference message
	pushes    listener
}

func (p *probe) read(ctx context.Context, c *client, _ *limiter.Task) (queue.Answer, error) {
	metadata := map[string]string{}
	maps.Copy(metadata, p.spec.Metadata)
	maps.Copy(metadata, c.secretMetadata)
	p.reference = encodeReference(p.autoscaler.Name, p.autoscaler.Namespace, metadata)
	answer, err := p.busiestMetric(ctx, c)
	if err != nil {
		return answer, err
	}
	polled, err := c.call(ctx, "IsActive", p.reference)
	switch {
	case err == nil:
		active, err := decodeActivity(polled)
		if err != nil {
			return answer, err
		}
		answer.Active = &active
	case !errors.Is(err, errUnimplemented):
		return answer, err
	case !p.spec.Push:
		return answer, source.Fail(decide.StepQuery,
			"the server does not implement IsActive: if it pushes its activity, set push")
	}
	if !p.spec.Push {
		return answer, nil
	}
	return p.pushes.withActivity(ctx, c, p.reference, answer)
}

// busiestMetric returns the one of the server's metrics that asks for the most replicas.
func (p *probe) busiestMetric(ctx context.Context, c *client) (busiest queue.Answer, err error) {
	targets, err := c.figures(ctx, "GetMetricSpec", p.reference)
	if err != nil {
		return busiest, err
	}
	if len(targets) == 0 || len(targets) > maxMetrics {
		return busiest, errMetricCount
	}
	most := -1.0
	for i, target := range targets {
		var answer queue.Answer
		answer.Waiting, err = p.value(ctx, c, target.metric)
		if err != nil {
			return busiest, err
		}
		load := answer.Waiting
		if p.spec.UseServerTarget {
			if !source.Finite(target.number) || target.number < 0.001 {
				return busiest, errNoTarget
			}
			answer.Target = target.number
			load /= target.number
		}
		if len(targets) > 1 {
			// The metric's name is the server's text.
			answer.Note = fmt.Sprintf("this is metric %d of the server's %d, which asks for the most",
				i+1, len(targets))
		}
		if load > most {
			most = load
			busiest = answer
		}
	}
	return busiest, nil
}

// value adds up a metric's values, as an HPA does with the series of an External metric.
func (p *probe) value(ctx context.Context, c *client, metric string) (sum float64, err error) {
	values, err := c.figures(ctx, "GetMetrics", encodeMetricRequest(p.reference, metric))
	if err != nil {
		return 0, err
	}
	if len(values) == 0 {
		return 0, errNoValue
	}
	// A server may answer with all its metrics, or with a name other than the one that it was asked for.
	named := slices.ContainsFunc(values, func(value figure) bool { return value.metric == metric })
	for _, value := range values {
		if named && value.metric != metric {
			continue
		}
		if !source.Finite(value.number) || value.number < 0 {
			return 0, errInvalidValue
		}
		sum += value.number
	}
	return sum, nil
}

func (c *client) figures(ctx context.Context, method string, request message) ([]figure, error) {
	answer, err := c.call(ctx, method, request)
	if err != nil {
		return nil, err
	}
	return decodeFigures(answer)
}
