package main

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"testing/fstest"
)

// pluginNames are the names under which kubectl looks for a plugin and its completions.
var pluginNames = []string{"kubectl-bellows", "kubectl_complete-bellows"}

// files returns the binaries and their licenses as a file system in memory. Unlike files on
// disk, these carry no owner, umask or time from the machine that builds the release.
func (r *release) files(built binaries, extension string, terms licenses) fstest.MapFS {
	files := fstest.MapFS{}
	for name, content := range terms {
		files[name] = &fstest.MapFile{Data: content, Mode: 0o644, ModTime: r.date}
	}
	for name, content := range built {
		files[name+extension] = &fstest.MapFile{Data: content, Mode: 0o755, ModTime: r.date}
	}
	return files
}

func (r *release) writeArchive(system, arch string, built binaries, terms licenses) error {
	path := r.pathFor(system, arch)
	if system == "windows" {
		// Making a symbolic link needs privileges on Windows, so each name gets a copy.
		files := r.files(built, ".exe", terms)
		for _, name := range pluginNames {
			files[name+".exe"] = files["bellows.exe"]
		}
		return createArchive(path+".zip", files, writeZip)
	}
	files := r.files(built, "", terms)
	for _, name := range pluginNames {
		files[name] = &fstest.MapFile{Data: []byte("bellows"), Mode: fs.ModeSymlink | 0o755, ModTime: r.date}
	}
	return createArchive(path+".tar.gz", files, writeTarGzip)
}

func createArchive(path string, files fs.FS, write func(io.Writer, fs.FS) error) error {
	archive, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(write(archive, files), archive.Close())
}

func writeZip(to io.Writer, files fs.FS) error {
	w := zip.NewWriter(to)
	return errors.Join(w.AddFS(files), w.Close())
}

func writeTar(to io.Writer, files fs.FS) error {
	w := tar.NewWriter(to)
	return errors.Join(w.AddFS(files), w.Close())
}

func writeTarGzip(to io.Writer, files fs.FS) error {
	w := gzip.NewWriter(to)
	return errors.Join(writeTar(w, files), w.Close())
}
