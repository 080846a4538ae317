package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/client-go/rest"
)

// proxy stands between Bellows and the API server, to record and to interfere.
type proxy struct {
	server *httptest.Server
	config *rest.Config

	mu       sync.Mutex
	fault    interceptor
	requests []*request
}

type request struct {
	time         time.Time
	method, path string
	query        url.Values
	// replicas is the count in a scale write.
	replicas int32
	code     int
}

func (r request) isScaleWrite() bool {
	return r.method == http.MethodPut && path.Base(r.path) == "scale"
}

func isWrite(r *http.Request, subresource string) bool {
	return r.Method == http.MethodPut && path.Base(r.URL.Path) == subresource
}

type requestKey struct{}

func (e *env) newProxy() *proxy {
	p := &proxy{}
	target, err := url.Parse(e.account.Host)
	e.check(err)
	// With a dialer of its own, the proxy shares no connection with those of other tests.
	account := rest.CopyConfig(e.account)
	account.Dial = new(net.Dialer).DialContext
	transport, err := rest.TransportFor(account)
	e.check(err)
	forward := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
		ModifyResponse: func(response *http.Response) error {
			p.mu.Lock()
			defer p.mu.Unlock()
			response.Request.Context().Value(requestKey{}).(*request).code = response.StatusCode
			return nil
		},
	}
	p.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		record, fault := p.record(r)
		if fault != nil && fault(w, r) {
			return
		}
		ctx := context.WithValue(r.Context(), requestKey{}, record)
		if record.isScaleWrite() {
			// Learn the outcome even if the sender is killed meanwhile.
			var cancel func()
			ctx, cancel = context.WithCancel(context.WithoutCancel(ctx))
			defer cancel()
		}
		forward.ServeHTTP(w, r.WithContext(ctx))
	}))
	e.Cleanup(func() {
		p.server.CloseClientConnections()
		p.server.Close()
	})
	p.config = &rest.Config{Host: p.server.URL}
	return p
}

// adminProxy records what someone with every right sends.
func (e *env) adminProxy() *proxy {
	admin := *e
	admin.account = e.cluster.Config
	return admin.newProxy()
}

func (p *proxy) record(r *http.Request) (*request, interceptor) {
	record := &request{time: time.Now(), method: r.Method, path: r.URL.Path, query: r.URL.Query()}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if record.isScaleWrite() {
		var scale autoscalingv1.Scale
		_ = json.Unmarshal(body, &scale)
		record.replicas = scale.Spec.Replicas
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.requests = append(p.requests, record)
	return record, p.fault
}

func (p *proxy) setInterceptor(fault interceptor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = fault
}

// seen returns the requests so far that match, in the order of their arrival.
func (p *proxy) seen(match func(request) bool) []request {
	p.mu.Lock()
	defer p.mu.Unlock()
	var matching []request
	for _, r := range p.requests {
		if match(*r) {
			matching = append(matching, *r)
		}
	}
	return slices.Clip(matching)
}

func (p *proxy) writes() []request {
	return p.seen(func(r request) bool {
		return r.method != http.MethodGet && !strings.HasSuffix(r.path, "/selfsubjectaccessreviews")
	})
}

func (p *proxy) acceptedScaleWrites(workload string) []request {
	return p.seen(func(r request) bool {
		return r.isScaleWrite() && r.code == http.StatusOK && strings.HasSuffix(r.path, "/"+workload+"/scale")
	})
}

// scaleWrites is the whole history of counts that Bellows gave a workload.
func (p *proxy) scaleWrites(workload string) (counts []int32) {
	for _, r := range p.acceptedScaleWrites(workload) {
		counts = append(counts, r.replicas)
	}
	return counts
}

func (e *env) expectScaleWrites(p *proxy, workload string, want ...int32) {
	e.Helper()
	eventually(e, "having seen the last write", true, func() bool { return len(p.scaleWrites(workload)) >= len(want) })
	if got := p.scaleWrites(workload); !slices.Equal(got, want) {
		e.Errorf("%s was scaled to %v, want %v", workload, got, want)
	}
}

func failScaleWrites(w http.ResponseWriter, r *http.Request) bool {
	if isWrite(r, "scale") {
		w.WriteHeader(http.StatusInternalServerError)
	}
	return isWrite(r, "scale")
}
