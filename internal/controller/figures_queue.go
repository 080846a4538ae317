package controller

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
)

// This file has the series on what a source says about its queue.

var (
	queueMessagesDesc = newObjectDesc("bellows_queue_messages",
		"The messages in a metric's queue that are waiting, or in flight.", "metric", "state")
	queueRateDesc = newObjectDesc("bellows_queue_messages_per_second",
		"The rates at which the messages of a metric's queue have lately arrived and been completed.",
		"metric", "event")
	queueOldestDesc = newObjectDesc("bellows_queue_oldest_message_age_seconds",
		"The age of the oldest message in a metric's queue.", "metric")
)

// collectQueue leaves out each figure that the source does not know, since a zero would say that the queue is idle.
func collectQueue(metric objectSeries, q *decide.Queue) {
	amount := func(desc *prometheus.Desc, name, value string, milli *int64) {
		if milli != nil {
			metric.with(label(name, value)).gauge(desc, float64(*milli)/1000)
		}
	}
	amount(queueMessagesDesc, "state", "waiting", q.Waiting)
	amount(queueMessagesDesc, "state", "in_flight", q.InFlight)
	amount(queueRateDesc, "event", "arrived", q.ArrivalRate)
	amount(queueRateDesc, "event", "completed", q.CompletionRate)
	if q.OldestAge != nil {
		metric.gauge(queueOldestDesc, q.OldestAge.Seconds())
	}
}
