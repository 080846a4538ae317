package kafka

import (
	"slices"
	"time"
)

const (
	// stuckAfter is how long running consumers may leave a backlog untouched. It is Kafka's default for
	// max.poll.interval.ms, after which a consumer counts as hung.
	stuckAfter = 5 * time.Minute
	// maxMarks bounds a partition's history of end offsets.
	maxMarks = 16
	// partitionSize is about the memory of that history, with a backlog.
	partitionSize = 1 << 10
)

// partition is the history of one partition, for one group.
type partition struct {
	offsets
	// position is the first record that is work for the group.
	position int64
	// standing says that the last snapshot brought no commit, and unchanged that it brought no record either. Both hold
	// for the first.
	standing, unchanged bool
	// stalled is how long the group has had members, and a backlog here, since it last committed here.
	stalled time.Duration
	// searched is when the backlog was last searched for transaction markers, and unreadable says it was refused.
	searched   time.Time
	unreadable bool
	// marks are oldest first. Only the first can be at or before the position.
	marks []mark
}

// mark is a partition's end at some time.
type mark struct {
	time time.Time
	end  int64
}

// hasOffset reports whether the group has a usable committed offset. One past the end, such as one from before the
// topic was made again, does not count, since a consumer then starts as if it had none.
func (o offsets) hasOffset() bool { return 0 <= o.committed && o.committed <= o.end }

func newPartition(first offsets) *partition {
	// Under Latest, the records that are there already will never be read.
	return &partition{offsets: first, position: first.end}
}

// update takes the next offsets. It returns how many records have arrived, and how many were completed.
func (p *partition) update(next offsets, fromStart bool, now time.Time) (arrived, completed int64) {
	moved := next.committed != p.committed
	isFirst := p.marks == nil
	before := p.position
	switch {
	case !moved && !isFirst:
		// The position stays past any markers that were skipped.
	case next.hasOffset():
		p.position = next.committed
	case fromStart:
		p.position = next.start
	}
	if moved && next.hasOffset() {
		completed = max(p.position-before, 0)
	}
	// Records that retention has deleted are no longer work.
	p.position = max(p.position, next.start)
	if moved || p.lag() == 0 {
		p.stalled = 0
	}
	arrived = next.end - p.end
	p.standing = !moved
	p.unchanged = !moved && arrived == 0
	if !p.unchanged {
		p.searched = time.Time{}
	}
	p.offsets = next
	p.addMark(mark{now, next.end})
	return arrived, completed
}

func (p *partition) lag() int64 { return max(p.end-p.position, 0) }

func (p *partition) stuck() bool { return p.lag() > 0 && p.stalled >= stuckAfter }

func (p *partition) addMark(latest mark) {
	p.marks = append(p.marks, latest)
	for len(p.marks) > 1 && p.marks[1].end <= p.position {
		p.marks = slices.Delete(p.marks, 0, 1)
	}
	if len(p.marks) <= maxMarks {
		return
	}
	// The first two date the oldest record. Of the others, the one goes that leaves the shortest gap.
	gap := func(i int) time.Duration { return p.marks[i+1].time.Sub(p.marks[i-1].time) }
	least := 2
	for i := 3; i < len(p.marks)-1; i++ {
		if gap(i) < gap(least) {
			least = i
		}
	}
	p.marks = slices.Delete(p.marks, least, least+1)
}

// oldestAge assumes that the records between two marks came evenly. It is not known for one from before the first.
func (p *partition) oldestAge(now time.Time) (age time.Duration, known bool) {
	if p.lag() == 0 {
		return 0, true
	}
	next := slices.IndexFunc(p.marks, func(m mark) bool { return m.end > p.position })
	if next < 1 {
		return 0, false
	}
	from, to := p.marks[next-1], p.marks[next]
	later := float64(to.end-p.position-1) / float64(to.end-from.end)
	return now.Sub(to.time) + time.Duration(later*float64(to.time.Sub(from.time))), true
}
