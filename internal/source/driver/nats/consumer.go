package nats

import (
	"math"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/queue"
)

var (
	errNotNATS = source.Fail(decide.StepConnection,
		"the server does not answer as NATS does: check the port, and that protocol says what it speaks")
	errNoJetStream = source.Fail(decide.StepQueue, "JetStream is off for the server or the account: turn it on")
	errNoStream    = source.Fail(decide.StepQueue, "there is no such stream: check its name, and the account")
	errNoConsumer  = source.Fail(decide.StepQueue, "the stream has no such consumer: check its name, or create it "+
		"as a durable one with no inactive_threshold, which a worker cannot do while it sleeps")
	errNoLeader = source.Fail(decide.StepQueue,
		"the consumer has no leader: check that most of the cluster's servers are running")
)

// consumerInfo is the part of a consumer's description that is used. Both protocols give it in this form.
type consumerInfo struct {
	Name   string `json:"name"`
	Config struct {
		FilterSubject     string        `json:"filter_subject"`
		FilterSubjects    []string      `json:"filter_subjects"`
		DeliverSubject    string        `json:"deliver_subject"`
		DeliverGroup      string        `json:"deliver_group"`
		MaxAckPending     int64         `json:"max_ack_pending"`
		InactiveThreshold time.Duration `json:"inactive_threshold"`
	} `json:"config"`
	Delivered struct {
		// Count includes deliveries that are repeated.
		Count uint64 `json:"consumer_seq"`
	} `json:"delivered"`
	// Waiting and InFlight are pointers so that an answer without them is not read as zero.
	Waiting  *uint64 `json:"num_pending"`
	InFlight *uint64 `json:"num_ack_pending"`
	// Cluster may be nil on a server that stands alone.
	Cluster *struct {
		Leader string `json:"leader"`
	} `json:"cluster"`
}

// streamState is the part of a stream's state that is used.
type streamState struct {
	LastSequence uint64 `json:"last_seq"`
}

// hasFilter reports whether some of the stream's messages may not be for the consumer.
func (c *consumerInfo) hasFilter() bool {
	return c.Config.FilterSubject != "" || len(c.Config.FilterSubjects) > 0
}

// answer takes the state of the consumer's stream, which may be nil.
func (c *consumerInfo) answer(stream *streamState) (queue.Answer, error) {
	if c.Waiting == nil || c.InFlight == nil {
		return queue.Answer{}, errNotNATS
	}
	answer := queue.Answer{
		Waiting:  float64(*c.Waiting),
		InFlight: new(float64(*c.InFlight)),
		// Each pod needs a message of its own. The server gives -1 for no limit.
		Parallelism: int32(min(max(c.Config.MaxAckPending, 0), math.MaxInt32)),
	}
	if c.Config.DeliverSubject != "" && c.Config.DeliverGroup == "" {
		// A push consumer shares out its messages only within a deliver group.
		answer.Parallelism = 1
	}
	// JetStream's ack floor is not used, since it stands still behind one slow message, and then leaps.
	if c.Delivered.Count >= *c.InFlight {
		answer.Completed = new(float64(c.Delivered.Count - *c.InFlight))
	}
	if stream != nil && !c.hasFilter() {
		answer.Arrived = new(float64(stream.LastSequence))
	}
	if c.Config.InactiveThreshold > 0 {
		answer.Note = "the consumer has an inactive_threshold, so the server will delete it if the workload sleeps " +
			"for that long: remove the threshold"
	}
	return answer, nil
}
