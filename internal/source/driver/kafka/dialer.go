package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/bellows-autoscaler/bellows/internal/source/connection"
)

const (
	// silenceTimeout is how long a broker may take over a dial, or over an answer. It is under brokerTimeout, so that a
	// request that any broker can answer has time to try another.
	silenceTimeout = 2 * time.Second
	// silenceInterval is how long a broker that did not answer is passed over. It spans the requests of a read.
	silenceInterval = 10 * time.Second
)

// errSilentBroker makes the library try another broker. Given a context's own error, it would give up the request.
var errSilentBroker = &net.OpError{Op: "dial", Err: syscall.ETIMEDOUT}

// dialer keeps a broker that hangs, or whose node has died, from using up the time of every request that is sent to it.
type dialer struct {
	access *connection.Access
	tls    *tls.Config

	mu sync.Mutex
	// silent has the time at which each address last failed to answer.
	silent map[string]time.Time
}

func (d *dialer) dial(ctx context.Context, _, address string) (net.Conn, error) {
	if d.isSilent(address) {
		return nil, errSilentBroker
	}
	ctx, cancel := context.WithTimeoutCause(ctx, silenceTimeout, errSilentBroker)
	defer cancel()
	conn, err := d.access.DialTLS(ctx, address, d.tls)
	if err == nil || !errors.Is(context.Cause(ctx), errSilentBroker) {
		return conn, err
	}
	d.markSilent(address)
	return nil, errSilentBroker
}

// OnBrokerRead implements kgo.HookBrokerRead. The kernel goes on accepting connections for a broker that hangs.
func (d *dialer) OnBrokerRead(broker kgo.BrokerMetadata, _ int16, received int, _, waited time.Duration, err error) {
	// The library starts its deadline just before it starts to count.
	if err != nil && received == 0 && waited >= silenceTimeout*9/10 {
		d.markSilent(net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))))
	}
}

func (d *dialer) markSilent(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.silent[address] = time.Now()
}

func (d *dialer) isSilent(address string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.silent, func(_ string, since time.Time) bool { return time.Since(since) >= silenceInterval })
	_, found := d.silent[address]
	return found
}
