package policy

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/decide"
	"github.com/bellows-autoscaler/bellows/internal/exposition"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

// pages are those that one autoscaler scrapes, each once.
type pages map[pageAddress]*source.Page

type pageAddress struct {
	port  intstr.IntOrString
	path  string
	https bool
	tls   v1alpha1.ScrapeTLS
}

// direct points a query at the source that a metric names.
func (p pages) direct(q *source.Query, from *v1alpha1.MetricSource) error {
	switch {
	case from.Scrape != nil && q.Source == decide.Pods:
		return p.scrape(q, from.Scrape)
	case from.Prometheus == nil, q.Source == decide.Resource, q.Source == decide.ContainerResource:
		return errors.New("from.scrape is for a Pods metric, and from.prometheus for a Pods, Object or External metric")
	case q.Selector != "":
		return errors.New("its selector has no effect on a Prometheus query: put the labels in the query")
	}
	q.Prometheus = &source.PromQL{Server: from.Prometheus.Server, Query: strings.TrimSpace(from.Prometheus.Query), PodLabel: cmp.Or(from.Prometheus.PodLabel, "pod")}
	return nil
}

func (p pages) scrape(q *source.Query, spec *v1alpha1.ScrapeSource) error {
	formula, err := formulaOf(q, spec)
	if err != nil {
		return err
	}
	address := pageAddress{spec.Port, cmp.Or(spec.Path, "/metrics"), spec.Scheme == corev1.URISchemeHTTPS, ptr.Deref(spec.TLS, v1alpha1.ScrapeTLS{})}
	// No port's name is all digits, so this is a number that was quoted.
	if number, err := strconv.ParseUint(spec.Port.StrVal, 10, 16); err == nil {
		address.port = intstr.FromInt32(int32(number))
	}
	page := p[address]
	if page == nil {
		if page, err = address.page(); err != nil {
			return err
		}
		p[address] = page
	}
	q.Scrape, page.Formulas = &source.Scrape{Page: page, Index: len(page.Formulas)}, append(page.Formulas, formula)
	return nil
}

func (a *pageAddress) page() (*source.Page, error) {
	if _, err := url.ParseRequestURI(a.path); err != nil || !strings.HasPrefix(a.path, "/") {
		return nil, errors.New("from.scrape.path must start with a slash, and be escaped as in a URL")
	}
	page := &source.Page{Port: a.port, Path: a.path}
	if !a.https {
		return page, nil
	}
	page.TLS = &tls.Config{ServerName: a.tls.ServerName, InsecureSkipVerify: a.tls.InsecureSkipVerify}
	if a.tls.CA != "" {
		if page.TLS.RootCAs = x509.NewCertPool(); !page.TLS.RootCAs.AppendCertsFromPEM([]byte(a.tls.CA)) {
			return nil, errors.New("from.scrape.tls.ca holds no certificate: give it as PEM, not encoded once more")
		}
	}
	return page, nil
}

func formulaOf(q *source.Query, spec *v1alpha1.ScrapeSource) (f source.Formula, err error) {
	f.Window = durationOr(spec.Window, 0)
	if spec.SeriesType != "" {
		f.Cumulative = new(spec.SeriesType == v1alpha1.SeriesCounter)
	}
	if q.Selector != "" {
		if f.Labels, err = labels.Parse(q.Selector); err != nil {
			return f, err
		}
	}
	if f.Sum, err = selectors("series", spec.Series); err != nil {
		return f, err
	}
	if len(f.Sum) == 0 {
		f.Sum = []exposition.Selector{{Name: q.Name}}
	}
	f.Divisors, err = selectors("dividedBy", spec.DividedBy)
	return f, err
}

func selectors(field string, texts []string) (all []exposition.Selector, err error) {
	for i, text := range texts {
		selector, err := exposition.ParseSelector(text)
		if err != nil {
			return nil, fmt.Errorf("from.scrape.%s[%d]: %w", field, i, err)
		}
		all = append(all, selector)
	}
	return all, nil
}
