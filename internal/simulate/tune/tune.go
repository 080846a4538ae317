// Package tune searches an autoscaler's settings for the cheapest that keep unserved load within a budget and are safe
// to apply, and checks them on load that the search has not seen.
package tune

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/manifest"
	"github.com/bellows-autoscaler/bellows/internal/simulate/model"
	"github.com/bellows-autoscaler/bellows/internal/simulate/scenario"
	"github.com/bellows-autoscaler/bellows/internal/simulate/trace"
)

// minPartLength is the shortest that the earlier or the later part of the load may be.
const minPartLength = time.Minute

// Options configure a search. Start from [DefaultOptions].
type Options struct {
	// Budget is the share of the load that may go unserved.
	Budget float64
	// Holdout is the share of the trace, at its end, that the search does not see.
	Holdout float64
	Limits
	// Frontier asks for Result.Frontier, which takes several times as long as the search.
	Frontier bool
	// Progress is called after each simulation of the search, never concurrently.
	Progress func(done, total int)
}

// DefaultOptions returns the options that apply unless a user loosens them.
func DefaultOptions() Options {
	limits := Limits{MaxTarget: 0.85, MaxCut: 0.5, ShortestWindow: 5 * time.Minute}
	return Options{Budget: 0.01, Holdout: 0.3, Limits: limits}
}

// Result is what a search found. Its JSON is that of `bellows tune -o json`. Every score in it is the engine's.
type Result struct {
	MaxUnserved float64 `json:"maxUnserved"`
	// Met says that the budget was met on the earlier part. If not, Tuned is what came closest. Held says that it was
	// also met on the later part, with no more overload than the limits allow.
	Met  bool `json:"met"`
	Held bool `json:"held"`
	// Split is where the later part begins.
	Split   time.Time `json:"split"`
	Current Point     `json:"current"`
	Tuned   Point     `json:"tuned"`
	// Frontier lists, cheapest first, settings that no other candidate beats in both cost and unserved load on the
	// earlier part. They may have more overload than today's.
	Frontier []Point `json:"frontier"`
	// Manifest is the whole file, tuned. Diff is empty if nothing changed.
	Manifest    string   `json:"manifest"`
	Diff        string   `json:"diff"`
	Simulations int      `json:"simulations"`
	Notes       []string `json:"notes"`
	// MaxReplicas is the same in all candidates.
	MaxReplicas int32 `json:"maxReplicas"`

	// Edits lead from today's manifest to Edited. There are none if nothing changed.
	Edits  []manifest.Edit    `json:"-"`
	Edited *scenario.Manifest `json:"-"`
	// Limits describes the limits that applied.
	Limits string `json:"-"`
}

// Point describes one candidate, with its scores on the earlier and the later part of the load.
type Point struct {
	Settings string      `json:"settings"`
	Fit      model.Score `json:"fit"`
	Holdout  model.Score `json:"holdout"`
	// AtMaximumShare is the part of the time, over both parts, in which the count was at maxReplicas.
	AtMaximumShare float64 `json:"atMaximumShare"`
	// Replicas is the replica count over both parts.
	Replicas *trace.Trace `json:"-"`
}

// Tuner tunes one autoscaler. Tuners of different scenarios may run concurrently.
type Tuner struct {
	Options
	scenario   *scenario.Scenario
	manifest   *scenario.Manifest
	autoscaler *model.Autoscaler
	// fit is the model with the earlier part of the load alone.
	fit *model.Model
	// current is what today's settings do.
	current Point

	mu          sync.Mutex
	replays     map[candidate]Point
	simulations int
}

// New replays the load under today's settings of the scenario's only autoscaler. It returns an error if the scenario
// cannot be tuned.
func New(ctx context.Context, s *scenario.Scenario, options Options) (*Tuner, error) {
	fit := s.Model
	load := s.Model.Load
	fit.Load = load.Head(int(float64(load.Seconds) * (1 - options.Holdout)))
	t := &Tuner{
		Options: options, scenario: s, manifest: s.Manifests[0], autoscaler: s.Autoscalers[0], fit: &fit,
		replays: map[candidate]Point{},
	}
	if err := t.check(); err != nil {
		return nil, err
	}
	var err error
	t.current, err = t.replay(ctx, candidate{settings: t.ownSettings()})
	return t, err
}

func (t *Tuner) check() error {
	s := t.scenario
	earlier := t.fit.Load
	switch {
	case len(s.Autoscalers) > 1:
		return errors.New("tune takes one autoscaler under one strategy: give its NAME, or fewer files")
	case t.autoscaler.Plan.Strategy == decide.Adaptive:
		return errors.New("the Adaptive strategy has nothing to tune: " +
			"pass --strategy Guarded to tune the target that it falls back on")
	case s.Model.Queue && s.Model.MaxWait == 0:
		return errors.New("with --queue no load goes unserved: pass --max-wait to set the longest acceptable wait")
	case min(earlier.Duration(), s.Model.Load.Duration()-earlier.Duration()) < minPartLength:
		return errors.New("the load is too short to split: each part needs a minute, and days are better")
	case earlier.Peak() == 0:
		return errors.New("the earlier part of the load is 0 throughout: give more of it, or a smaller --holdout")
	}
	return t.checkLimits()
}

// Current returns what today's settings do. [scenario.Scenario.Fit] compares its replicas with those that really ran.
func (t *Tuner) Current() Point { return t.current }

// Search returns the best settings that it finds, which are today's if no others are better.
func (t *Tuner) Search(ctx context.Context) (*Result, error) {
	s := newSearch(t)
	best, err := s.run(ctx)
	if err != nil {
		return nil, err
	}
	r := &Result{
		MaxUnserved: t.Budget,
		Met:         best.score.UnservedShare <= t.Budget,
		Split:       t.fit.Load.Time(t.fit.Load.Seconds),
		Current:     t.current,
		Tuned:       t.replays[best.candidate],
		Notes:       append([]string{}, t.scenario.Notes...),
		Edits:       t.edits(best.candidate),
		Limits:      t.describeLimits(),
		MaxReplicas: t.autoscaler.Plan.Max,
	}
	r.Held = r.Met && r.Tuned.Holdout.UnservedShare <= t.Budget && !t.AddsOverload(r.Tuned.Holdout, t.current.Holdout)
	if t.Frontier {
		if r.Frontier, err = s.frontier(ctx, best); err != nil {
			return nil, err
		}
	}
	r.Simulations = t.simulations
	if t.Progress != nil {
		t.Progress(expectedSimulations, expectedSimulations)
	}
	return r, t.render(r)
}

// render fills in the tuned manifest and its diff.
func (t *Tuner) render(r *Result) (err error) {
	source := t.manifest.Source
	before, _ := source.TextWith(nil)
	r.Manifest = before
	r.Edited = t.manifest
	if len(r.Edits) == 0 {
		return nil
	}
	if r.Edited, err = t.manifest.Edited(r.Edits); err != nil {
		return err
	}
	r.Manifest, err = source.TextWith(r.Edited.Source)
	r.Diff = udiff.Unified(source.File.Name(), source.File.Name(), before, r.Manifest)
	return err
}
