package past

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler/status"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// maxBreak is the longest interruption that does not end a stretch. A reading near a threshold crosses it often.
const maxBreak = time.Minute

// stretch is a run of frames that have the same key. It leaves out the frames of any short break within it.
type stretch struct {
	key    string
	frames []*frame
}

func (s *stretch) start() time.Time { return s.frames[0].time }

func (s *stretch) last() *frame { return s.frames[len(s.frames)-1] }

// stretches yields the stretches of each key but the empty one.
func (r *Record) stretches(keyOf func(*frame) string) iter.Seq[*stretch] {
	return func(yield func(*stretch) bool) {
		var open *stretch
		for _, f := range r.frames[indexAfter(r.frames, r.From):] {
			key := keyOf(f)
			if key == "" {
				continue
			}
			if open != nil {
				last := open.last()
				goesOn := last.covers(f.time) || f.time.Sub(last.time) <= min(maxBreak, r.LongStretch)
				if key == open.key && goesOn {
					open.frames = append(open.frames, f)
					continue
				}
				if !yield(open) {
					return
				}
			}
			open = &stretch{key, []*frame{f}}
		}
		if open != nil {
			yield(open)
		}
	}
}

// entryOf returns a stretch's entry, with only its times. The stretch ends with the frame that follows it.
func (r *Record) entryOf(kind Kind, s *stretch) (e Entry, length time.Duration) {
	end := s.last().time
	if next := indexAfter(r.frames, end); next < len(r.frames) && s.last().covers(r.frames[next].time) {
		end = r.frames[next].time
	}
	return Entry{Kind: kind, Time: s.start(), Until: end}, end.Sub(s.start())
}

// lasting words a stretch's length. One that touches an end of the record may have been longer.
func (r *Record) lasting(s *stretch, length time.Duration) string {
	if s.frames[0] == r.frames[indexAfter(r.frames, r.From)] || s.last() == r.frames[len(r.frames)-1] {
		return " for at least " + text.Span(length)
	}
	return " for " + text.Span(length)
}

func (r *Record) holdEntries() (entries []Entry) {
	// A stretch ends when the count moves, unless that is what a scaling policy does.
	keyOf := func(f *frame) string {
		switch reason, _ := f.hold(); reason {
		case "", status.ReasonScaleUpLimit, status.ReasonScaleDownLimit:
			return reason
		default:
			return fmt.Sprint(reason, f.replicas)
		}
	}
	for s := range r.stretches(keyOf) {
		first := s.frames[0]
		reason, evidence := first.hold()
		e, length := r.entryOf(Hold, s)
		// Every scale-down waits for the window, so only a longer wait is news.
		isDownWindow := reason == status.ReasonScaleDownStabilized
		if isDownWindow && length < r.planFor(first).Down.Window+r.LongStretch || length < r.LongStretch {
			continue
		}
		e.Reason = reason
		e.Replicas = new(s.last().replicas)
		e.Summary = summarizeHold(reason, s) + r.lasting(s, length)
		e.Causes = []Statement{{describeHold(reason, first.bounds), evidence, first.source()}}
		e.Causes = append(e.Causes, r.warningsBetween(e.Time, e.Until)...)
		if peak, at := r.peakDemand(s); at != nil {
			peak.why.Text = fmt.Sprintf("at the highest, at %s: %s", r.clock(at.time), peak.why.Text)
			e.Asked = &peak.replicas
			e.Causes = append(e.Causes, peak.why)
		}
		entries = append(entries, e)
	}
	return entries
}

func summarizeHold(reason string, s *stretch) string {
	replicas := s.last().replicas
	switch {
	case reason == status.ReasonTooManyReplicas:
		return fmt.Sprintf("at the maximum of %d", replicas)
	case reason == status.ReasonTooFewReplicas:
		return fmt.Sprintf("at the minimum of %d", replicas)
	case reason == status.ReasonScalingDisabled:
		return "paused at 0"
	case isMetricFailure(reason):
		return fmt.Sprintf("at %d with failed metrics", replicas)
	case s.frames[0].replicas != replicas:
		return fmt.Sprintf("slowed by a policy from %d to %d", s.frames[0].replicas, replicas)
	}
	return fmt.Sprintf("held at %d", replicas)
}

func (r *Record) peakDemand(s *stretch) (peak demand, at *frame) {
	for _, f := range s.frames {
		if d, found := r.demandOf(f); found && (at == nil || d.replicas > peak.replicas) {
			peak, at = d, f
		}
	}
	return peak, at
}

// unreadyEntries has the stretches in which the count was set, but its pods did not serve.
func (r *Record) unreadyEntries() (entries []Entry) {
	missing := func(f *frame) int32 {
		if pods, found := r.pods.countsAt(f.time); found {
			return f.replicas - pods.ready
		}
		return 0
	}
	keyOf := func(f *frame) string {
		if missing(f) > 0 {
			return string(Unready)
		}
		return ""
	}
	for s := range r.stretches(keyOf) {
		e, length := r.entryOf(Unready, s)
		if length < r.LongStretch {
			continue
		}
		// Just after a scale-up the most pods are missing, so the middle says more about why they stayed away.
		middle := s.frames[len(s.frames)/2]
		pods, _ := r.pods.countsAt(middle.time)
		e.Replicas = new(middle.replicas)
		e.Summary = "short of Ready pods" + r.lasting(s, length)
		e.Causes = []Statement{
			recorded(KubeStateMetrics, "at %s: %s", r.clock(middle.time), describePods(pods, middle.replicas)),
		}
		entries = append(entries, e)
	}
	return entries
}

// countOnlyEntries has the stretches in which the workload was recorded, but not its autoscaler. If that is all the
// time, a note says so instead.
func (r *Record) countOnlyEntries() (entries []Entry) {
	keyOf := func(f *frame) string {
		if f.kind == workloadFrame {
			return string(Gap)
		}
		return ""
	}
	if !slices.ContainsFunc(r.frames, func(f *frame) bool { return f.kind != workloadFrame }) {
		return nil
	}
	for s := range r.stretches(keyOf) {
		if e, length := r.entryOf(Gap, s); len(s.frames) > 1 {
			e.Summary = "only the workload's count was recorded" + r.lasting(s, length)
			e.Causes = []Statement{{
				Text:     "the autoscaler did not exist, its controller did not run, or it was not scraped",
				Evidence: Unknown,
			}}
			entries = append(entries, e)
		}
	}
	return entries
}
