package narrate

import (
	"strconv"
	"strings"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// Queue words the six figures of a queue, such as "waiting 120, in flight 4, arrival rate 2.5/s; unknown: completion
// rate, age of the oldest and useful parallelism".
func Queue(q *decide.Queue) string {
	perSecond := func(milli int64) string { return thousandths(milli) + "/s" }
	age := func(d time.Duration) string { return text.Duration(d.Round(time.Second)) }
	figures := []struct{ name, value string }{
		{"waiting", ifKnown(q.Waiting, thousandths)},
		{"in flight", ifKnown(q.InFlight, thousandths)},
		{"arrival rate", ifKnown(q.ArrivalRate, perSecond)},
		{"completion rate", ifKnown(q.CompletionRate, perSecond)},
		{"age of the oldest", ifKnown(q.OldestAge, age)},
		{"useful parallelism", ifKnown(q.Parallelism, pods)},
	}
	var known, unknown, clauses []string
	for _, figure := range figures {
		if figure.value == "" {
			unknown = append(unknown, figure.name)
		} else {
			known = append(known, figure.name+" "+figure.value)
		}
	}
	if len(known) > 0 {
		clauses = append(clauses, strings.Join(known, ", "))
	}
	if len(unknown) > 0 {
		clauses = append(clauses, "unknown: "+text.List(unknown))
	}
	return strings.Join(clauses, "; ")
}

func ifKnown[T any](figure *T, format func(T) string) string {
	if figure == nil {
		return ""
	}
	return format(*figure)
}

func thousandths(milli int64) string { return strconv.FormatFloat(float64(milli)/1000, 'f', -1, 64) }
