package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	seed     = flag.Uint64("seed", 1, "seed of the sequence")
	rounds   = flag.Int("rounds", 3, "least number of rounds")
	duration = flag.Duration("duration", 0, "go on with more rounds until this much time has passed")
)

// stepsPerRound is how many actions come between two checks of a calm cluster.
const stepsPerRound = 30

// search is one run. The seed decides each action and the wait after it. How
// Bellows's work interleaves with them differs from run to run.
type search struct {
	*world
	actions []action
	random  *rand.Rand
	started time.Time
	journal []string
}

func TestNoSequenceOfFaultsBreaksAGuarantee(t *testing.T) {
	t.Run("one shard", func(t *testing.T) { runSearch(t, 1, actions) })
	t.Run("shards", func(t *testing.T) { runSearch(t, 3, slices.Concat(actions, shardActions)) })
}

func runSearch(t *testing.T, shards int, actions []action) {
	t.Parallel()
	s := &search{world: newWorld(t, shards), actions: actions, random: rand.New(rand.NewPCG(*seed, 0))}
	s.started = time.Now()
	defer func() {
		if t.Failed() {
			t.Logf("seed %d; to repeat it, pass -seed %[1]d. The sequence:\n%s", *seed, strings.Join(s.journal, "\n"))
			s.keepLogs()
		}
	}()

	s.settle()
	round := 0
	for ; round < *rounds || time.Since(s.started) < *duration; round++ {
		for range stepsPerRound {
			s.act()
			time.Sleep(s.upTo(600 * time.Millisecond))
		}
		if shards > 1 {
			s.finishRollingUpdate(round)
		}
		s.note("round %d: checking the canary", round)
		s.checkCanary(1 + int32(round)%2)
		if round%2 == 1 {
			s.note("Bellows goes down, but for its watchdog")
			s.killControllers()
			s.checkReleased()
		}
		s.note("every fault ends")
		s.settle()
		s.checkWrites()
		if t.Failed() {
			return
		}
	}

	s.note("Bellows is removed")
	s.killControllers()
	s.watchdog.Kill()
	s.bellows("release", "--all", "-A")
	s.waitForHolds()
	s.bellows("release", "--all", "-A")
	s.checkReleased()
	s.checkWrites()
	t.Logf("seed %d: %d rounds, %d actions and %d changes of a count by Bellows in %s",
		*seed, round, round*stepsPerRound, s.checkedWrites, time.Since(s.started).Round(time.Second))
	counts := s.audit.shardCounts()
	t.Logf("%d writes were checked against the Leases, under these numbers of shards: %v", s.checkedChanges, counts)
	if shards > 1 && len(counts) < 2 {
		t.Error("the number of shards never changed")
	}
	if s.checkedWrites < round || s.checkedChanges < s.checkedWrites {
		t.Errorf("only %d writes were judged, so the search shows nothing", s.checkedWrites)
	}
}

func (s *search) note(format string, args ...any) {
	s.journal = append(s.journal, clock(time.Now())+" "+fmt.Sprintf(format, args...))
}

func (s *search) upTo(limit time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(limit))).Round(time.Millisecond)
}

func pick[T any](s *search, values ...T) T { return values[s.random.IntN(len(values))] }

func clock(t time.Time) string { return t.UTC().Format("15:04:05.000") }
