package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestThePushedImageRunsAndTheManifestNamesIt(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	out := t.TempDir()
	repository := strings.TrimPrefix(server.URL, "http://") + "/team/bellows"
	common := []string{"-out=" + out, "-helm=" + must(filepath.Abs("../../../.cache/bin/helm"))}
	for _, args := range [][]string{
		{"-version=v1.2.3", "-allow-flawed-go", "-platforms=linux/" + runtime.GOARCH, "build"},
		{"-image=" + repository, "push"},
	} {
		if err := run(append(common, args...)); err != nil {
			t.Fatal(err)
		}
	}

	image := must(remote.Image(must(name.NewTag(repository+":1.2.3")),
		remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH})))
	config := must(image.ConfigFile()).Config
	if err := validate.Image(image); err != nil || config.User != "65532:65532" {
		t.Errorf("it runs as %q: %v", config.User, err)
	}
	files := tar.NewReader(mutate.Extract(image))
	for must(files.Next()).Name != thirdPartyFile {
		continue
	}
	terms := string(must(io.ReadAll(files)))
	for _, want := range []string{
		"===== Go: LICENSE", "===== k8s.io/client-go@v", "===== uPlot: LICENSE", "Mozilla Public License", ": NOTICE",
	} {
		if !strings.Contains(terms, want) {
			t.Errorf("%s lacks %q", thirdPartyFile, want)
		}
	}
	// The chart runs the second by its path.
	for _, path := range []string{config.Entrypoint[0], "/bellows-adapter"} {
		for "/"+must(files.Next()).Name != path {
			continue
		}
		content := must(io.ReadAll(files))
		binary := filepath.Join(t.TempDir(), path)
		if must(elf.NewFile(bytes.NewReader(content))).Section(".interp") != nil {
			t.Errorf("%s needs a loader, which the image lacks", path)
		}
		_ = os.WriteFile(binary, content, 0o755)
		argument := map[string]string{"/bellows": "version", "/bellows-adapter": "--version"}[path]
		said := string(must(exec.CommandContext(t.Context(), binary, argument).Output()))
		if !strings.HasPrefix(said, path[1:]+" v1.2.3") {
			t.Errorf("%s says %s", path, said)
		}
	}

	for _, file := range []string{manifestFile, adapterManifestFile} {
		manifest := strings.ReplaceAll(string(must(os.ReadFile(filepath.Join(out, file)))), `"`, "")
		if !strings.Contains(manifest, "image: "+repository+":1.2.3") || strings.Contains(manifest, unsetRepository) {
			t.Errorf("%s does not name the image:\n%.300s", file, manifest)
		}
	}
	check := exec.CommandContext(t.Context(), "sha256sum", "--check", checksumsFile)
	check.Dir = out
	if said, err := check.CombinedOutput(); err != nil || bytes.Count(said, []byte("OK")) != 5 {
		t.Errorf("%v: %s", err, said)
	}
}

func TestCodeWithoutALicenseIsNotReleased(t *testing.T) {
	dir := t.TempDir()
	_ = os.WriteFile(filepath.Join(dir, "license.go"), nil, 0o600)
	if _, err := readTerms("example.com/library", dir); err == nil || !strings.Contains(err.Error(), "no license") {
		t.Errorf("it gave %v", err)
	}
}

var twoPrograms = binaries{"bellows": []byte("program"), "bellows-adapter": []byte("adapter")}

func TestTheArchiveHoldsNothingFromTheMachineThatBuiltIt(t *testing.T) {
	r := release{out: t.TempDir(), version: "1.2.3", date: time.Unix(1_700_000_000, 0).UTC()}
	if err := r.writeArchive("linux", "arm64", twoPrograms, licenses{"LICENSE": []byte("terms")}); err != nil {
		t.Fatal(err)
	}
	content := must(os.ReadFile(filepath.Join(r.out, "bellows_1.2.3_linux_arm64.tar.gz")))
	archive := tar.NewReader(must(gzip.NewReader(bytes.NewReader(content))))
	for _, want := range []string{
		"-rw-r--r-- LICENSE: terms",
		"-rwxr-xr-x bellows: program",
		"-rwxr-xr-x bellows-adapter: adapter",
		"Lrwxr-xr-x kubectl-bellows: bellows",
		"Lrwxr-xr-x kubectl_complete-bellows: bellows",
	} {
		h := must(archive.Next())
		got := fmt.Sprintf("%s %s: %s%s", h.FileInfo().Mode(), h.Name, h.Linkname, must(io.ReadAll(archive)))
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		if !h.ModTime.Equal(r.date) || h.Uid != 0 || h.Gid != 0 || h.Uname != "" || h.Gname != "" {
			t.Errorf("%s has an owner, or not the commit's date: %+v", h.Name, h)
		}
	}
	if _, err := archive.Next(); !errors.Is(err, io.EOF) {
		t.Errorf("the archive does not end there: %v", err)
	}
}

