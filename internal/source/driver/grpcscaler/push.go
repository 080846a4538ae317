package grpcscaler

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/guard"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/queue"
)

const (
	// firstPushWait is how long a read waits for a new stream's first word, which is all that a command can see.
	firstPushWait = 200 * time.Millisecond
	// abandonedAfter is how long a stream outlasts the last read, as when its autoscaler has been deleted.
	abandonedAfter = 5 * time.Minute
	// A server may push this many times a second, and more in a burst. Flow control holds back one that is faster.
	pushRate, pushBurst = 1000, 10_000
)

// listener follows the activity that a server pushes for one autoscaler.
type listener struct {
	// current is nil before the first read. Only reads use it.
	current *stream

	mu sync.Mutex
	// latest is nil before the first push.
	latest *bool
	// sinceRead says that some push since the last read was active.
	sinceRead bool
}

// stream is one call of StreamIsActive.
type stream struct {
	client *client
	// abandon ends the stream.
	abandon *time.Timer
	// spoke is closed at the first push. ended is closed once err is set, which is nil if the server ended the stream
	// in good order.
	spoke, ended chan struct{}
	err          error
}

// withActivity combines what was pushed with any activity that the answer has from IsActive.
func (l *listener) withActivity(
	ctx context.Context, c *client, reference message, answer queue.Answer,
) (queue.Answer, error) {
	interrupted, err := l.listen(ctx, c, reference)
	if err != nil {
		return answer, err
	}
	if interrupted {
		answer.Doubt = "the stream of activity was interrupted, so a push may have been missed"
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.sinceRead:
		answer.Active = new(true)
	case answer.Active == nil:
		// The last push stands only if the server has no IsActive. One that has it may never push that it is idle.
		answer.Active = l.latest
	}
	l.sinceRead = false
	return answer, nil
}

// listen makes sure that a stream is open. interrupted says that the last one broke, and the new one is silent so far.
func (l *listener) listen(ctx context.Context, c *client, reference message) (interrupted bool, err error) {
	previous := l.current
	if previous != nil && previous.client == c && !isClosed(previous.ended) {
		previous.abandon.Reset(abandonedAfter)
		return false, nil
	}
	s := l.start(c, reference)
	l.current = s
	select {
	case <-s.spoke:
	case <-s.ended:
	case <-time.After(firstPushWait):
	case <-ctx.Done():
		return false, ctx.Err()
	}

	switch {
	case isClosed(s.spoke):
		return false, nil
	case isClosed(s.ended) && errors.Is(s.err, errUnimplemented):
		return false, source.Fail(decide.StepQuery, "the server does not implement StreamIsActive: remove push")
	case isClosed(s.ended) && s.err != nil:
		return false, s.err
	}
	return previous != nil && (previous.client != c || previous.err != nil), nil
}

func (l *listener) start(c *client, reference message) *stream {
	ctx, cancel := context.WithCancel(metadata.NewOutgoingContext(c.lifetime, c.login))
	s := &stream{
		client:  c,
		abandon: time.AfterFunc(abandonedAfter, cancel),
		spoke:   make(chan struct{}),
		ended:   make(chan struct{}),
	}
	c.streams.Go(func() {
		defer close(s.ended)
		defer s.abandon.Stop()
		defer cancel()
		s.err = guard.Do("grpc", func() error { return l.receive(ctx, s, reference) })
	})
	return s
}

func (l *listener) receive(ctx context.Context, s *stream, reference message) error {
	const method = "StreamIsActive"
	call, err := s.client.channel.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, service+method)
	if err != nil {
		return s.client.explain(ctx, method, err)
	}
	// If the request cannot be sent, RecvMsg gives the cause.
	_ = call.SendMsg(reference)
	_ = call.CloseSend()

	pace := rate.NewLimiter(pushRate, pushBurst)
	for pace.Wait(ctx) == nil {
		var push message
		if err := call.RecvMsg(&push); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return s.client.explain(ctx, method, err)
		}
		active, err := decodeActivity(push)
		if err != nil {
			return err
		}
		l.record(active)
		if !isClosed(s.spoke) {
			close(s.spoke)
		}
	}
	return ctx.Err()
}

func (l *listener) record(active bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest = &active
	l.sinceRead = l.sinceRead || active
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
