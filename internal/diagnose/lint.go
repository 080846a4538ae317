package diagnose

import (
	"fmt"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/bellows-autoscaler/bellows/internal/decide"
	"github.com/bellows-autoscaler/bellows/internal/inspect"
	"github.com/bellows-autoscaler/bellows/internal/manifest"
	"github.com/bellows-autoscaler/bellows/internal/policy"
	"github.com/bellows-autoscaler/bellows/internal/workload"
)

// Lint checks the autoscalers in some files, for a cluster of a minor version.
func Lint(files []*manifest.File, kubeMinor int, ignores Ignores) *Report {
	l := &linter{out: newReport(ignores), objects: manifest.NewIndex(files), workloads: map[*manifest.Object]*fileWorkload{}, siblings: map[*manifest.File][]*manifest.Object{}}
	for _, f := range files {
		for _, problem := range f.Problems {
			l.out.add(findingOf(problem, Finding{File: f.Name()}), nil)
		}
		for _, o := range f.Objects {
			l.index(o)
		}
	}

	byTarget := map[kindAndName][]*subject{}
	for _, o := range l.objects.Autoscalers {
		l.out.Checked++
		if s := l.subject(o, kubeMinor); s != nil {
			target := kindAndName{s.Spec.ScaleTargetRef.Kind, s.Spec.ScaleTargetRef.Name}
			byTarget[target] = append(byTarget[target], s)
		}
	}
	for _, group := range byTarget {
		for _, s := range group {
			// The same name twice is one object in two variants, as in overlays. So
			// are, most likely, two objects in different folders.
			s.others = slices.DeleteFunc(slices.Clone(group), func(other *subject) bool {
				return other.Ref() == s.Ref() || other.Namespace != s.Namespace || filepath.Dir(other.place.file) != filepath.Dir(s.place.file)
			})
			s.check(l.out)
		}
	}
	return l.out.sorted()
}

type kindAndName struct{ kind, name string }

type linter struct {
	out     *Report
	objects *manifest.Index
	// siblings holds each file's built-in workloads.
	siblings  map[*manifest.File][]*manifest.Object
	workloads map[*manifest.Object]*fileWorkload
}

const kindVPA = "VerticalPodAutoscaler"

func (l *linter) index(o *manifest.Object) {
	if o.Kind == kindVPA {
		vpa, _, _ := manifest.Decode[inspect.VPA](o)
		l.objects.File(o, vpa.Spec.TargetRef.Kind+"/"+vpa.Spec.TargetRef.Name)
	}
	if workload.BuiltIn(o.GroupKind()) {
		l.siblings[o.File] = append(l.siblings[o.File], o)
	}
}

// subject reports an object's form, and returns it if the other rules can go on.
func (l *linter) subject(o *manifest.Object, kubeMinor int) *subject {
	a, lines, problems := o.Autoscaler()
	s := &subject{Autoscaler: &inspect.Autoscaler{Autoscaler: *a}, place: place{o.File.Name(), lines}, out: l.out}
	s.checkVersion(kubeMinor)
	// A field that could not be read would also be reported as missing.
	if !slices.ContainsFunc(problems, func(p manifest.Problem) bool { return p.Kind != manifest.DuplicateKey }) {
		problems = append(problems, manifest.Validate(a, lines)...)
	}
	for _, problem := range problems {
		l.out.add(findingOf(problem, Finding{Object: s.Ref(), Namespace: s.Namespace, File: s.place.file}), s.Annotations)
	}
	if slices.ContainsFunc(problems, func(p manifest.Problem) bool { return p.Kind == manifest.UnknownField }) && len(a.Spec.Metrics) == 0 {
		// Its metric is not the default one, but one that was not understood.
		return nil
	}

	s.plan = policy.New(a, policy.StockDefaults())
	if a.Spec.HPARef != nil {
		// The HPA is checked in its own right.
		s.rule = unusableSetting
		checkSettings(s)
		return nil
	}
	ref := a.Spec.ScaleTargetRef
	if target := l.objects.Near(o, ref.Kind, ref.Name); target != nil {
		s.workload = l.known(target)
	}
	if vpa := l.objects.Near(o, kindVPA, ref.Kind+"/"+ref.Name); vpa != nil {
		decoded, _, _ := manifest.Decode[inspect.VPA](vpa)
		s.vpas = append(s.vpas, decoded)
	}
	s.claims = func(name string) []corev1.PersistentVolumeAccessMode {
		if claim := l.objects.Near(o, "PersistentVolumeClaim", name); claim != nil {
			decoded, _, _ := manifest.Decode[corev1.PersistentVolumeClaim](claim)
			return decoded.Spec.AccessModes
		}
		return nil
	}
	return s
}

// fileWorkload is the layout that the built-in kinds and most others share.
type fileWorkload struct {
	Spec struct {
		Replicas *int32                  `json:"replicas"`
		Selector metav1.LabelSelector    `json:"selector"`
		Template *corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
	lines manifest.Lines
}

func (l *linter) decodeWorkload(o *manifest.Object) *fileWorkload {
	if l.workloads[o] == nil {
		w, lines, _ := manifest.Decode[fileWorkload](o)
		w.lines, l.workloads[o] = lines, w
	}
	return l.workloads[o]
}

func (l *linter) known(o *manifest.Object) *knownWorkload {
	w, known := l.decodeWorkload(o), &knownWorkload{}
	if w.Spec.Replicas != nil {
		known.applier = fmt.Sprintf("%s:%d", o.File.Name(), w.lines.Of("spec.replicas"))
	}
	if t := w.Spec.Template; t != nil && len(t.Spec.Containers) > 0 {
		known.template, known.shapes = t, []*decide.Shape{workload.ShapeOfTemplate(t)}
	}
	selector, err := metav1.LabelSelectorAsSelector(&w.Spec.Selector)
	if err != nil || selector.Empty() {
		return known
	}
	for _, other := range l.siblings[o.File] {
		t := l.decodeWorkload(other).Spec.Template
		if t != nil && other.Namespace == o.Namespace && (other.Name != o.Name || other.Kind != o.Kind) && selector.Matches(labels.Set(t.Labels)) {
			known.overlaps = append(known.overlaps, other.Kind+"/"+other.Name)
		}
	}
	return known
}