func TestWindowsGetsACopyUnderEachName(t *testing.T) {
	r := release{out: t.TempDir(), version: "1.2.3"}
	if err := r.writeArchive("windows", "amd64", twoPrograms, nil); err != nil {
		t.Fatal(err)
	}
	archive := must(zip.OpenReader(filepath.Join(r.out, "bellows_1.2.3_windows_amd64.zip")))
	defer archive.Close()
	for _, program := range []string{"bellows.exe", "kubectl-bellows.exe", "kubectl_complete-bellows.exe"} {
		if got := must(io.ReadAll(must(archive.Open(program)))); string(got) != "program" {
			t.Errorf("%s holds %q", program, got)
		}
	}
	if got := must(io.ReadAll(must(archive.Open("bellows-adapter.exe")))); string(got) != "adapter" {
		t.Errorf("the adapter holds %q", got)
	}
}

func TestAFlawedToolchainIsRefused(t *testing.T) {
	for reported, safe := range map[string]bool{
		"go1.26.9": false, "go1.26rc1": false, "devel go1.27-abcdef": false,
		"go1.26.10\n": true, "go1.26.11 X:boringcrypto": true, "go1.27.0": true,
	} {
		if err := checkGoVersion(reported); (err == nil) != safe {
			t.Errorf("%q: %v", reported, err)
		}
	}

	// This go command can only tell its version, so a build that went on would fail in another way.
	bin := t.TempDir()
	_ = os.WriteFile(filepath.Join(bin, "go"), []byte("#!/bin/sh\n[ $1 = env ] && echo go1.26.0\n"), 0o755)
	t.Setenv("PATH", bin)
	err := run([]string{"-out=" + t.TempDir(), "build"})
	if err == nil || !strings.Contains(err.Error(), "ALLOW_FLAWED_GO=1") {
		t.Errorf("the build gave %v", err)
	}
	err = run([]string{"-out=" + t.TempDir(), "-allow-flawed-go", "build"})
	if err == nil || !strings.HasPrefix(err.Error(), "go build") {
		t.Errorf("with the permission, the build gave %v", err)
	}
}

func TestKrewGetsAnArchiveWithoutLinksAndItsDigest(t *testing.T) {
	r := release{out: t.TempDir(), version: "1.2.3", downloadURL: "https://example.com/1.2.3/"}
	for system, program := range map[string]string{"linux": "bellows", "windows": "bellows.exe"} {
		err := errors.Join(r.writeKrewArchive(system, "amd64", twoPrograms, licenses{"LICENSE": nil}),
			r.writeKrewManifest())
		if err != nil {
			t.Fatal(err)
		}
		name := "krew/kubectl-bellows_1.2.3_" + system + "_amd64.tar.gz"
		content := must(os.ReadFile(filepath.Join(r.out, name)))
		var files []string
		archive := tar.NewReader(must(gzip.NewReader(bytes.NewReader(content))))
		for h, err := archive.Next(); err == nil; h, err = archive.Next() {
			files = append(files, h.FileInfo().Mode().String()+" "+h.Name)
		}
		if got := strings.Join(files, ", "); got != "-rw-r--r-- LICENSE, -rwxr-xr-x "+program {
			t.Errorf("%s holds %s", name, got)
		}
		want := fmt.Sprintf("{os: %s, arch: amd64}\n    uri: %q\n    sha256: \"%x\"\n    bin: %s\n",
			system, "https://example.com/1.2.3/"+name, sha256.Sum256(content), program)
		manifest := must(os.ReadFile(filepath.Join(r.out, "krew/bellows.yaml")))
		if !bytes.Contains(manifest, []byte(want)) {
			t.Errorf("the manifest lacks %q:\n%s", want, manifest)
		}
	}
}

func TestTheSBOMListsWhatWasLinked(t *testing.T) {
	r := release{out: t.TempDir(), version: "1.2.3"}
	self := must(os.ReadFile(must(os.Executable())))
	if err := r.writeSBOM("linux", "amd64", binaries{"bellows": self, "bellows-adapter": self}); err != nil {
		t.Fatal(err)
	}
	var bom cdx.BOM
	if err := json.Unmarshal(must(os.ReadFile(r.pathFor("linux", "amd64")+".cdx.json")), &bom); err != nil {
		t.Fatal(err)
	}
	counts := map[string]int{}
	for _, c := range *bom.Components {
		counts[c.Name]++
		if c.Name == "stdlib" && c.PackageURL != "pkg:golang/stdlib@"+strings.Fields(runtime.Version())[0][2:] {
			t.Errorf("the standard library is %s", c.PackageURL)
		}
	}
	for _, name := range []string{"bellows", "bellows-adapter", "stdlib", "github.com/google/go-containerregistry"} {
		if counts[name] != 1 {
			t.Errorf("%s is listed %d times", name, counts[name])
		}
	}
}

func TestMistakesAreNamedBeforeAnyWork(t *testing.T) {
	for args, want := range map[string]string{
		"-version=1.2 build":                  "like 1.2.3",
		"-image=bellows build":                "a registry and a repository",
		"-image=127.0.0.1:1/bellows:1.0 push": "with no tag",
		"-platforms=linux build":              "takes some of linux/amd64",
		"-download-url=example.com build":     "DOWNLOAD_URL must be",
		"push":                                "IMAGE is not set",
		"-image=127.0.0.1:1/bellows push":     "run `make dist` first",
	} {
		err := run(append([]string{"-out=" + t.TempDir()}, strings.Fields(args)...))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", args, err)
		}
	}
}
