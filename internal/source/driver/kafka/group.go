package kafka

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
	"github.com/bellows-autoscaler/bellows/internal/source/queue"
)

// group is the history of one consumer group.
type group struct {
	name string
	// namedTopics is empty if the topics are those on which the group has offsets.
	namedTopics []string
	// fromStart says that a consumer with no offset starts at the oldest record.
	fromStart bool

	// route shares requests with other groups only while reads find every partition, so that a group in trouble does
	// not delay the others.
	route route
	// topics are those of the last read. They stand in for a group's own once its offsets have expired.
	topics     []string
	partitions map[partitionID]*partition
	// arrived and completed are summed from each partition's changes, so that partitions can come and go.
	arrived, completed float64
	// hasOffsets says that the group has a committed offset on some partition. started says that it has none, but that
	// consumers have joined it.
	hasOffsets, started bool
	// served is the time of the last read, if that found members.
	served time.Time
}

func newGroup(spec *v1alpha1.KafkaSource) *group {
	return &group{
		name:        spec.Group,
		namedTopics: spec.Topics,
		fromStart:   spec.NoOffset == v1alpha1.NoOffsetEarliest,
		partitions:  map[partitionID]*partition{},
	}
}

// read is a queue.Probe.
func (g *group) read(ctx context.Context, c *client, _ *limiter.Task) (queue.Answer, error) {
	s, err := g.takeSnapshot(ctx, c)
	if err != nil {
		g.served = time.Time{}
		g.route = route{}
		return queue.Answer{}, err
	}
	g.route = route{len(s.offsets) == s.partitions && s.partitions <= maxSharedPartitions, s.coordinator}
	now := time.Now()
	current := g.update(s, now)
	c.skipMarkers(ctx, s.topics, current, now)
	g.followMembers(ctx, c, current, now)

	answer := sum(current, now)
	answer.Arrived = new(g.arrived)
	answer.Completed = new(g.completed)
	if missing := s.partitions - len(current); missing > 0 {
		answer.Doubt = fmt.Sprintf("the brokers give no offsets for %d of %d partitions", missing, s.partitions)
		answer.OldestAge = nil
		answer.Parallelism = 0
	}
	if answer.Parallelism == 0 {
		answer.Parallelism = int32(s.partitions)
	}
	if g.awaitsFirstConsumer() {
		// Nothing counts as waiting until a consumer has started, so none would ever be woken.
		answer.Active = new(true)
	}
	answer.Note = g.note(current)
	answer.Retained = len(g.partitions) * partitionSize
	return answer, nil
}

func (g *group) awaitsFirstConsumer() bool { return !g.fromStart && !g.hasOffsets && !g.started }

func (g *group) takeSnapshot(ctx context.Context, c *client) (*snapshot, error) {
	committed, err := c.committedOffsets(ctx, g.route, g.name)
	if err != nil {
		return nil, err
	}
	switch {
	case len(g.namedTopics) > 0:
		g.topics = g.namedTopics
	case len(committed.offsets) > 0:
		names := sets.New[string]()
		for id := range committed.offsets {
			names.Insert(id.topic)
		}
		g.topics = names.UnsortedList()
	}
	topics, err := c.describeTopics(ctx, g.route, g.topics, len(g.namedTopics) > 0)
	if err != nil {
		return nil, err
	}
	return c.takeSnapshot(ctx, g.route, topics, committed)
}

// update adds a snapshot to the history, and returns the partitions that are in it.
func (g *group) update(s *snapshot, now time.Time) map[partitionID]*partition {
	maps.DeleteFunc(g.partitions, func(id partitionID, _ *partition) bool {
		_, exists := s.topics[id.topic].leaders[id.index]
		return !exists
	})
	current := make(map[partitionID]*partition, len(s.offsets))
	g.hasOffsets = false
	for id, next := range s.offsets {
		p := g.partitions[id]
		// An end falls only if the topic was made again, or has lost records.
		if p == nil || next.end < p.end {
			p = newPartition(next)
			g.partitions[id] = p
		}
		arrived, completed := p.update(next, g.fromStart, now)
		g.arrived += float64(arrived)
		g.completed += float64(completed)
		g.hasOffsets = g.hasOffsets || next.hasOffset()
		current[id] = p
	}
	return current
}

// followMembers asks whether consumers are running, if that matters. With none, every backlog stands still.
func (g *group) followMembers(ctx context.Context, c *client, current map[partitionID]*partition, now time.Time) {
	matters := g.awaitsFirstConsumer()
	for _, p := range current {
		matters = matters || p.lag() > 0 && p.standing
	}
	served := matters && c.hasMembers(ctx, g.route, g.name)
	g.started = !g.hasOffsets && (g.started || served)
	if !served {
		g.served = time.Time{}
		return
	}
	for _, p := range current {
		if p.standing && !g.served.IsZero() {
			p.stalled += now.Sub(g.served)
		}
	}
	g.served = now
}

// sum adds up the partitions. More pods cannot help a stuck one, so it counts for no more than the longest backlog that
// is being worked on. If there is none to compare it with, it counts in full, and can use one pod.
func sum(partitions map[partitionID]*partition, now time.Time) queue.Answer {
	var longest int64
	var stuck int32
	var oldest time.Duration
	agesKnown := true
	for _, p := range partitions {
		if p.stuck() {
			stuck++
		} else {
			longest = max(longest, p.lag())
		}
		age, known := p.oldestAge(now)
		oldest = max(oldest, age)
		agesKnown = agesKnown && known
	}

	var answer queue.Answer
	if agesKnown {
		answer.OldestAge = &oldest
	}
	if longest == 0 {
		answer.Parallelism = stuck
	}
	for _, p := range partitions {
		counted := p.lag()
		if 0 < longest && longest < counted {
			counted = longest
			// What is left out must still wake the workload, whatever its wakeAbove.
			answer.Active = new(true)
		}
		answer.Waiting += float64(counted)
	}
	return answer
}

// note says where the count is not simply the lag.
func (g *group) note(partitions map[partitionID]*partition) string {
	var stuck, withoutOffset int
	var markersUnknown bool
	for _, p := range partitions {
		if p.stuck() {
			stuck++
		}
		if !p.hasOffset() {
			withoutOffset++
		}
		markersUnknown = markersUnknown || p.unreadable && p.mayBeMarkers()
	}
	var notes []string
	switch {
	case withoutOffset == 0:
	case g.fromStart:
		notes = append(notes, fmt.Sprintf("the group has no offset on %d of %d partitions, so all their records count",
			withoutOffset, len(partitions)))
	default:
		notes = append(notes, fmt.Sprintf("the group has no offset on %d of %d partitions, "+
			"where under noOffset Latest its consumers skip whatever arrives while none runs",
			withoutOffset, len(partitions)))
	}
	if stuck > 0 {
		notes = append(notes, fmt.Sprintf("the consumers are stuck on %d of %d partitions, which more pods cannot help",
			stuck, len(partitions)))
	}
	if markersUnknown {
		notes = append(notes, "the lag may be only transaction markers: let the login Read the topics to skip them")
	}
	return strings.Join(notes, "; ")
}
