// Package costreport writes an audit as one HTML file.
package costreport

import (
	"cmp"
	"embed"
	"fmt"
	"strconv"

	"github.com/bellows-autoscaler/bellows/internal/audit/cost"
	"github.com/bellows-autoscaler/bellows/internal/text"
	"github.com/bellows-autoscaler/bellows/internal/text/webpage"
)

//go:embed assets
var assets embed.FS

// HTML returns a self-contained page, which works offline.
func HTML(r *cost.Result) ([]byte, error) {
	page := webpage.Page[content, []*chart]{
		Kind: "Bellows audit",
		Title: fmt.Sprintf("%s, over %s up to %s UTC", text.Count(r.Total.Workloads, "workload"),
			text.Span(r.Span()), r.Until.UTC().Format("2006-01-02 15:04")),
		Assets:  assets,
		Content: content{Result: r},
	}
	for _, w := range r.Workloads {
		page.Content.Rows = append(page.Content.Rows, row{w})
		page.Data = append(page.Data, chartOf(w))
	}
	return page.Render()
}

// content is what the template shows.
type content struct {
	*cost.Result
	Rows []row
}

// Money groups the thousands. It has no currency, since the prices have none.
func (content) Money(amount float64) string {
	digits := strconv.FormatFloat(amount, 'f', 2, 64)
	for i := len(digits) - len("000.00"); i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func (content) Number(n float64) string      { return text.Number(n) }
func (content) Percent(share float64) string { return text.Percent(share) }

// SavedShare is the part of the whole cost that the recommendations save.
func (c content) SavedShare() float64 { return c.Total.MonthlySaving / cmp.Or(c.Total.MonthlyCost, 1) }

type row struct{ *cost.Workload }

// Pods is the mean count that ran, and RecommendedPods the one that would have.
func (r row) Pods() float64 { return r.PodHours / cmp.Or(r.Hours, 1) }

func (r row) RecommendedPods() float64 { return *r.RecommendedPodHours / r.Hours }

func (r row) Risks() int { return len(r.Rules(cost.Risk)) }
