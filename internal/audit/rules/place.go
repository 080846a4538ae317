package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/manifest"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// This file puts a finding on the line that a person must edit.

// writtenObject is an object in a file or in a build, with the lines of its fields.
type writtenObject struct {
	object *manifest.Object
	lines  manifest.Lines
}

const workloadPrefix = "workload."

// inWorkload returns the path to report for a field of the workload, such as spec.replicas.
func inWorkload(path string) string { return workloadPrefix + path }

// containerPath returns the path to report for a container of the pod template.
func (s *subject) containerPath(name string) string {
	for i, c := range s.podSpec().Containers {
		if c.Name == name {
			return inWorkload(fmt.Sprintf("spec.template.spec.containers[%d]", i))
		}
	}
	for i, c := range s.podSpec().InitContainers {
		if c.Name == name {
			return inWorkload(fmt.Sprintf("spec.template.spec.initContainers[%d]", i))
		}
	}
	return inWorkload("spec.template.spec")
}

// lineOf returns the object in the files that a reported path is in, and the line to pass to its Locate method.
func (s *subject) lineOf(path string) (*manifest.Object, int) {
	field, isInWorkload := strings.CutPrefix(path, workloadPrefix)
	if !isInWorkload || s.workload == nil {
		return s.file.object, s.laterBound(path, s.file.lines.Of(path))
	}
	w := s.workload.written
	if strings.HasPrefix(field, "spec.template") {
		w = s.workload.writtenTemplate
	}
	return w.object, w.lines.Of(field)
}

// laterBound returns the line of the bound that was set last, if the two are at odds in a build. A patch that raises
// minReplicas above the base's maxReplicas is at fault, and not the base.
func (s *subject) laterBound(path string, line int) int {
	bounds := []string{"spec.minReplicas", "spec.maxReplicas"}
	if s.conversion != nil {
		bounds = []string{"spec.minReplicaCount", "spec.maxReplicaCount"}
	}
	atOdds := s.Spec.MinReplicas != nil && *s.Spec.MinReplicas >= s.Spec.MaxReplicas
	if !s.file.object.File.IsBuild || !atOdds || !slices.Contains(bounds, path) {
		return line
	}
	later := max(s.file.lines[bounds[0]], s.file.lines[bounds[1]])
	if s.file.object.Locate(later).File == s.file.object.Locate(line).File {
		return line
	}
	return later
}

// add adds a finding about a path. That is a field of the autoscaler, or a result of inWorkload.
func (s *subject) add(f Finding, path string) {
	isUnfilled := func(p manifest.Problem) bool { return p.Kind == manifest.Unfilled && p.Field == path }
	switch {
	case s.file.object == nil:
		f.labels = LabelsOf(s.Object)
		s.out.add(f, s.Annotations)
	case !slices.ContainsFunc(s.file.problems, isUnfilled):
		o, line := s.lineOf(path)
		if strings.HasPrefix(path, inWorkload("spec.template")) && o.IsCustom() && o.Locate(line).Object == nil {
			f.Fix += " In a " + o.Kind + ", a list in a merge patch replaces the base's whole list."
		}
		s.addAt(f, o, line)
	}
}

func (s *subject) addAt(f Finding, o *manifest.Object, line int) {
	f.labels = LabelsOf(s.Object)
	// The pattern of an ignore file may name the autoscaler's own file, wherever the finding is shown.
	f.File = s.file.object.Written().File.Name()
	if !s.out.ignores.match(&f) {
		f.moveTo(o, line)
	}
	s.out.add(f, s.Annotations)
}

func (f *Finding) moveTo(o *manifest.Object, line int) {
	place := o.Locate(line)
	f.File = place.File.Name()
	f.Line = place.Line
	if o.File.IsBuild {
		f.Overlays = []string{overlayName(o.File)}
	}
}

func overlayName(build *manifest.File) string { return text.Line(build.Name(), maxTextLength) }

func placeName(p manifest.Place) string { return fmt.Sprintf("%s:%d", p.File.Name(), p.Line) }

// findingKey is what makes two findings the same, whatever their overlays and namespaces.
type findingKey struct {
	rule                       string
	severity                   Severity
	file, object, message, fix string
	line                       int
}

func keyOf(f Finding) findingKey {
	return findingKey{f.Rule, f.Severity, f.File, f.Object, f.Message, f.Fix, f.Line}
}

var objectName = regexp.MustCompile(`[a-z0-9](?:[-.a-z0-9]*[a-z0-9])?`)

// mergeOverlays makes one finding of those that several overlays share. If the overlays give the objects different
// names, it uses the names in the files.
func (r *Report) mergeOverlays(files []*manifest.File) {
	writtenNames := map[string]map[string]string{}
	for _, f := range files {
		if f.IsBuild {
			names := map[string]string{}
			for _, o := range f.Objects {
				names[o.Name] = o.Written().Name
			}
			writtenNames[overlayName(f)] = names
		}
	}
	// The order decides which finding is kept.
	r.sort()
	var merged []Finding
	indexOf := map[findingKey]int{}
	for _, f := range r.Findings {
		if f.Overlays == nil {
			merged = append(merged, f)
			continue
		}
		key := keyOf(withNames(f, writtenNames[f.Overlays[0]]))
		i, isShared := indexOf[key]
		if !isShared {
			indexOf[key] = len(merged)
			merged = append(merged, f)
			continue
		}
		first := &merged[i]
		if keyOf(*first) != keyOf(f) {
			first.Object = key.object
			first.Message = key.message
			first.Fix = key.fix
		}
		if first.Namespace != f.Namespace {
			first.Namespace = ""
		}
		if at, found := slices.BinarySearch(first.Overlays, f.Overlays[0]); !found {
			first.Overlays = slices.Insert(first.Overlays, at, f.Overlays[0])
		}
	}
	r.Findings = append(r.Findings[:0], merged...)
}

func withNames(f Finding, names map[string]string) Finding {
	for _, field := range []*string{&f.Object, &f.Message, &f.Fix} {
		*field = objectName.ReplaceAllStringFunc(*field, func(word string) string {
			return text.Line(cmp.Or(names[word], word), maxTextLength)
		})
	}
	return f
}
