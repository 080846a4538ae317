package rules

import (
	"context"
	"fmt"
	"math"

	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
)

// maxValue is about the most that fits an int64 in thousandths, which is how an HPA reads a value.
const maxValue = 9e15

// usable reports whether an HPA can read a value. That rules out NaN and the infinities too.
func usable(value float64) bool { return math.Abs(value) <= maxValue }

// PartialError is an answer that the server itself does not vouch for.
type PartialError struct{ promapi.Caveats }

func (*PartialError) Error() string {
	return "Prometheus marks its answer as partial or warns of it, so the value could be too low"
}

// Ask runs a query. A partial answer is a *PartialError, since a sum over some of the series looks like less load.
// Thanos and Prometheus's remote read report a store that is down only as a warning.
func Ask(ctx context.Context, prometheus *promapi.Client, query string) ([]promapi.Point, error) {
	points, caveats, err := prometheus.Vector(ctx, query)
	if err != nil {
		return nil, err
	}
	return points, partial(caveats)
}

func partial(caveats promapi.Caveats) error {
	if caveats.Partial || caveats.Warning != "" {
		return &PartialError{caveats}
	}
	return nil
}

// Label returns the label of the answer that names a custom metric's objects.
func (m *Metric) Label() string { return m.label }

// ByObject returns the values in the answer to a custom metric's query, by the names of their objects.
func (m *Metric) ByObject(points []promapi.Point) map[string]float64 {
	return valuesBy(points, m.label)
}

// valuesBy takes the highest where an object has several series, so that their order decides nothing. It leaves out an
// object that has any value that is not a usable number.
func valuesBy(points []promapi.Point, label string) map[string]float64 {
	values := make(map[string]float64, len(points))
	for _, point := range points {
		name, value := point.Labels[label], point.Value
		if !usable(value) {
			value = math.NaN()
		}
		if other, several := values[name]; several {
			value = max(value, other)
		}
		values[name] = value
	}
	for name, value := range values {
		if name == "" || math.IsNaN(value) {
			delete(values, name)
		}
	}
	return values
}

// Complete checks the answer to an external metric's query. An HPA adds up all of its series, so leaving out one that
// is NaN would count it as zero.
func Complete(points []promapi.Point) error {
	for _, point := range points {
		if !usable(point.Value) {
			return fmt.Errorf("the answer has %v, which is not a usable number", point.Value)
		}
	}
	return nil
}
