package kafka

import (
	"cmp"
	"context"
	"errors"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

const (
	// noOffset is the broker's answer for a partition on which the group has committed nothing.
	noOffset = -1
	// maxPartitions bounds the history that one source keeps.
	maxPartitions = 10_000
	// maxSharedPartitions keeps a large source to requests of its own, so that shared answers stay small.
	maxSharedPartitions = 1000
	// coordinatorRetries is how many dead brokers the search for a group's coordinator can pass over.
	coordinatorRetries = 2
)

var (
	errNoTopics = source.Fail(decide.StepQueue, "the group has committed no offsets, so its topics are not known: "+
		"check the group's name, and list its topics in kafka.topics")
	errNoOffsets = source.Fail(decide.StepQueue,
		"the brokers give no partition's offsets: check their health and their logs")
)

type partitionID struct {
	topic string
	index int32
}

// offsets are one partition's, at one time.
type offsets struct {
	// start is the oldest record that is kept, and end follows the newest.
	start, end int64
	// committed is the group's next record, or noOffset.
	committed int64
}

// snapshot is what the brokers say about a group's topics.
type snapshot struct {
	topics      map[string]topicLayout
	coordinator lane
	// offsets leaves out the partitions for which some answer is missing.
	offsets map[partitionID]offsets
	// partitions counts all the topics' partitions, including those that offsets leaves out.
	partitions int
}

// route says which requests a read may share with the reads of other groups. The zero value shares none.
type route struct {
	shared      bool
	coordinator lane
}

// via returns the lane for a question to a broker.
func (r route) via(broker lane) lane {
	if r.shared {
		return broker
	}
	return alone
}

// committedOffsets must be read before the ends of the partitions. Otherwise a commit could seem to be past the end.
func (c *client) committedOffsets(ctx context.Context, r route, group string) (commits, error) {
	fetch := func(l lane) (commits, error) {
		answers, err := c.commits.ask(l, group).wait(ctx)
		answer, found := answers[group]
		if err == nil && !found {
			err = errNoOffsets
		}
		return answer, cmp.Or(err, answer.err)
	}
	committed, err := fetch(r.via(r.coordinator))
	// The library may ask a dead broker for the group's coordinator, and then turns to the next only for a new request.
	for range coordinatorRetries {
		if _, ok := errors.AsType[net.Error](err); ok && ctx.Err() == nil {
			committed, err = fetch(alone)
		}
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		// Most brokers answer for a new group with an empty list, but not all.
		return commits{coordinator: committed.coordinator}, nil
	}
	return committed, explain(err)
}

// describeTopics fails for a topic that does not exist if it is required, and leaves it out otherwise.
func (c *client) describeTopics(
	ctx context.Context, r route, names []string, required bool,
) (map[string]topicLayout, error) {
	// To the library, no topic means all of them.
	if len(names) == 0 {
		return nil, errNoTopics
	}
	layouts, err := c.layouts.ask(r.via(anyBroker), names...).wait(ctx)
	if err != nil {
		return nil, explain(err)
	}
	topics := map[string]topicLayout{}
	for _, name := range names {
		topic, found := layouts[name]
		missing := !found || errors.Is(topic.err, kerr.UnknownTopicOrPartition)
		switch {
		case missing && required:
			return nil, source.Fail(decide.StepQueue, "there is no topic %s: check its name, or create it", name)
		case missing:
		case topic.err != nil:
			return nil, explain(topic.err)
		default:
			topics[name] = topic
		}
	}
	if len(topics) == 0 {
		return nil, errNoTopics
	}
	return topics, nil
}

// takeSnapshot fails only if it can read no partition at all.
func (c *client) takeSnapshot(
	ctx context.Context, r route, topics map[string]topicLayout, committed commits,
) (*snapshot, error) {
	s := &snapshot{topics: topics, coordinator: committed.coordinator, offsets: map[partitionID]offsets{}}
	byLeader := map[lane][]partitionID{}
	for name, topic := range topics {
		// Partitions are numbered from 0, so a gap shows that the broker has left one out.
		count := max(len(topic.leaders), 1)
		for index, leader := range topic.leaders {
			count = max(count, int(index)+1)
			byLeader[lane(leader)] = append(byLeader[lane(leader)], partitionID{name, index})
		}
		s.partitions += count
	}
	if s.partitions > maxPartitions {
		return nil, source.Fail(decide.StepQueue, "the topics have over %d partitions: name fewer topics",
			maxPartitions)
	}

	// Whatever the leaders answer in time counts.
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	pending := make(map[lane][2]*batch[partitionID, offset], len(byLeader))
	for leader, led := range byLeader {
		pending[leader] = [2]*batch[partitionID, offset]{
			c.starts.ask(r.via(leader), led...), c.ends.ask(r.via(leader), led...),
		}
	}
	var failure error
	for leader, batches := range pending {
		starts, startsErr := batches[0].wait(ctx)
		ends, endsErr := batches[1].wait(ctx)
		failure = cmp.Or(failure, s.add(byLeader[leader], starts, ends, committed.offsets), endsErr, startsErr)
	}
	if len(s.offsets) == 0 {
		return nil, cmp.Or(explain(failure), errNoOffsets)
	}
	return s, nil
}

// add records the partitions for which every answer is there. It returns the first error among the others.
func (s *snapshot) add(partitions []partitionID, starts, ends, committed map[partitionID]offset) (failure error) {
	for _, id := range partitions {
		start, hasStart := starts[id]
		end, hasEnd := ends[id]
		commit, hasCommit := committed[id]
		err := cmp.Or(start.err, end.err, commit.err)
		failure = cmp.Or(failure, err)
		if err != nil || !hasStart || !hasEnd || start.at < 0 || end.at < 0 {
			continue
		}
		if !hasCommit {
			commit.at = noOffset
		}
		s.offsets[id] = offsets{min(start.at, end.at), end.at, commit.at}
	}
	return failure
}

// hasMembers reports whether consumers have joined a group. It says no if it cannot tell.
func (c *client) hasMembers(ctx context.Context, r route, group string) bool {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	joined, _ := c.members.ask(r.via(r.coordinator), group).wait(ctx)
	return joined[group]
}
