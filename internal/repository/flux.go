package repository

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/manifest"
)

// maxFluxBuilds ends a chain of Flux Kustomizations that each make a changed copy of themselves.
const maxFluxBuilds = 5_000

func isFluxKustomization(o *manifest.Object) bool {
	return o.Kind == "Kustomization" && o.GroupKind().Group == "kustomize.toolkit.fluxcd.io"
}

// flux builds what Flux's Kustomizations deploy. One of them is often part of what another deploys, which may patch
// it or give it variables. So each is taken from the build that has it, and from its file only if there is none.
type flux struct {
	*loader
	// written are the Kustomizations in the inputs, those that deploy others first.
	written []*manifest.Object
	// reached has the written ones that were followed. Patches and variables can give one of them several forms, and
	// built has each form that was built.
	reached map[*manifest.Object]bool
	built   map[fluxForm]bool
	// generated has the kustomization that Flux makes up for each folder that has none.
	generated map[string]*kustomization
}

type fluxForm struct {
	written         *manifest.Object
	spec, variables string
}

// findFluxKustomizations also marks the folders that they deploy as used.
func (l *loader) findFluxKustomizations() *flux {
	x := &flux{
		loader:    l,
		reached:   map[*manifest.Object]bool{},
		built:     map[fluxForm]bool{},
		generated: map[string]*kustomization{},
	}
	var parents, others []*manifest.Object
	for _, f := range l.inputs {
		for _, o := range f.Objects {
			if !isFluxKustomization(o) || !o.Value().Field("spec", "sourceRef").Exists() {
				continue
			}
			if k := x.overlayOf(o); k != nil && k.summarize().hasFlux {
				parents = append(parents, o)
			} else {
				others = append(others, o)
			}
		}
	}
	// A Kustomization that Flux was bootstrapped with deploys the folder that it is in.
	rank := func(o *manifest.Object) int {
		if isWithin(x.folderOf(o), RealPath(o.File.Path)) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(parents, func(a, b *manifest.Object) int { return cmp.Compare(rank(a), rank(b)) })
	x.written = slices.Concat(parents, others)
	return x
}

// follow builds the Kustomizations in a build, which may be nil.
func (x *flux) follow(f *manifest.File) {
	if f == nil {
		return
	}
	for _, o := range f.Objects {
		if isFluxKustomization(o) {
			x.deploy(o)
		}
	}
}

// followTheRest builds the Kustomizations that no build has.
func (x *flux) followTheRest() {
	for _, o := range x.written {
		if !x.reached[o] {
			x.deploy(o)
		}
	}
}

func (x *flux) deploy(o *manifest.Object) {
	x.reached[o.Written()] = true
	spec := o.Value().Field("spec")
	variables := x.variablesOf(o)
	values := map[string]string{}
	for name, variable := range variables.Values {
		values[name] = variable.Value
	}
	form := fluxForm{o.Written(), o.Expand(string(spec.JSON())), string(toJSON(values))}
	if x.built[form] || len(x.built) > maxFluxBuilds {
		return
	}
	x.built[form] = true
	k := x.overlayOf(o)
	if k == nil {
		x.leaveOut(spec.Place(), fmt.Sprintf("left out the Flux Kustomization %s, whose path is not in this repository",
			o.Written().Name), "Run lint on the repository that has it.")
		return
	}
	x.follow(x.build(k, variables))
}

// folderOf returns the real path of the folder that a Kustomization deploys, or "" if it is not in the repository.
func (x *flux) folderOf(o *manifest.Object) string {
	spec := o.Value().Field("spec")
	folder := path.Clean("/" + o.Expand(spec.Field("path").Text()))
	// Only flux-system, the source that Flux was bootstrapped with, is known to be this repository. Another source is
	// taken to be it too if the path exists here, unless the path is one that any repository may have.
	isCommon := slices.Contains([]string{"/deploy", "/kustomize", "/manifests"}, folder) && x.hasOtherSources(o)
	if spec.Field("sourceRef", "name").Text() != "flux-system" && (isCommon || folder == "/") {
		return ""
	}
	return x.bounds.findFolder(folder, o.Written().File.Path)
}

// hasOtherSources reports whether a Kustomization's source is defined among the inputs. That of the repository itself
// is most often made at bootstrap.
func (x *flux) hasOtherSources(o *manifest.Object) bool {
	source := o.Value().Field("spec", "sourceRef")
	return len(x.inputsNamed(source.Field("kind").Text(), source.Field("name").Text())) > 0
}

// overlayOf returns nil for a Kustomization whose path is not in the repository.
func (x *flux) overlayOf(o *manifest.Object) *kustomization {
	folder := x.folderOf(o)
	if folder == "" {
		return nil
	}
	spec := o.Value().Field("spec")
	base := x.kustomizationIn(folder)
	if base == nil {
		base = x.generate(folder, spec)
	}
	k := x.wrap(base, spec, fmt.Sprintf("Flux Kustomization %s in %s", o.Name, o.Written().File.Path))
	k.settings.Namespace = o.Expand(spec.Field("targetNamespace").Text())
	return k
}

// wrap applies to a kustomization the settings that Flux's Kustomization and Argo CD's Application have in common.
func (l *loader) wrap(base *kustomization, settings manifest.Value, deployer string) *kustomization {
	base.used = true
	k := &kustomization{
		name:   base.name + " (" + deployer + ")",
		folder: base.folder,
		source: settings,
		bases:  []*kustomization{base},
	}
	if base.isComponent {
		k.bases, k.components = nil, k.bases
	}
	k.settings.NamePrefix = settings.Field("namePrefix").Text()
	k.settings.NameSuffix = settings.Field("nameSuffix").Text()
	r := reader{l, k}
	r.readComponents(settings)
	r.readPatches(settings)
	return k
}

// generate makes a kustomization of every manifest in a folder and below it. A folder with a kustomization of its own
// is a base.
func (x *flux) generate(folder string, source manifest.Value) *kustomization {
	if k := x.generated[folder]; k != nil {
		return k
	}
	k := &kustomization{name: x.bounds.show(folder), folder: folder, source: source}
	x.generated[folder] = k
	r := reader{x.loader, k}
	paths, _ := manifest.ListFolder(folder)
	bases := map[string]bool{}
	for _, path := range paths {
		realPath := RealPath(path)
		if base := x.outermostKustomization(folder, filepath.Dir(path)); base != "" {
			bases[base] = true
			continue
		}
		if !x.bounds.contain(realPath) || strings.HasSuffix(path, ".json") {
			continue
		}
		// A file that is no manifest may be in .sourceignore, so it is left to be skipped like any other.
		if f := x.open(realPath); !f.IsTemplate() && (len(f.Problems) == 0 || f.MentionsAutoscaler()) {
			r.addResource(f)
		}
	}
	for _, base := range slices.Sorted(maps.Keys(bases)) {
		if !x.kustomizationIn(base).isComponent {
			k.bases = r.appendPart(k.bases, source, base)
		}
	}
	return k
}

func (x *flux) outermostKustomization(top, folder string) (found string) {
	for ; folder != top && isWithin(top, folder); folder = filepath.Dir(folder) {
		if x.kustomizationFile(folder) != nil {
			found = folder
		}
	}
	return found
}

// variablesOf returns what a Kustomization's postBuild substitutes. A Secret's values stay unknown.
func (x *flux) variablesOf(o *manifest.Object) manifest.Variables {
	postBuild := o.Value().Field("spec", "postBuild")
	values := map[string]manifest.Variable{}
	add := func(from *manifest.Object, mapping manifest.Value) {
		for name, v := range mapping.Entries() {
			values[name] = manifest.Variable{Value: from.Expand(v.Text()), Place: v.Place()}
		}
	}
	sources := postBuild.Field("substituteFrom").Items()
	for _, source := range sources {
		if source.Field("kind").Text() != "ConfigMap" {
			continue
		}
		if configMap := x.configMap(o, source.Field("name").Text()); configMap != nil {
			add(configMap, configMap.Value().Field("data"))
		}
	}
	add(o, postBuild.Field("substitute"))
	// Until a Kustomization has been built itself, its parent may still add variables to it.
	isFinal := o.File.IsBuild && !o.File.Incomplete
	return manifest.Variables{Values: values, Complete: isFinal && len(values) > 0 && len(sources) == 0}
}

// configMap looks beside a Kustomization, and else for the only one of that name. It may return nil.
func (x *flux) configMap(from *manifest.Object, name string) *manifest.Object {
	for _, o := range from.File.Objects {
		if o.Kind == "ConfigMap" && o.Name == name && (o.Namespace == from.Namespace || o.Namespace == "") {
			return o
		}
	}
	if found := x.inputsNamed("ConfigMap", name); len(found) == 1 {
		return found[0]
	}
	return nil
}

func (l *loader) inputsNamed(kind, name string) (found []*manifest.Object) {
	for _, f := range l.inputs {
		for _, o := range f.Objects {
			if o.Kind == kind && o.Name == name {
				found = append(found, o)
			}
		}
	}
	return found
}
