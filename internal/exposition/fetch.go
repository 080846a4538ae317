package exposition

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/bellows-autoscaler/bellows/internal/outbound"
)

// MaxPage is the most that is read of a page, both before and after decompression.
const MaxPage = 16 << 20

// accept puts first the format that every exporter has.
const accept = "text/plain;version=0.0.4,application/openmetrics-text;version=1.0.0;q=0.8," +
	"application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited;q=0.6,*/*;q=0.1"

// Refusal is an answer with a status other than 200.
type Refusal int

func (r Refusal) Error() string {
	if r >= 300 && r < 400 {
		return fmt.Sprintf("it redirects with status %d, and no redirect is followed", int(r))
	}
	return fmt.Sprintf("it answers with status %d", int(r))
}

// Fetch gets a page and parses it. It follows no redirect, and its errors hold
// nothing that the other side sent but a status code.
func Fetch(ctx context.Context, transport http.RoundTripper, url string, wanted Names) ([]Series, error) {
	series, err := fetch(ctx, transport, url, wanted)
	_, isFault := errors.AsType[Fault](err)
	_, isRefusal := errors.AsType[Refusal](err)
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil, isFault, isRefusal:
		return series, err
	case isTooLarge:
		return nil, Fault(fmt.Sprintf("the page is larger than %d MiB: serve a smaller one on another path", MaxPage>>20))
	}
	return nil, Fault(outbound.Describe(err))
}

var inflaters = sync.Pool{New: func() any { return new(gzip.Reader) }}

func fetch(ctx context.Context, transport http.RoundTripper, url string, wanted Names) ([]Series, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, http.NoBody)
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Accept": {accept}, "Accept-Encoding": {"gzip"}, "User-Agent": {"bellows"}}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, Refusal(response.StatusCode)
	}
	var page io.Reader = http.MaxBytesReader(nil, response.Body, MaxPage)
	if response.Header.Get("Content-Encoding") == "gzip" {
		inflater := inflaters.Get().(*gzip.Reader)
		defer inflaters.Put(inflater)
		if err := inflater.Reset(page); err != nil {
			return nil, err
		}
		page = http.MaxBytesReader(nil, inflater, MaxPage)
	}
	return Parse(page, response.Header.Get("Content-Type"), wanted)
}
