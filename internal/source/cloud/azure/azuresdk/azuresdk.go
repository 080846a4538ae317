// Package azuresdk fits the clients of Azure's SDK to a connection.
package azuresdk

import (
	"context"
	"errors"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	azlog "github.com/Azure/azure-sdk-for-go/sdk/azcore/log"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/bellows-autoscaler/bellows/internal/source/cloud"
	"github.com/bellows-autoscaler/bellows/internal/source/connection"
)

// silence undoes $AZURE_SDK_GO_LOGGING, with which the SDK prints its requests and its errors.
var silence = sync.OnceFunc(func() { azlog.SetListener(nil) })

// Options returns the options for a client that dials with access, and logs nothing. It does not retry, since the next
// evaluation does, and a service that throttles must not be asked again at once.
func Options(ctx context.Context, access *connection.Access, secure *connection.TLS) (azcore.ClientOptions, error) {
	silence()
	config, err := access.TLS(ctx, secure)
	if err != nil {
		return azcore.ClientOptions{}, err
	}
	return azcore.ClientOptions{
		Transport: access.HTTPClient(config),
		Retry:     policy.RetryOptions{MaxRetries: -1},
		Telemetry: policy.TelemetryOptions{ApplicationID: "bellows"},
	}, nil
}

// Credential is an azcore.TokenCredential for one resource. It ignores any other that a server asks a token for.
type Credential struct{ Tokens *cloud.Tokens }

// GetToken implements azcore.TokenCredential.
func (c Credential) GetToken(ctx context.Context, _ policy.TokenRequestOptions) (azcore.AccessToken, error) {
	token, err := c.Tokens.Get(ctx)
	if err != nil {
		return azcore.AccessToken{}, err
	}
	return azcore.AccessToken{Token: token.AccessToken, ExpiresOn: token.Expiry}, nil
}

// Refusal returns the HTTP status and the code in an SDK's error. The status is 0 if the server has refused nothing. A
// server chooses the code, so it is for comparing and not for showing.
func Refusal(err error) (status int, code string) {
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return refusal.StatusCode, refusal.ErrorCode
	}
	return 0, ""
}
