package exposition

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/bellows-autoscaler/bellows/internal/outbound"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
)

// maxPage is the most bytes that are read of a page, both before and after decompression.
const maxPage = 16 << 20

const (
	textFormat        = "text/plain;version=0.0.4"
	openMetricsFormat = openMetricsType + ";version=1.0.0"
	protobufFormat    = protobufType + ";proto=io.prometheus.client.MetricFamily;encoding=delimited"

	// accept prefers the text format, which every exporter supports.
	accept = textFormat + "," + openMetricsFormat + ";q=0.8," + protobufFormat + ";q=0.6,*/*;q=0.1"
	// acceptNative prefers protobuf, the only format that has native histograms.
	acceptNative = protobufFormat + "," + textFormat + ";q=0.8," + openMetricsFormat + ";q=0.6,*/*;q=0.1"
)

// StatusError is a response with an HTTP status other than 200.
type StatusError int

func (e StatusError) Error() string {
	if e >= 300 && e < 400 {
		return fmt.Sprintf("it redirects with status %d, and no redirect is followed", int(e))
	}
	return fmt.Sprintf("it answers with status %d", int(e))
}

// Request says which page to get, and what to do with it.
type Request struct {
	Transport http.RoundTripper
	URL       string
	// Close asks that the connection not be kept for the next request.
	Close bool
	// Uncompressed asks for the page as it is, which takes more of the network and less CPU at both ends.
	Uncompressed bool
	// Task bounds the memory and the CPU that reading the page takes.
	Task   *limiter.Task
	Wanted Names
	// Native asks for native histograms too. See Series.Buckets.
	Native bool
	// An error from Visit is returned only if it is a PageError or limiter.ErrNoMemory.
	Visit Visitor
}

// Fetch gets and parses a page, and returns the time at which the response began. It follows no redirect. Its errors
// contain nothing that the server sent, except a status code. If ctx has ended, the error is the cause of that.
func Fetch(ctx context.Context, r Request) (answered time.Time, err error) {
	answered, err = fetch(ctx, r)
	_, isPageError := errors.AsType[PageError](err)
	_, isStatus := errors.AsType[StatusError](err)
	_, isTooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case isPageError, isStatus, errors.Is(err, limiter.ErrNoMemory):
	case isTooLarge:
		err = PageError(fmt.Sprintf("the page is larger than %d MiB: serve a smaller one on another path", maxPage>>20))
	default:
		err = outbound.Sanitize(err)
	}
	return answered, err
}

func fetch(ctx context.Context, r Request) (time.Time, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.URL, http.NoBody)
	if err != nil {
		return time.Time{}, err
	}
	request.Close = r.Close
	request.Header = http.Header{"Accept": {accept}, "Accept-Encoding": {"gzip"}, "User-Agent": {"bellows"}}
	if r.Native {
		request.Header.Set("Accept", acceptNative)
	}
	if r.Uncompressed {
		request.Header.Set("Accept-Encoding", "identity")
	}
	response, err := r.Transport.RoundTrip(request)
	if err != nil {
		return time.Time{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return time.Time{}, StatusError(response.StatusCode)
	}
	answered := time.Now()
	return answered, read(ctx, r, response)
}

// These are the most memory that reading a page takes. Text needs a read buffer, a line, a TYPE line and the labels.
// Compression and protobuf, whose buffer grows by doubling, each add to that.
const (
	textBuffers     = 4 * maxLine
	gzipBuffers     = 96 << 10
	protobufBuffers = 2 * maxFamily
)

var inflaters = sync.Pool{New: func() any { return new(gzip.Reader) }}

func read(ctx context.Context, r Request, response *http.Response) error {
	mediaType := mediaTypeOf(response.Header.Get("Content-Type"))
	compressed := response.Header.Get("Content-Encoding") == "gzip"
	buffers := textBuffers
	if compressed {
		buffers += gzipBuffers
	}
	if mediaType == protobufType {
		buffers += protobufBuffers
	}
	if err := r.Task.Admit(ctx, buffers); err != nil {
		return err
	}

	page := r.Task.Reader(http.MaxBytesReader(nil, response.Body, maxPage))
	if compressed {
		inflater := inflaters.Get().(*gzip.Reader)
		defer inflaters.Put(inflater)
		if err := inflater.Reset(page); err != nil {
			return err
		}
		page = yielding{r.Task, http.MaxBytesReader(nil, inflater, maxPage)}
	}
	p := parser{wanted: r.Wanted, visit: r.Visit, yield: r.Task.Yield, knownLength: response.ContentLength >= 0}
	p.native = r.Native
	return p.parse(page, mediaType)
}

// yielding lets other tasks run while a page is decompressed, since one read from the network may expand to megabytes.
type yielding struct {
	task *limiter.Task
	page io.Reader
}

func (y yielding) Read(p []byte) (int, error) {
	if err := y.task.Yield(); err != nil {
		return 0, err
	}
	return y.page.Read(p)
}
