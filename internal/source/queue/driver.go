// Package queue is the common part of the drivers that read a queue or a database directly. Such a driver states its
// Protocol. This package adds grants, shared clients and requests, rates, and errors that are safe to show.
package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/connection"
)

// Protocol is what is particular to one kind of server. S is its block in a connection, and C its client.
type Protocol[S connection.Settings, C any] struct {
	// Name is the ReadFrom constant, and Kind the key of the block in a connection.
	Name, Kind string
	// Compile returns nil for another driver's source. It does no I/O.
	Compile func(from *v1alpha1.MetricSource) (*Query[S, C], error)
	connection.Client[S, C]
}

// Query is a compiled source.
type Query[S connection.Settings, C any] struct {
	Server connection.Reference[S]
	// NewProbe returns the function that reads the queue. autoscaler is set only if PerAutoscaler is.
	NewProbe func(autoscaler types.NamespacedName) Probe[C]
	// PerAutoscaler says that the answer depends on who asks, so that it cannot be shared.
	PerAutoscaler bool
	// NoInFlight and NoArrivals say that the source can never give these figures, so that lint can refuse to count
	// them.
	NoInFlight, NoArrivals bool
	// MinInterval is the least time between two requests, for a service that bills or throttles them.
	MinInterval time.Duration
}

// Probe reads one queue, and must consume, create and join nothing. It is never called concurrently, so it may remember
// earlier answers. Only a *source.StepError is shown as it is: any other error is taken for a failure of the network.
type Probe[C any] func(ctx context.Context, client C, task *limiter.Task) (Answer, error)

// Driver implements source.Driver and connection.User for a Protocol.
type Driver[S connection.Settings, C any] struct {
	protocol Protocol[S, C]
	file     *connection.File
}

// NewDriver returns a driver that knows no connection.
func NewDriver[S connection.Settings, C any](protocol Protocol[S, C]) *Driver[S, C] {
	return &Driver[S, C]{protocol: protocol}
}

// Name implements source.Driver.
func (d *Driver[S, C]) Name() string { return d.protocol.Name }

// Kind implements connection.User.
func (d *Driver[S, C]) Kind() string { return d.protocol.Kind }

// CheckSettings implements connection.User.
func (*Driver[S, C]) CheckSettings(block []byte) error {
	_, err := connection.Decode[S](block)
	return err
}

// UseFile implements connection.User.
func (d *Driver[S, C]) UseFile(file *connection.File) { d.file = file }

// compiled implements source.Compiled.
type compiled[S connection.Settings, C any] struct {
	*Query[S, C]
	counting
	// key is equal for queries that have the same answer.
	key    string
	traits source.Traits
	driver *Driver[S, C]
}

func (c *compiled[S, C]) Traits() source.Traits { return c.traits }

// Compile implements source.Driver.
func (d *Driver[S, C]) Compile(
	spec *v1alpha1.MetricSpec, metric *source.Query, _ []source.Query,
) (source.Compiled, error) {
	if spec.From == nil {
		return nil, nil
	}
	query, err := d.protocol.Compile(spec.From)
	if query == nil || err != nil {
		return nil, err
	}
	count := cmp.Or(ptr.Deref(spec.Queue, v1alpha1.Queue{}).Count, v1alpha1.CountWaitingAndInFlight)
	switch {
	case metric.Source != decide.External:
		return nil, fmt.Errorf("%s is a source for an External metric", d.protocol.Name)
	case metric.Selector != "":
		return nil, fmt.Errorf("its selector has no effect on %s: remove it", d.protocol.Name)
	case (query.Server.Connection == "") == (query.Server.Service == nil):
		return nil, errors.New("its source needs either a connection or a service")
	case count == v1alpha1.CountInFlight && query.NoInFlight, count == v1alpha1.CountArrivalRate && query.NoArrivals:
		return nil, fmt.Errorf("queue.count is %s, which this %s source does not give: remove queue.count",
			count, d.protocol.Name)
	}
	key, err := json.Marshal(spec.From)
	if err != nil {
		return nil, err
	}

	timing := source.Timing{Period: query.MinInterval}
	if count == v1alpha1.CountArrivalRate {
		timing.Window = rateWindow
	}
	// With the administrator's file, a command can read a connection from wherever it runs.
	traits := source.Traits{Timing: timing, ControllerOnly: d.file == nil || query.Server.Service != nil}
	if !query.NoArrivals {
		traits.RateWindow = rateWindow
	}
	return &compiled[S, C]{
		Query:    query,
		counting: counting{count: count, anyWorkWakes: spec.WakeAbove == nil || spec.WakeAbove.IsZero()},
		key:      string(key),
		traits:   traits,
		driver:   d,
	}, nil
}

// Open implements source.Driver.
func (d *Driver[S, C]) Open(runtime *source.Runtime) (source.Reader, error) {
	return &reader[S, C]{
		protocol: &d.protocol,
		servers:  connection.NewDirectory(runtime, d.file, d.protocol.Kind, d.protocol.Client),
		answers:  source.NewShared[string, *sample](runtime),
		memory:   runtime.Limits.Kept,
		watches:  map[watchKey]*watch[C]{},
	}, nil
}
