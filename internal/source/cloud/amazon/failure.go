package amazon

import (
	"errors"

	"github.com/aws/smithy-go"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/cloud"
)

// ErrNoRegion is the failure for a request that needs a region, where none is known.
var ErrNoRegion = source.Fail(decide.StepLogin, "Amazon's region is not known: set region")

const (
	checkKeys   = "Amazon does not accept the keys: check them, the region, and this node's clock"
	renewKeys   = "Amazon says that the credentials have expired: renew them"
	checkIssuer = "Amazon does not accept the service account's token: " +
		"check that the cluster is an OIDC provider in IAM"
)

// loginFailures explains the error codes with which Amazon's services refuse a login.
var loginFailures = map[string]string{
	"InvalidClientTokenId":        checkKeys,
	"UnrecognizedClientException": checkKeys,
	"SignatureDoesNotMatch":       checkKeys,
	"InvalidSignatureException":   checkKeys,
	"InvalidSecurity":             checkKeys,
	"RequestExpired":              checkKeys,
	"ExpiredToken":                renewKeys,
	"ExpiredTokenException":       renewKeys,
	"InvalidIdentityToken":        checkIssuer,
	"IDPRejectedClaim":            checkIssuer,
	"IDPCommunicationError":       checkIssuer,
}

// ErrorCode returns the code in an SDK's error, or "". A server chooses it, so it is for comparing and not for showing.
func ErrorCode(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

type statusError interface {
	error
	HTTPStatusCode() int
}

// Status returns the HTTP status in an SDK's error, or 0 if there was no answer.
func Status(err error) int {
	if answer, ok := errors.AsType[statusError](err); ok {
		return answer.HTTPStatusCode()
	}
	return 0
}

// RefusedLogin explains an SDK's error if it says that the credentials are not accepted, and otherwise returns nil.
func RefusedLogin(err error) error {
	if message, ok := loginFailures[ErrorCode(err)]; ok {
		return cloud.Fail(err, "%s", message)
	}
	return nil
}

// explain puts a failure to get credentials in Bellows's own words. The SDK's errors name accounts, roles and files.
func explain(err error) error {
	if refused := RefusedLogin(err); refused != nil {
		return refused
	}
	if ErrorCode(err) == "AccessDenied" {
		return cloud.Fail(err, "Amazon refuses to let Bellows assume the role: "+
			"check the role's trust policy, and any external ID")
	}
	if status := Status(err); status != 0 {
		return cloud.Fail(err, "Amazon answers the request for credentials with status %d: "+
			"check the role of Bellows's service account", status)
	}
	return cloud.Unanswered(err, "Amazon")
}
