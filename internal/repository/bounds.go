package repository

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
)

// bounds are the folders that may be read.
type bounds []bound

// bound belongs to one of the paths that the user gave.
type bound struct {
	// given is that path, or its folder if it is a file, and realPath is the same without links.
	given, realPath string
	// root is the root of its Git repository. Outside a repository, it is the folder itself.
	root string
}

func (b *bounds) add(path string) {
	if !isFolder(path) {
		path = filepath.Dir(path)
	}
	if slices.ContainsFunc(*b, func(other bound) bool { return other.given == path }) {
		return
	}
	realPath := RealPath(path)
	*b = append(*b, bound{given: path, realPath: realPath, root: cmp.Or(Root(realPath), realPath)})
}

func isWithin(folder, path string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// contain leaves out Git's own folder, where a checkout may keep a token.
func (b bounds) contain(realPath string) bool {
	return slices.ContainsFunc(b, func(one bound) bool {
		return isWithin(one.root, realPath) && !isWithin(filepath.Join(one.root, ".git"), realPath)
	})
}

// show returns a real path as the user would write it.
func (b bounds) show(realPath string) string {
	for _, one := range b {
		relative, err := filepath.Rel(one.realPath, realPath)
		shown := filepath.Join(one.given, relative)
		if err == nil && isWithin(one.root, realPath) && RealPath(shown) == realPath {
			return shown
		}
	}
	return realPath
}

// findFolder resolves a path of Flux or Argo CD that is written in a file. Such a path starts at the repository's root,
// or at some folder in it that is published as an artifact. So it is tried from each folder above the file, the
// outermost first. findFolder returns "" if there is no such folder.
func (b bounds) findFolder(path, file string) (found string) {
	for folder := filepath.Dir(RealPath(file)); b.contain(folder); folder = filepath.Dir(folder) {
		if realPath := RealPath(filepath.Join(folder, path)); b.contain(realPath) && isFolder(realPath) {
			found = realPath
		}
		if folder == filepath.Dir(folder) {
			break
		}
	}
	return found
}

// RealPath makes a path absolute, and resolves symbolic links as far as the path exists.
func RealPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(RealPath(parent), filepath.Base(path))
	}
	return path
}

// Root returns the nearest folder, from a real path upwards, that has .git, or "".
func Root(path string) string {
	for {
		if _, err := os.Stat(filepath.Join(path, ".git")); err == nil {
			return path
		}
		parent := filepath.Dir(path)
		if parent == path {
			return ""
		}
		path = parent
	}
}
