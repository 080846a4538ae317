package tune

import (
	"context"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/simulate/model"
)

// frontierStep is the distance between the levels that are tried to fill in the frontier.
const frontierStep = 5

// search varies one setting at a time, and finds the highest acceptable level for each variation. It goes by estimates
// until it has a favourite, which the engine must then confirm.
type search struct {
	*Tuner
	// sketch makes the estimates. If it is nil, the engine does.
	sketch *model.Sketch
	// top is the highest level that may be tried.
	top int
	// today is the trial of today's settings, and baseline its estimate, with which other estimates are compared.
	today    trial
	baseline model.Score
	// estimates holds the trials of the other candidates, and behaviors a policy for each of their settings, but for
	// the minimum. Tuner.mu guards both.
	estimates []trial
	behaviors map[settings]*decide.Policy
}

func newSearch(t *Tuner) *search {
	today := trial{candidate: candidate{settings: t.ownSettings()}, score: t.current.Fit}
	today.unsafe = t.LowestMinimum != nil && today.min < *t.LowestMinimum
	s := &search{
		Tuner: t, top: t.highestUsableLevel(), today: today, baseline: today.score,
		behaviors: map[settings]*decide.Policy{},
	}
	if lowest, _ := t.lowestMinimum(); lowest > 0 {
		s.sketch = t.fit.NewSketch(t.autoscaler)
	}
	if s.sketch != nil {
		s.baseline = s.sketch.Estimate(&t.autoscaler.Plan.Policy)
	}
	return s
}

// run returns the best trial, with the engine's score.
func (s *search) run(ctx context.Context) (trial, error) {
	if err := s.descend(ctx); err != nil {
		return trial{}, err
	}
	estimatedToday := s.today
	estimatedToday.score = s.baseline
	favourite, found := bestOf(append(slices.Clone(s.estimates), estimatedToday), s.Budget)
	if !found || favourite.edits == 0 {
		return s.today, nil
	}
	confirmed, err := s.confirm(ctx, favourite)
	if best, found := bestOf(append(confirmed, s.today), s.Budget); found {
		return best, err
	}
	return s.today, err
}

// descend moves to the best variation in each dimension in turn, until none is better.
func (s *search) descend(ctx context.Context) error {
	at := trial{candidate: candidate{s.ownSettings(), s.top}, unsafe: true}
	at.min = s.minimums()[0]
	start := at.settings
	// The start goes first and alone, so that its level spares the variations most of their search.
	dimensions := slices.Insert(s.dimensions(), 0, func(v settings) []settings { return []settings{v} })
	var tried []settings
	for before := -1; before < len(tried); {
		before = len(tried)
		for _, vary := range dimensions {
			untried := slices.DeleteFunc(vary(at.settings), func(v settings) bool { return slices.Contains(tried, v) })
			tried = append(tried, untried...)
			if err := inParallel(untried, func(v settings) error { return s.findLevel(ctx, v, at) }); err != nil {
				return err
			}
			if best, found := bestOf(s.estimates, s.Budget); found {
				at = best
			}
		}
	}
	if !s.allowsTargets(0) {
		return nil
	}
	// The targets may be best left alone, and today's may lie between two levels.
	unchanged := []candidate{{settings: at.settings}}
	for _, minimum := range s.minimums() {
		if minimum <= start.min {
			unchanged = append(unchanged, candidate{settings: settings{min: minimum, downWindow: start.downWindow}})
		}
	}
	return s.estimateAll(ctx, distinct(unchanged...))
}

// findLevel finds the highest level at which some settings are acceptable. It starts at the level of the best trial so
// far, and takes doubling steps from there until it has passed the answer. It gives up once that cannot be as cheap.
func (s *search) findLevel(ctx context.Context, v settings, best trial) error {
	low := lowestLevel
	high := s.top
	level := best.level
	for step := 1; low <= high; step *= 2 {
		t, err := s.estimate(ctx, candidate{v, level})
		excess := 0.0
		if s.accepts(best) {
			excess = t.score.PodHours / costToBeat(best, t.edits)
		}
		// The cost falls no faster than the level rises.
		breakEven := int(math.Ceil(float64(level) * excess))
		switch {
		case err != nil:
			return err
		case s.accepts(t):
			low = max(level+1, breakEven)
			level = max(low, min(level+step, (low+high+1)/2))
		case excess > 1:
			return nil
		default:
			high = level - 1
			level = max(level-step, (low+high)/2)
		}
	}
	return nil
}

func (s *search) accepts(t trial) bool { return !t.unsafe && t.score.UnservedShare <= s.Budget }

// measure returns a candidate's trial by the engine. The later part of the load decides nothing here but the size of
// the cut, which is a limit on the change and says nothing of how well it works.
func (s *search) measure(ctx context.Context, c candidate) (trial, error) {
	p, err := s.replay(ctx, c)
	unsafe := !s.isSafe(p.Fit, s.current.Fit) || s.CutsTooMuch(p.Holdout, s.current.Holdout)
	return trial{c, p.Fit, len(s.edits(c)), unsafe}, err
}

// confirm has the engine run the favourite. If its estimate was too hopeful, ever lower levels follow, for as long as
// they could be better than today's settings.
func (s *search) confirm(ctx context.Context, favourite trial) (measured []trial, err error) {
	c := favourite.candidate
	for step := 2; ; step *= 2 {
		t, err := s.measure(ctx, c)
		if err != nil {
			return nil, err
		}
		measured = append(measured, t)
		c.level -= step
		asHoped := s.accepts(t) || !t.unsafe && !s.accepts(favourite)
		pointless := s.accepts(s.today) && t.score.PodHours >= s.today.score.PodHours
		if asHoped || pointless || c.level < lowestLevel {
			return measured, nil
		}
	}
}

// frontier returns what other budgets would cost.
func (s *search) frontier(ctx context.Context, best trial) ([]Point, error) {
	var levels []candidate
	for level := lowestLevel; level <= s.top; level += frontierStep {
		c := candidate{best.settings, level}
		if !slices.ContainsFunc(s.estimates, func(t trial) bool { return t.candidate == c }) {
			levels = append(levels, c)
		}
	}
	if err := s.estimateAll(ctx, levels); err != nil {
		return nil, err
	}
	allowed := slices.DeleteFunc(slices.Clone(s.estimates), func(t trial) bool {
		return s.CutsTooMuch(t.score, s.baseline)
	})
	shown := frontierOf(allowed, s.Budget)
	err := inParallel(shown, func(t trial) error {
		_, err := s.replay(ctx, t.candidate)
		return err
	})
	for i := range shown {
		shown[i].score = s.replays[shown[i].candidate].Fit
	}
	points := []Point{}
	for _, t := range frontierOf(append(shown, best), s.Budget) {
		points = append(points, s.replays[t.candidate])
	}
	return points, err
}

// inParallel calls do for each item, on all cores.
func inParallel[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
