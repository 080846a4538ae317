package manifest

import (
	"path/filepath"
	"slices"
)

type kindAndName struct{ kind, name string }

// Index finds the objects that those in some files refer to.
type Index struct {
	// Autoscalers holds the HPAs too.
	Autoscalers []*Object
	byName      map[kindAndName][]*Object
}

// NewIndex indexes the files' objects.
func NewIndex(files []*File) *Index {
	x := &Index{byName: map[kindAndName][]*Object{}}
	for _, f := range files {
		for _, o := range f.Objects {
			if x.File(o, o.Name); o.IsAutoscaler() {
				x.Autoscalers = append(x.Autoscalers, o)
			}
		}
	}
	return x
}

// File lets Near find an object by a name.
func (x *Index) File(o *Object, name string) {
	key := kindAndName{o.Kind, name}
	x.byName[key] = append(x.byName[key], o)
}

// sameNamespace takes a missing one for whichever is given when applying.
func sameNamespace(a, b *Object) bool {
	return a.Namespace == b.Namespace || a.Namespace == "" || b.Namespace == ""
}

// Near returns the object that another one most likely means: the only one of
// that name in its file, or else in its folder, or else anywhere.
func (x *Index) Near(from *Object, kind, name string) *Object {
	candidates := slices.DeleteFunc(slices.Clone(x.byName[kindAndName{kind, name}]), func(o *Object) bool { return !sameNamespace(from, o) })
	for _, close := range []func(*Object) bool{
		func(o *Object) bool { return o.File == from.File },
		func(o *Object) bool { return filepath.Dir(o.File.Path) == filepath.Dir(from.File.Path) },
		func(*Object) bool { return true },
	} {
		if found := slices.DeleteFunc(slices.Clone(candidates), func(o *Object) bool { return !close(o) }); len(found) == 1 {
			return found[0]
		} else if len(found) > 1 {
			break
		}
	}
	return nil
}
