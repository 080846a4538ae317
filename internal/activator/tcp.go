package activator

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
)

func (s *service) serve(client *net.TCPConn, port string) {
	healthPaths, isHTTP := s.currentRoute().HTTP[port]
	leave, admitted := s.admit()
	switch {
	case !admitted && isHTTP:
		turnAway(client)
	case !admitted:
		reset(client)
	case isHTTP:
		s.serveHTTP(client, port, healthPaths, leave)
	default:
		defer leave()
		s.serveTCP(client, port)
	}
}

// serveTCP reads nothing while it waits, so a held connection costs no buffer, and
// a protocol in which the server speaks first works too.
func (s *service) serveTCP(client *net.TCPConn, port string) {
	pod, done, err := s.connect(context.Background(), port)
	if err != nil {
		reset(client)
		return
	}
	defer done()
	defer client.Close()
	var replying sync.WaitGroup
	replying.Go(func() { relay(client, pod) })
	relay(pod, client)
	replying.Wait()
}

// reset tells the peer that the connection failed, where a close would look like
// an empty answer.
func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0)
	_ = conn.Close()
}

const (
	idleBuffer = 1 << 10
	bulkBuffer = 64 << 10
)

var bulkBuffers = sync.Pool{New: func() any { return new([bulkBuffer]byte) }}

// relay copies one direction, and passes its end on: a half-close as such, and a
// failure as a reset.
func relay(to, from *net.TCPConn) {
	switch readErr, writeErr := copyThriftily(to, from); {
	case writeErr != nil:
		// What the other side has sent before it left is still to be delivered.
		_ = from.CloseRead()
	case errors.Is(readErr, io.EOF):
		_ = to.CloseWrite()
	default:
		reset(to)
	}
}

// copyThriftily holds a large buffer only while reads fill it.
// io.Copy would splice, which takes two descriptors more for each direction.
func copyThriftily(to io.Writer, from io.Reader) (readErr, writeErr error) {
	small := make([]byte, idleBuffer)
	var bulk *[bulkBuffer]byte
	for buffer := small; readErr == nil && writeErr == nil; {
		var n int
		if n, readErr = from.Read(buffer); n > 0 {
			_, writeErr = to.Write(buffer[:n])
		}
		if full := n == len(buffer); full && bulk == nil {
			bulk = bulkBuffers.Get().(*[bulkBuffer]byte)
			buffer = bulk[:]
		} else if !full && bulk != nil {
			bulkBuffers.Put(bulk)
			bulk, buffer = nil, small
		}
	}
	return readErr, writeErr
}
