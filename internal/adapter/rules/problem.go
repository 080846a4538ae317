package rules

import (
	"errors"
	"strings"
)

// Reason is a kind of problem.
type Reason string

// These keep a configuration from loading.
const (
	Unreadable         Reason = "Unreadable"
	UnknownField       Reason = "UnknownField"
	MissingField       Reason = "MissingField"
	InvalidSeriesQuery Reason = "InvalidSeriesQuery"
	InvalidRegexp      Reason = "InvalidRegexp"
	InvalidFilter      Reason = "InvalidFilter"
	InvalidTemplate    Reason = "InvalidTemplate"
	MalformedQuery     Reason = "MalformedQuery"
)

// These let it load, though a rule will not do what its author meant.
const (
	// NotPromQL is a query that only a server with a dialect of its own can accept.
	NotPromQL Reason = "NotPromQL"
	// ForeignTemplate is {{ }} in a query, which reaches Prometheus as it is.
	ForeignTemplate Reason = "ForeignTemplate"
	// IgnoresRequest is a query that leaves out the request's namespace, and so reads every namespace.
	IgnoresRequest Reason = "IgnoresRequest"
	// LosesObject is a query whose result cannot have the label that names the object.
	LosesObject Reason = "LosesObject"
	// HyphenatedName is a name such as queue-depth, which PromQL reads as a subtraction.
	HyphenatedName Reason = "HyphenatedName"
	// NoNamespace is a rule that needs a label for the namespace, and maps none.
	NoNamespace Reason = "NoNamespace"
	// UnknownGroup is a reference in name.as to a group that name.matches does not have.
	UnknownGroup Reason = "UnknownGroup"
	// NeverMatches is a rule whose filters refuse the only series that it selects.
	NeverMatches Reason = "NeverMatches"
	// Shadowed is a rule whose only name a later rule gives too.
	Shadowed Reason = "Shadowed"
	// NoEffect is a field that is ignored.
	NoEffect Reason = "NoEffect"
	// UnknownResource is an override for a resource that the cluster does not have. Only discovery finds it.
	UnknownResource Reason = "UnknownResource"
)

// Problem is a mistake in a configuration.
type Problem struct {
	Reason Reason
	// Path is the field as its author wrote it, such as rules[2].name.as or rules.custom[0].metricsQuery. It is empty
	// for the whole document.
	Path string
	// Message is a clause, and Fix a sentence without its full stop. Both may quote the configuration.
	Message, Fix string
	// Fatal means that the configuration is refused.
	Fatal bool
}

func (p Problem) Error() string { return p.Cause() + ". " + p.Fix }

// Cause is the path and the message, without the fix.
func (p Problem) Cause() string { return strings.TrimPrefix(p.Path+": ", ": ") + p.Message }

// Problems are in the order of the rules.
type Problems []Problem

// Err joins the fatal problems, and is nil if there is none.
func (ps Problems) Err() error {
	var fatal []error
	for _, p := range ps {
		if p.Fatal {
			fatal = append(fatal, p)
		}
	}
	return errors.Join(fatal...)
}
