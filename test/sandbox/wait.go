package sandbox

import (
	"context"
	"fmt"
	"time"
)

const (
	pollInterval = 50 * time.Millisecond
	// startTimeout is generous because test machines are often overloaded.
	startTimeout   = 2 * time.Minute
	cleanupTimeout = 15 * time.Second
)

// waitUntil repeats check until it returns nil. On giving up it reports
// the last error from check.
func waitUntil(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var lastErr error
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if lastErr == nil || ctx.Err() == nil {
			lastErr = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (last seen: %w)", context.Cause(ctx), lastErr)
		case <-time.After(pollInterval):
		}
	}
}

// WaitUntilReady repeats check until it returns nil. It gives up as soon as the
// process ends, and never leaves one running that is not ready.
func (p *Process) WaitUntilReady(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-p.done:
			cancel(fmt.Errorf("ended while starting, %s", p.cmd.ProcessState))
		case <-ctx.Done():
		}
	}()
	if err := waitUntil(ctx, check); err != nil {
		p.Kill()
		return p.withLogTail(err)
	}
	return nil
}
