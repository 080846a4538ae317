package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

// StartPrometheus starts a Prometheus that scrapes some replicas and evaluates a file of
// rules, if one is given.
func StartPrometheus(
	ctx context.Context, c *sandbox.Cluster, rules string, replicas ...*Bellows,
) (*sandbox.Prometheus, error) {
	var targets []string
	for _, b := range replicas {
		targets = append(targets, b.metricsAddress)
	}
	return c.StartPrometheus(ctx, fmt.Sprintf(`global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%s]
scrape_configs: [{job_name: bellows, static_configs: [{targets: ["%s"]}]}]
`, rules, strings.Join(targets, `", "`)))
}

// Query returns the labels of each series that an instant query gives.
func Query(ctx context.Context, p *sandbox.Prometheus, query string) (series []map[string]string, err error) {
	body, err := get(ctx, p.URL+"/api/v1/query?query="+url.QueryEscape(query))
	var answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	if err == nil {
		err = json.Unmarshal([]byte(body), &answer)
	}
	for _, result := range answer.Data.Result {
		series = append(series, result.Metric)
	}
	return series, err
}

// The rows of the dashboard. Each needs other workloads to fill it, so each has a test of its own.
const (
	ReplicasRow    = "Replicas"
	EvaluationsRow = "Evaluations and sources"
	QueuesRow      = "Queues"
	ObjectivesRow  = "Objectives"
	AttentionRow   = "Autoscalers that need attention"
	ActivatorRow   = "Activator"
)

// WaitForDashboard waits until every query in some rows of the dashboard returns data.
func WaitForDashboard(ctx context.Context, p *sandbox.Prometheus, rows ...string) error {
	queries, err := dashboardQueries()
	if err != nil {
		return err
	}
	variables := strings.NewReplacer("$namespace", ".+", "$name", ".+", "$__rate_interval", "1m")
	for _, row := range rows {
		if len(queries[row]) == 0 {
			return fmt.Errorf("the dashboard has no queries in the row %q", row)
		}
		for _, query := range queries[row] {
			if err := Until(ctx, func() (bool, error) {
				series, err := Query(ctx, p, variables.Replace(query))
				return len(series) > 0, err
			}); err != nil {
				return fmt.Errorf("%s: %w", query, err)
			}
		}
	}
	return nil
}

// dashboardQueries returns the dashboard's queries by the titles of their rows.
func dashboardQueries() (map[string][]string, error) {
	content, err := os.ReadFile(Path("charts/bellows/files/dashboard.json"))
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	if err := errors.Join(err, json.Unmarshal(content, &dashboard)); err != nil {
		return nil, err
	}
	tested := []string{ReplicasRow, EvaluationsRow, QueuesRow, ObjectivesRow, AttentionRow, ActivatorRow}
	queries := map[string][]string{}
	var row string
	for _, panel := range dashboard.Panels {
		if panel.Type == "row" {
			row = panel.Title
		}
		if !slices.Contains(tested, row) {
			return nil, fmt.Errorf("the dashboard's panel %q is in no row that a test fills", panel.Title)
		}
		for _, target := range panel.Targets {
			queries[row] = append(queries[row], target.Expr)
		}
	}
	return queries, nil
}
