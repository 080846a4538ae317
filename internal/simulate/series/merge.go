package series

import (
	"slices"
	"time"
)

// Merge returns one sequence of scrapes from targets that describe the same object, such as an HA pair or successive
// leaders. It follows one target for as long as that goes on. Mixing them would make a count seem to flap, since each
// looks at another moment.
func Merge(targets []Target) (merged []*Scrape) {
	type entry struct {
		*Scrape
		target int
		// goesOn says that the target's next scrape follows without a break.
		goesOn bool
	}
	var all []entry
	for i, target := range targets {
		longest := 5 * Interval(target.Scrapes) / 2
		for j, scrape := range target.Scrapes {
			goesOn := j+1 < len(target.Scrapes) && target.Scrapes[j+1].Time.Sub(scrape.Time) <= longest
			all = append(all, entry{scrape, i, goesOn})
		}
	}
	slices.SortStableFunc(all, func(a, b entry) int { return a.Time.Compare(b.Time) })
	var last entry
	for _, e := range all {
		if last.Scrape == nil || e.target == last.target || !last.goesOn && e.Time.After(last.Time) {
			merged = append(merged, e.Scrape)
			last = e
		}
	}
	return merged
}

// longestInterval is that at which Prometheus still takes a series to be alive.
const longestInterval = 5 * time.Minute

// Interval returns the usual time between two scrapes, or 0 if there are fewer than two.
func Interval(scrapes []*Scrape) time.Duration {
	if len(scrapes) < 2 {
		return 0
	}
	gaps := make([]time.Duration, len(scrapes)-1)
	for i := range gaps {
		gaps[i] = scrapes[i+1].Time.Sub(scrapes[i].Time)
	}
	slices.Sort(gaps)
	// Steps make the gaps uneven, so the median could be far too short.
	return min(gaps[(len(gaps)-1)*3/4], longestInterval)
}
