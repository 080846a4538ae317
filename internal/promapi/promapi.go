// Package promapi asks a Prometheus server, within limits and without ever
// repeating what a server that is no Prometheus answered.
package promapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/config"
	"github.com/prometheus/common/model"

	"github.com/bellows-autoscaler/bellows/internal/outbound"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

const (
	// An answer is read up to these sizes, after decompression.
	maxInstantAnswer, maxRangeAnswer = 4 << 20, 64 << 20
	// pagePoints stays under the 11,000 points that Prometheus allows a series.
	pagePoints = 10_000
	// maxPoints bounds a whole range query, over all its series.
	maxPoints   = 10_000_000
	pageTimeout = 2 * time.Minute
)

// Client is a connection to one server.
type Client struct{ api v1.API }

// New takes the server's address, and settings in the format of Prometheus's
// own http_config. It follows no redirect.
func New(address string, settings config.HTTPClientConfig) (*Client, error) {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("the address is not one such as http://prometheus:9090")
	}
	if err := settings.Validate(); err != nil {
		return nil, err
	}
	settings.FollowRedirects = false
	client, err := config.NewClientFromConfig(settings, "bellows", config.WithUserAgent("bellows"), config.WithDialContextFunc(outbound.Dial))
	if err != nil {
		return nil, err
	}
	client.Transport = limited{client.Transport}
	raw, err := api.NewClient(api.Config{Address: address, Client: client})
	if err != nil {
		return nil, err
	}
	return &Client{v1.NewAPI(raw)}, nil
}

type limited struct{ next http.RoundTripper }

func (l limited) RoundTrip(r *http.Request) (*http.Response, error) {
	limit := int64(maxInstantAnswer)
	if strings.HasSuffix(r.URL.Path, "/query_range") {
		limit = maxRangeAnswer
	}
	response, err := l.next.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, limit)
	}
	return response, err
}

// Instant evaluates a query at one moment, or at the server's present if that is
// zero. A scalar comes back as a vector of one.
func (c *Client) Instant(ctx context.Context, query string, at time.Time) (vector model.Vector, warnings []string, err error) {
	value, warnings, _, err := c.api.Query(ctx, query, at)
	if err != nil {
		return nil, nil, explain(err)
	}
	switch v := value.(type) {
	case model.Vector:
		return v, warnings, nil
	case *model.Scalar:
		return model.Vector{{Value: v.Value, Timestamp: v.Timestamp}}, warnings, nil
	}
	return nil, nil, errors.New("the query gives a range or a string, not a number for each series: wrap it in a function such as rate or avg_over_time")
}

// Range is the moments of a range query.
type Range = v1.Range

// Range evaluates a query over any length of time, a page at a time.
func (c *Client) Range(ctx context.Context, query string, whole Range) (all model.Matrix, warnings []string, err error) {
	byLabels, points := map[model.Fingerprint]*model.SampleStream{}, 0
	for page := whole; !page.Start.After(whole.End); page.Start = page.End.Add(whole.Step) {
		if page.End = page.Start.Add((pagePoints - 1) * whole.Step); page.End.After(whole.End) {
			page.End = whole.End
		}
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		value, warned, _, err := c.api.QueryRange(ctx, query, page)
		cancel()
		if err != nil {
			return nil, nil, explain(err)
		}
		warnings = append(warnings, warned...)
		matrix, _ := value.(model.Matrix)
		for _, stream := range matrix {
			if known := byLabels[stream.Metric.Fingerprint()]; known != nil {
				known.Values = append(known.Values, stream.Values...)
			} else {
				byLabels[stream.Metric.Fingerprint()], all = stream, append(all, stream)
			}
			if points += len(stream.Values); points > maxPoints {
				return nil, nil, fmt.Errorf("the query gives more than %d points: add the series up in it, or take a coarser step", maxPoints)
			}
		}
	}
	return all, warnings, nil
}

// RejectedError is a server's complaint about a query. It is the one error that
// holds the server's own words.
type RejectedError struct{ Complaint string }

func (e *RejectedError) Error() string { return "the server rejects the query: " + e.Complaint }

// explain words a failure with its cure.
func explain(err error) error {
	if tooLarge, is := errors.AsType[*http.MaxBytesError](err); is {
		return fmt.Errorf("the answer is larger than %d MiB: narrow the query", tooLarge.Limit>>20)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("the server did not answer in time")
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach the server (%s): check its address and certificates", outbound.Describe(failed))
	}
	refusal, ok := errors.AsType[*v1.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return context.Canceled
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the answer is cut short")
	case !ok, refusal.Type == v1.ErrBadResponse && !statusOnly.MatchString(refusal.Msg):
		return errors.New("the answer is not that of a Prometheus: check the address, with any path prefix")
	case refusal.Type == v1.ErrBadData:
		return &RejectedError{text.Line(refusal.Msg, 300)}
	case statusOnly.MatchString(refusal.Msg):
		return fmt.Errorf("the server answers with status %s: check the address and the credentials", refusal.Msg[len(refusal.Msg)-3:])
	}
	return errors.New("the server could not evaluate the query: run it there to see why")
}

var statusOnly = regexp.MustCompile(`^(client error:|server error:|bad response code) \d{3}$`)
