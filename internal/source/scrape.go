package source

import (
	"crypto/tls"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/bellows-autoscaler/bellows/internal/exposition"
)

// Scrape is one of the formulas of a page.
type Scrape struct {
	// Page is shared by those metrics of an autoscaler that read the same one.
	Page  *Page
	Index int
}

// Formula returns the metric's own.
func (s *Scrape) Formula() *Formula { return &s.Page.Formulas[s.Index] }

// Page is what each pod serves at some port and path, and what to make of it.
type Page struct {
	Port intstr.IntOrString
	// Path starts with a slash, and may have a query.
	Path string
	// TLS is nil for plain HTTP.
	TLS      *tls.Config
	Formulas []Formula
}

// Formula gives a pod's sample from the series on its page.
type Formula struct {
	// The series that match Sum are added up. If there are Divisors, the sum is
	// divided by theirs. Labels narrows both.
	Sum, Divisors []exposition.Selector
	Labels        labels.Selector
	// Cumulative overrides what the page says of the series' type.
	Cumulative *bool
	// Window is the time over which scrapes are averaged.
	Window time.Duration
}
