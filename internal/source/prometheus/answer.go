package prometheus

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/prometheus/common/model"

	"github.com/bellows-autoscaler/bellows/internal/decide"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

var errEmpty = errors.New("the query has no result: check it, or end it with `or vector(0)` if no series means no load")

// answer is a query's result. It is shared, and never changed.
type answer struct {
	series model.Vector
	warned bool
	time   time.Time
}

// sameValues does not depend on the order of the series.
func (a *answer) sameValues(other *answer) bool {
	digest := func(series model.Vector) (sum uint64) {
		for _, s := range series {
			if s != nil {
				sum += math.Float64bits(float64(s.Value))
			}
		}
		return sum
	}
	return len(a.series) == len(other.series) && digest(a.series) == digest(other.series)
}

func value(s *model.Sample) (int64, error) {
	if s == nil || s.Histogram != nil {
		return 0, errors.New("the query gives a histogram: wrap it in a function such as histogram_count")
	}
	if !source.Finite(float64(s.Value)) {
		return 0, errors.New("the query gives NaN or an infinity, as a division by zero does")
	}
	return source.Milli(float64(s.Value)), nil
}

func (a *answer) total() (decide.Reading, error) {
	switch len(a.series) {
	case 0:
		return decide.Reading{}, errEmpty
	case 1:
		total, err := value(a.series[0])
		return decide.Reading{Total: total, Time: a.time}, err
	}
	return decide.Reading{}, fmt.Errorf("the query gives %d series where one is expected: wrap it in sum() or max()", len(a.series))
}

func (a *answer) samples(podLabel string, subject *source.Subject) (decide.Reading, error) {
	if len(a.series) == 0 {
		return decide.Reading{}, errors.New("the query has no result: check it")
	}
	byPod, labelled := make(map[string][]*model.Sample, len(subject.Pods)), false
	for _, pod := range subject.Pods {
		byPod[pod.Name] = nil
	}
	for _, s := range a.series {
		if s == nil {
			continue
		}
		name, namespace := string(s.Metric[model.LabelName(podLabel)]), string(s.Metric["namespace"])
		if others, ours := byPod[name]; ours && (namespace == "" || namespace == subject.Namespace) {
			byPod[name] = append(others, s)
		}
		labelled = labelled || name != ""
	}
	if !labelled {
		return decide.Reading{}, fmt.Errorf("no series of the result has the label %[1]s: use sum by (%[1]s), or set podLabel", podLabel)
	}

	samples := source.NewSamples(subject)
	for i, pod := range subject.Pods {
		switch found := byPod[pod.Name]; len(found) {
		case 0:
			samples.Await(i, "the query's result has no series for it")
		case 1:
			if milli, err := value(found[0]); err != nil {
				samples.Fail(i, err.Error())
			} else {
				samples.Set(i, decide.Sample{Value: milli, Time: a.time})
			}
		default:
			return decide.Reading{}, fmt.Errorf("the query gives %d series for pod %s: wrap it in sum by (%s)", len(found), pod.Name, podLabel)
		}
	}
	return samples.Reading(), nil
}
