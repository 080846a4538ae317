package cloud

import (
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/oauth2"
)

const (
	// renewBefore is how long before its expiry a token is renewed. GKE hands out the same token until about five
	// minutes are left.
	renewBefore = 3 * time.Minute
	// retryInterval is the least time between two requests for a token.
	retryInterval = 5 * time.Second
)

var errNoToken = errors.New("the answer has no access token")

// Tokens holds an OAuth access token, and renews it before it expires. Unlike an oauth2.TokenSource it keeps to each
// caller's deadline, and uses a token for as long as it lasts if the renewal fails. It is safe for concurrent use.
type Tokens struct {
	fetch func(context.Context) (*oauth2.Token, error)

	// lock is a channel, so that a caller can stop waiting for it. It guards the fields below.
	lock  chan struct{}
	token *oauth2.Token
	// asked and err are of the latest request.
	asked time.Time
	err   error
}

// NewTokens returns Tokens that have no token yet. The errors of fetch must be safe to show. Its context tells package
// oauth2 to dial with access.
func NewTokens(access Access, fetch func(context.Context, *http.Client) (*oauth2.Token, error)) *Tokens {
	client := HTTPClient(access)
	return &Tokens{
		lock: make(chan struct{}, 1),
		fetch: func(ctx context.Context) (*oauth2.Token, error) {
			bound := *client
			bound.Transport = contextTransport{ctx, client.Transport}
			return fetch(context.WithValue(ctx, oauth2.HTTPClient, &bound), &bound)
		},
	}
}

// contextTransport ends its requests with a context. Package oauth2/jwt sends its own without one.
type contextTransport struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t contextTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	return t.next.RoundTrip(request.WithContext(t.ctx))
}

// Get returns a token that has not expired.
func (t *Tokens) Get(ctx context.Context) (*oauth2.Token, error) {
	select {
	case t.lock <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	defer func() { <-t.lock }()

	if !t.lasts(renewBefore) && time.Since(t.asked) >= retryInterval {
		t.renew(ctx)
	}
	if t.err != nil && !t.lasts(0) {
		return nil, t.err
	}
	return t.token, nil
}

func (t *Tokens) lasts(duration time.Duration) bool {
	return t.token != nil && time.Until(t.token.Expiry) > duration
}

func (t *Tokens) renew(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	token, err := t.fetch(ctx)
	t.asked = time.Now()
	switch {
	case err != nil:
		t.err = err
	case token.AccessToken == "":
		t.err = Fail(errNoToken, "the answer to the request for a token has none: check the address of that service")
	default:
		t.token = token
		t.err = nil
	}
}

// Authorize adds the token to a request.
func (t *Tokens) Authorize(request *http.Request) error {
	token, err := t.Get(request.Context())
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token.AccessToken)
	return nil
}
