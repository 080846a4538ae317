package activator

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"sync"
	"time"
)

const (
	retryAfter = "5"
	// requestPatience is how long a connection may be open without a request.
	requestPatience = time.Minute
	maxHeaderBytes  = 64 << 10
	// receiveWindow is how much of a request's body HTTP/2 takes in while it waits.
	receiveWindow = 64 << 10
)

// quiet drops what net/http would log of clients' and pods' misbehaviour.
var quiet = log.New(io.Discard, "", 0)

// turnAway answers without reading, since there is no room to.
func turnAway(client *net.TCPConn) {
	defer client.Close()
	_ = client.SetDeadline(time.Now().Add(100 * time.Millisecond))
	_, _ = io.WriteString(client, "HTTP/1.1 503 Service Unavailable\r\nRetry-After: "+retryAfter+"\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
	// Closing with the request unread would reset the connection, answer and all.
	_ = client.CloseWrite()
	_, _ = io.CopyN(io.Discard, client, maxHeaderBytes)
}

func unavailable(w http.ResponseWriter) {
	w.Header().Set("Retry-After", retryAfter)
	http.Error(w, "The service is starting. Try again shortly.", http.StatusServiceUnavailable)
}

// serveHTTP takes HTTP/1 and HTTP/2 without TLS, and calls leave once the
// connection is closed.
func (s *service) serveHTTP(client *net.TCPConn, port string, healthPaths []string, leave func()) {
	server := &http.Server{
		Handler:           &forwarder{s, port, healthPaths},
		Protocols:         new(http.Protocols),
		ReadHeaderTimeout: requestPatience, IdleTimeout: requestPatience, MaxHeaderBytes: maxHeaderBytes, ErrorLog: quiet,
		DisableGeneralOptionsHandler: true,
		HTTP2:                        &http.HTTP2Config{MaxReceiveBufferPerConnection: receiveWindow, MaxReceiveBufferPerStream: receiveWindow, MaxReadFrameSize: 16 << 10},
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	// It returns at once, and the connection is served on.
	_ = server.Serve(&onlyConn{conn: &watchedConn{client, sync.OnceFunc(leave)}})
}

// onlyConn is a listener that has one connection to give.
type onlyConn struct{ conn net.Conn }

func (l *onlyConn) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		err = net.ErrClosed
	}
	return conn, err
}

func (*onlyConn) Close() error   { return nil }
func (*onlyConn) Addr() net.Addr { return &net.TCPAddr{} }

type watchedConn struct {
	*net.TCPConn
	closed func()
}

func (c *watchedConn) Close() error {
	defer c.closed()
	return c.TCPConn.Close()
}

// forwarder passes requests on as they came.
type forwarder struct {
	*service
	port        string
	healthPaths []string
}

func (f *forwarder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Over HTTP/2 this sends GOAWAY. The client's next connection then goes wherever
	// the Service leads by then.
	w.Header().Set("Connection", "close")
	if slices.Contains(f.healthPaths, r.URL.Path) {
		_, _ = io.WriteString(w, "ok\n")
		return
	}
	if r.ProtoMajor == 2 {
		// Each stream takes a connection to a pod.
		leave, admitted := f.admit()
		if !admitted {
			unavailable(w)
			return
		}
		defer leave()
	}
	pod, done, err := f.connect(r.Context(), f.port)
	if err != nil {
		unavailable(w)
		return
	}
	defer done()
	forward(w, r, pod)
}

func forward(w http.ResponseWriter, r *http.Request, pod net.Conn) {
	transport := &http.Transport{
		DialContext:        func(context.Context, string, string) (net.Conn, error) { return pod, nil },
		Protocols:          new(http.Protocols),
		DisableCompression: true,
	}
	transport.Protocols.SetHTTP1(r.ProtoMajor < 2)
	transport.Protocols.SetUnencryptedHTTP2(r.ProtoMajor == 2)
	// Neither may be guessed at or held back, as a direct connection would not.
	w.Header()["Content-Type"] = nil
	_ = http.NewResponseController(w).EnableFullDuplex()
	proxy := httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: quiet, BufferPool: bodyBuffers{},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.RawQuery = "http", pod.RemoteAddr().String(), r.In.URL.RawQuery
			for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
				if values, sent := r.In.Header[name]; sent {
					r.Out.Header[name] = values
				}
			}
		},
		ModifyResponse: func(response *http.Response) error {
			// An interim response has cleared the headers, and an upgrade must not close.
			if w.Header().Del("Connection"); response.StatusCode != http.StatusSwitchingProtocols {
				w.Header().Set("Connection", "close")
			}
			return nil
		},
	}
	proxy.ServeHTTP(w, r)
}

const bodyBuffer = 8 << 10

var bodyPool = sync.Pool{New: func() any { return new([bodyBuffer]byte) }}

type bodyBuffers struct{}

func (bodyBuffers) Get() []byte       { return bodyPool.Get().(*[bodyBuffer]byte)[:] }
func (bodyBuffers) Put(buffer []byte) { bodyPool.Put((*[bodyBuffer]byte)(buffer)) }
