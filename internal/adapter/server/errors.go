package server

import (
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/bellows-autoscaler/bellows/internal/adapter/rules"
	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
)

// An error's message ends up in an HPA's conditions, where a tenant reads it. So it names the rule and the step, and
// leaves the query and Prometheus's own words to the log.

var errStarting = apierrors.NewServiceUnavailable("the adapter is still asking Prometheus which metrics exist")

func notFound(format string, args ...any) error {
	return statusError(http.StatusNotFound, metav1.StatusReasonNotFound, fmt.Sprintf(format, args...))
}

// failed returns a 500. A 503 is how the aggregation layer tells callers that the adapter itself is down.
func failed(format string, args ...any) error {
	return statusError(http.StatusInternalServerError, metav1.StatusReasonInternalError, fmt.Sprintf(format, args...))
}

func statusError(code int32, reason metav1.StatusReason, message string) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message,
	}}
}

// lookupFailure words why a catalog has no such metric.
func lookupFailure(err error) error {
	if missing, ok := errors.AsType[*rules.NotFoundError](err); ok && missing.Step == rules.NotListed {
		return failed("%v", err)
	}
	return notFound("%v", err)
}

// queryFailure words why the rule at a path gave no answer.
func queryFailure(path string, err error) error {
	if bad, ok := errors.AsType[*rules.RequestError](err); ok {
		return apierrors.NewBadRequest(bad.Message)
	}
	if _, rejected := errors.AsType[*promapi.RejectedError](err); rejected {
		err = errors.New("the server rejects it, and the adapter's log says why")
	}
	return failed("the Prometheus query of %s gave no value: %v", path, err)
}

// listFailure hides the API server's status, since its Forbidden would read as a verdict on the caller.
func listFailure(resource string, err error) error {
	return failed("the adapter cannot read %s: %v", resource, err)
}
