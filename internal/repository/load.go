// Package repository reads the files of a GitOps repository as its deployment tools would. It builds each overlay
// with the kustomize library, and follows Flux's Kustomizations and Argo CD's Applications.
//
// A repository is not trusted. This package opens every file itself, and hands kustomize a copy in memory in which no
// path is the user's. So kustomize has no URL to fetch, no plugin to run and no disk to read.
package repository

import (
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/autoscaler"
	"github.com/bellows-autoscaler/bellows/internal/manifest"
)

// Load reads files, folders and standard input. Its result has a build for each overlay that may have an autoscaler,
// and the files that are part of no overlay. Whatever went wrong or was left out is among their Problems.
func Load(paths []string, stdin io.Reader) []*manifest.File {
	l := &loader{
		files:          map[string]*manifest.File{},
		named:          map[*manifest.File]bool{},
		consumed:       map[*manifest.File]bool{},
		kustomizations: map[string]*kustomization{},
		noted:          map[note]bool{},
	}
	for _, path := range paths {
		if path != manifest.Stdin {
			l.bounds.add(path)
		}
	}
	if slices.Contains(paths, manifest.Stdin) {
		l.result = append(l.result, manifest.Read(manifest.Stdin, stdin))
	}
	// The files that are named come first, since they are held to more than those that are only found.
	for _, path := range paths {
		if path != manifest.Stdin && !isFolder(path) {
			l.addFile(path)
		}
	}
	for _, path := range paths {
		if path != manifest.Stdin && isFolder(path) {
			l.addFolder(path)
		}
	}
	l.addUsersOfPatches()
	l.buildOverlays()
	l.addAdapterRules()
	l.addPlainFiles()
	return l.result
}

