// Package database is the common part of the drivers that read one number with an SQL query. The query is a tenant's
// text, and the server may be shared with other tenants.
package database

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/connection"
	"github.com/bellows-autoscaler/bellows/internal/source/queue"
)

// seats bounds the queries that run on a server at once, each of which takes a connection. There are this many for
// fast queries and as many for slow ones, and a namespace gets a third of each.
const seats = 6

// Dialect is what is particular to one kind of database.
type Dialect struct {
	// Name and Kind are as in queue.Protocol.
	Name, Kind string
	// Source returns the dialect's field of a metric's source.
	Source func(from *v1alpha1.MetricSource) *v1alpha1.SQLSource
	// CheckQuery, unless it is nil, refuses further queries.
	CheckQuery func(query string) error
	// NewConnector does no I/O.
	NewConnector func(server *Server) (Connector, error)
}

// NewDriver returns the driver for a dialect.
func NewDriver(dialect Dialect) source.Driver {
	return queue.NewDriver(queue.Protocol[settings, *pool]{
		Name:    dialect.Name,
		Kind:    dialect.Kind,
		Compile: dialect.compile,
		Client:  connection.Client[settings, *pool]{Open: dialect.open, Close: (*pool).close, Seats: seats},
	})
}

// selectStatement matches the start of a query. Other statements can leave a read-only transaction, lift the time limit
// or run a program. A comment may come first only if every dialect ends it at the same place, and none executes it.
var selectStatement = regexp.MustCompile(`(?i)^(\s|\(|--[^\r\n]*\r?\n|/\*[^*/!]*\*/)*(select|with)\b`)

func (d Dialect) compile(from *v1alpha1.MetricSource) (*queue.Query[settings, *pool], error) {
	spec := d.Source(from)
	if spec == nil {
		return nil, nil
	}
	if !selectStatement.MatchString(spec.Query) || strings.ContainsRune(spec.Query, 0) {
		return nil, errors.New("query must be one SELECT: start it with SELECT or WITH")
	}
	if d.CheckQuery != nil {
		if err := d.CheckQuery(spec.Query); err != nil {
			return nil, err
		}
	}

	server := connection.Reference[settings]{Connection: spec.Connection}
	if spec.Service != nil {
		server.Service = &spec.Service.ServiceReference
		server.Settings.Address, server.Settings.Login, server.Settings.TLS = connection.ServiceSettings(server.Service)
		server.Settings.Database = spec.Service.Database
	}
	probe := func(ctx context.Context, p *pool, task *limiter.Task) (queue.Answer, error) {
		number, err := p.read(ctx, spec.Query, task)
		return queue.Answer{Waiting: number}, err
	}
	return &queue.Query[settings, *pool]{
		Server:     server,
		NewProbe:   func(types.NamespacedName) queue.Probe[*pool] { return probe },
		NoInFlight: true,
		NoArrivals: true,
	}, nil
}
