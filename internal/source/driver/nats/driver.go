// Package nats reads a JetStream consumer, over the NATS protocol or from the servers' monitoring port.
package nats

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/types"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/connection"
	"github.com/bellows-autoscaler/bellows/internal/source/queue"
)

// globalAccount has the streams of a server that defines no accounts.
const globalAccount = "$G"

// client is one of the two ways to ask about a consumer. It is safe for concurrent use.
type client interface {
	read(ctx context.Context, p *probe, task *limiter.Task) (queue.Answer, error)
	close()
}

// probe is a consumer, with what earlier readings have found out about reaching it.
type probe struct {
	account, stream, consumer string
	// leader is the monitoring address of the server that last led the consumer.
	leader string
	// streamSkips is the number of readings that will not ask about the stream, since the login may not.
	streamSkips int
}

// New returns the driver of from.nats.
func New() source.Driver {
	return queue.NewDriver(queue.Protocol[settings, client]{
		Name:    v1alpha1.ReadFromNATS,
		Kind:    "nats",
		Compile: compile,
		Client:  connection.Client[settings, client]{Open: open, Close: client.close},
	})
}

func open(ctx context.Context, s settings, access *connection.Access) (client, error) {
	e, err := connection.ParseLocation(ctx, access, s.Location, s.parseEndpoint)
	if err != nil {
		return nil, err
	}
	if e.secure {
		s.TLS = cmp.Or(s.TLS, &connection.TLS{})
	}
	config, err := access.TLS(ctx, s.TLS)
	if err != nil {
		return nil, err
	}
	if e.protocol == protocolHTTP {
		return newMonitor(e, config, access), nil
	}
	login, err := s.login(ctx, access, e.user)
	if err != nil {
		return nil, err
	}
	return openSession(ctx, e.addresses, config, login, access)
}

func compile(from *v1alpha1.MetricSource) (*queue.Query[settings, client], error) {
	n := from.NATS
	if n == nil {
		return nil, nil
	}
	if err := cmp.Or(checkName("stream", n.Stream), checkName("consumer", n.Consumer)); err != nil {
		return nil, err
	}
	query := &queue.Query[settings, client]{
		Server: connection.Reference[settings]{Connection: n.Connection},
		NewProbe: func(types.NamespacedName) queue.Probe[client] {
			p := &probe{account: cmp.Or(n.Account, globalAccount), stream: n.Stream, consumer: n.Consumer}
			return func(ctx context.Context, c client, task *limiter.Task) (queue.Answer, error) {
				return c.read(ctx, p, task)
			}
		},
	}
	if n.Service != nil {
		query.Server.Service = &n.Service.ServiceReference
		query.Server.Settings = serviceSettings(n.Service)
	}
	return query, nil
}

// checkName refuses the names that JetStream refuses. A name becomes part of a subject, where it must remain one token.
func checkName(field, name string) error {
	isSpecial := func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(` .*>/\`, r) }
	if name == "" || strings.ContainsFunc(name, isSpecial) {
		return fmt.Errorf(`its %s needs a name without white space or any of . * > / \: `+
			"give the name, and not a subject", field)
	}
	return nil
}