type loader struct {
	bounds bounds
	// files has every file that was opened, and kustomizations every one that was read. Both go by real path.
	files          map[string]*manifest.File
	kustomizations map[string]*kustomization
	// inputs are the files that the user named, or that are in a folder that the user named. folders has the real
	// paths of the folders that they are in.
	inputs  []*manifest.File
	folders []string
	named   map[*manifest.File]bool
	// kustomizationFolders have the kustomizations among the inputs. One that no other uses is an overlay.
	kustomizationFolders []string
	// consumed has the files that are part of a kustomization, and so are not judged by themselves.
	consumed     map[*manifest.File]bool
	applications []*application
	noted        map[note]bool
	result       []*manifest.File
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (l *loader) addFile(path string) {
	realPath := RealPath(path)
	if l.files[realPath] == nil {
		l.files[realPath] = manifest.Open(path)
		l.named[l.files[realPath]] = true
		l.addInput(l.files[realPath], path)
	}
}

func (l *loader) addFolder(folder string) {
	paths, failed := manifest.ListFolder(folder)
	l.result = append(l.result, failed...)
	for _, path := range paths {
		realPath := RealPath(path)
		if !l.bounds.contain(realPath) {
			l.leaveOut(manifest.Place{File: &manifest.File{Path: path}}, "it is a link to outside the repository",
				"If you trust the link, name it with -f.")
			continue
		}
		if l.files[realPath] == nil {
			l.files[realPath] = manifest.Open(path)
		}
		l.addInput(l.files[realPath], path)
	}
}

func (l *loader) addInput(f *manifest.File, path string) {
	l.inputs = append(l.inputs, f)
	folder := RealPath(filepath.Dir(path))
	if len(l.folders) == 0 || l.folders[len(l.folders)-1] != folder {
		l.folders = append(l.folders, folder)
	}
	if slices.Contains(kustomizationNames, filepath.Base(path)) {
		l.kustomizationFolders = append(l.kustomizationFolders, folder)
	}
}

// addUsersOfPatches finds the kustomizations among the inputs, and those above the inputs that have one of them as a
// patch. A hook that passes only the changed files then gets the overlay judged, and not a fragment of it.
func (l *loader) addUsersOfPatches() {
	isInput := map[string]bool{}
	for realPath := range l.files {
		isInput[realPath] = true
	}
	seen := map[string]bool{}
	for _, folder := range l.kustomizationFolders {
		seen[folder] = true
	}
	for _, folder := range l.folders {
		for ; !seen[folder] && l.bounds.contain(folder); folder = filepath.Dir(folder) {
			seen[folder] = true
			isPatch := func(path string) bool { return isInput[RealPath(filepath.Join(folder, path))] }
			if f := l.kustomizationFile(folder); f != nil && slices.ContainsFunc(patchPaths(f), isPatch) {
				l.kustomizationFolders = append(l.kustomizationFolders, folder)
			}
		}
	}
}

// open reads a file that a kustomization names. realPath must be within the bounds.
func (l *loader) open(realPath string) *manifest.File {
	if l.files[realPath] == nil {
		l.files[realPath] = manifest.Open(l.bounds.show(realPath))
	}
	return l.files[realPath]
}

// buildOverlays builds what Flux or Argo CD deploys, and each kustomization that nothing else uses.
func (l *loader) buildOverlays() {
	var candidates []*kustomization
	for _, folder := range l.kustomizationFolders {
		if k := l.kustomizationIn(folder); k != nil && !slices.Contains(candidates, k) {
			candidates = append(candidates, k)
		}
	}
	flux := l.findFluxKustomizations()
	l.findApplications()
	for _, k := range candidates {
		switch {
		case k.used && !k.deployed:
		case !k.isComponent:
			flux.follow(l.build(k, manifest.Variables{}))
		case k.summarize().hasAutoscaler:
			l.leaveOut(k.source.Place(), "no overlay among the files uses this component",
				"Pass an overlay that uses it, or the whole repository.")
		}
	}
	for _, a := range l.applications {
		if a.overlay != nil {
			l.build(a.overlay, manifest.Variables{})
		}
	}
	flux.followTheRest()
}

// addAdapterRules adds the text of each part of an overlay that has an adapter's rules, which are judged as written.
func (l *loader) addAdapterRules() {
	for _, realPath := range slices.Sorted(maps.Keys(l.files)) {
		if f := l.files[realPath]; l.consumed[f] && f.MentionsAdapterRules() && !f.IsTemplate() {
			l.result = append(l.result, f.TextOnly())
		}
	}
}

// addPlainFiles adds the inputs that are part of no overlay.
func (l *loader) addPlainFiles() {
	for _, f := range l.inputs {
		if l.consumed[f] {
			continue
		}
		l.consumed[f] = true
		switch {
		case l.named[f]:
		case f.IsTemplate():
			f = &manifest.File{Path: f.Path, Skipped: manifest.Template}
		case l.isUnusedPatch(f):
			l.leaveOut(manifest.Place{File: f}, "it looks like a patch of an autoscaler, but no kustomization uses it",
				"List it in a kustomization's patches, or delete it. To check it as a whole object, name it with -f.")
			continue
		default:
			f.SkipIfUnrelated()
		}
		if len(f.Objects) > 0 {
			f.IgnoredReplicas = l.ignoredReplicas(filepath.Dir(f.Path), true)
		}
		l.result = append(l.result, f)
	}
}

// isUnusedPatch reports whether a file has only HPAs or ScaledObjects without a target, and is kept among patches.
func (l *loader) isUnusedPatch(f *manifest.File) bool {
	isPartial := func(o *manifest.Object) bool {
		return (o.Kind == autoscaler.KindHPA || o.IsScaledObject()) && o.TargetName == ""
	}
	isOther := func(o *manifest.Object) bool { return o.Scales() && !isPartial(o) }
	if len(f.Problems) > 0 || !slices.ContainsFunc(f.Objects, isPartial) || slices.ContainsFunc(f.Objects, isOther) {
		return false
	}
	folder := filepath.Dir(f.Path)
	lastTwoNames := strings.ToLower(filepath.Base(folder) + "/" + filepath.Base(f.Path))
	return strings.Contains(lastTwoNames, "patch") || slices.Contains(l.kustomizationFolders, RealPath(folder))
}

// note is a problem in one of the files of a kustomization.
type note struct {
	path    string
	problem manifest.Problem
}

func noteAt(place manifest.Place, kind manifest.ProblemKind, message, fix string) note {
	return note{place.File.Path, manifest.Problem{Kind: kind, Line: place.Line, Message: message, Fix: fix}}
}

// add reports a problem once, however many overlays share it.
func (l *loader) add(n note) {
	if !l.noted[n] {
		l.noted[n] = true
		l.result = append(l.result, &manifest.File{Path: n.path, Problems: []manifest.Problem{n.problem}})
	}
}

func (l *loader) leaveOut(place manifest.Place, message, fix string) {
	l.add(noteAt(place, manifest.LeftOut, message, fix))
}
