package scrape

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/exposition"
)

func familyOf(name string) string { return strings.TrimSuffix(name, bucketSuffix) }

// withClassicForms returns the selectors, followed by one for the classic buckets of each that names a whole histogram.
// mayBeNative says that there was any such selector.
func withClassicForms(selectors []exposition.Selector) (all []exposition.Selector, mayBeNative bool) {
	all = slices.Clip(selectors)
	for _, selector := range selectors {
		if selector.Name == familyOf(selector.Name) {
			selector.Name += bucketSuffix
			all = append(all, selector)
		}
	}
	return all, len(all) > len(selectors)
}

// latency adds up the histograms of the pods, as of their last finished scrapes. needsScrape says that some pod would
// have rates after one more.
func (p *page) latency(
	r *round, formulaKey string, target *source.ScaleTarget,
) (reading decide.Reading, needsScrape bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var (
		sum              source.Requests
		measured, failed int
		reason           error
	)
	for i, endpoint := range target.Endpoints {
		if !isScraped(target, i) || target.Pods[i].Ready != decide.Ready {
			continue
		}
		rates, err := p.pods[endpoint.UID].requestRates(formulaKey, r.maxAge)
		switch {
		case err == nil:
			sum.Add(rates)
			measured++
			continue
		case errors.Is(err, errNoRateYet), errors.Is(err, errNewFormula):
			needsScrape = true
		default:
			failed++
			if failed == 1 {
				reason = nil
			}
		}
		if reason == nil {
			reason = fmt.Errorf("pod %s: %w", target.Pods[i].Name, err)
		}
	}
	if measured == 0 && reason != nil {
		return reading, needsScrape, fmt.Errorf("no pod gives its latency; %w", reason)
	}
	// The pods that do not answer may well be the slow ones.
	if failed > measured/3 {
		reading.Doubt = fmt.Sprintf("%d of %d pods do not give their latency; %v", failed, measured+failed, reason)
	}
	reading.Latency, err = sum.Latency()
	return reading, needsScrape, err
}

// requestRates returns a histogram's rates as of the last finished scrape. p is nil if there was no memory for the pod.
func (p *pod) requestRates(formulaKey string, maxAge time.Duration) (source.Requests, error) {
	if p == nil {
		return source.Requests{}, limiter.ErrNoMemory
	}
	if err := p.lastScrapeError(maxAge); err != nil {
		return source.Requests{}, err
	}
	m := p.histograms[formulaKey]
	if m == nil {
		return source.Requests{}, errNewFormula
	}
	return m.rates, m.err
}
