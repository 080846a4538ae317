package main

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"golang.org/x/sync/errgroup"
)

const checksumsFile = "checksums.txt"

// versionVariables has, for each program in cmd, the variable that the linker sets to the version.
var versionVariables = map[string]string{
	"bellows":         "github.com/bellows-autoscaler/bellows/internal/cli.releaseVersion",
	"bellows-adapter": "main.releaseVersion",
}

// binaries has the content of each program, by its name.
type binaries map[string][]byte

type release struct {
	root, out, helm     string
	version, repository string
	downloadURL         string
	allowFlawedGo       bool
	// commit is empty outside a Git checkout. Its date is that of every file, so that
	// the same commit gives the same archives and image.
	commit string
	date   time.Time
	// images has one image for each Linux platform that has been built.
	images        []mutate.IndexAddendum
	krewPlatforms []krewPlatform
}

func (r *release) build(ctx context.Context, platforms []string) error {
	err := errors.Join(r.resolveVersion(ctx), r.checkRepository(), r.checkDownloadURL(),
		checkPlatforms(platforms), r.checkToolchain(ctx))
	if err != nil {
		return err
	}
	if err := r.removePrevious(); err != nil {
		return err
	}
	for _, platform := range platforms {
		fmt.Fprintln(os.Stderr, "building", r.version, "for", platform)
		if err := r.buildFor(ctx, platform); err != nil {
			return err
		}
	}
	if err := errors.Join(r.writeImages(), r.writeKrewManifest()); err != nil {
		return err
	}
	if err := r.packageChart(ctx); err != nil {
		return err
	}
	return r.writeManifestsAndChecksums(ctx)
}

func (r *release) buildFor(ctx context.Context, platform string) error {
	system, arch, _ := strings.Cut(platform, "/")
	built, err := r.compile(ctx, system, arch)
	if err != nil {
		return err
	}
	terms, err := r.collectLicenses(ctx, system, arch)
	if err != nil {
		return err
	}
	// Compressing takes seconds for each archive.
	var writing errgroup.Group
	writing.Go(func() error { return r.writeArchive(system, arch, built, terms) })
	writing.Go(func() error { return r.writeKrewArchive(system, arch, built, terms) })
	writing.Go(func() error { return r.writeSBOM(system, arch, built) })
	if system == "linux" {
		writing.Go(func() error { return r.addImage(arch, built, terms) })
	}
	return writing.Wait()
}

// pathFor returns the path of a platform's files, without their extensions.
func (r *release) pathFor(system, arch string) string {
	return filepath.Join(r.out, fmt.Sprintf("bellows_%s_%s_%s", r.version, system, arch))
}

func checkPlatforms(platforms []string) error {
	for i, platform := range platforms {
		if !slices.Contains(strings.Split(allPlatforms, ","), platform) || slices.Contains(platforms[:i], platform) {
			return fmt.Errorf("cannot build for %q: PLATFORMS takes some of %s, each once", platform, allPlatforms)
		}
	}
	return nil
}

// writeManifestsAndChecksums writes the files that change with the image's repository.
func (r *release) writeManifestsAndChecksums(ctx context.Context) error {
	if err := r.writeManifests(ctx); err != nil {
		return err
	}
	entries, err := os.ReadDir(r.out)
	if err != nil {
		return err
	}
	var sums []byte
	for _, entry := range entries {
		if entry.IsDir() || entry.Name() == checksumsFile {
			continue
		}
		content, err := os.ReadFile(filepath.Join(r.out, entry.Name()))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(content), entry.Name())
	}
	return os.WriteFile(filepath.Join(r.out, checksumsFile), sums, 0o644)
}

// removePrevious removes the files of an earlier release, and nothing else.
func (r *release) removePrevious() error {
	patterns := []string{
		"bellows_*", "bellows-*.tgz", imageFolder, krewFolder, manifestFile, adapterManifestFile, checksumsFile,
	}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(r.out, pattern))
		for _, path := range paths {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	return os.MkdirAll(r.out, 0o755)
}

// semanticVersion has no build metadata, since "+" fits neither a tag nor a label.
var semanticVersion = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]*[0-9A-Za-z])?$`)

// resolveVersion sets the commit, the date and the version. Unless a version is given, only
// a clean checkout of a tag gets a plain one.
func (r *release) resolveVersion(ctx context.Context) error {
	git := func(args ...string) string {
		out, _ := r.command(ctx, nil, "git", args...) // The folder may not be a Git checkout.
		return strings.TrimSpace(string(out))
	}
	seconds, _ := strconv.ParseInt(git("log", "-1", "--format=%ct"), 10, 64)
	r.commit = git("rev-parse", "HEAD")
	r.date = time.Unix(seconds, 0).UTC()
	tag := git("describe", "--tags", "--exact-match", "--match=v[0-9]*")
	untagged := "0.0.0-dev"
	if r.commit != "" {
		untagged += fmt.Sprintf(".g%.12s", r.commit)
	}
	if changed := git("status", "--porcelain"); changed != "" {
		// Each set of edits gets its own tag, because a node does not pull a tag that it already has.
		edits := sha256.Sum256([]byte(changed + git("diff", "HEAD")))
		tag = ""
		untagged = fmt.Sprintf("%s.dirty%x", untagged, edits[:4])
	}
	r.version = strings.TrimPrefix(cmp.Or(r.version, tag, untagged), "v")
	if !semanticVersion.MatchString(r.version) {
		return fmt.Errorf("%q is not a semantic version: set VERSION to one like 1.2.3 or 1.2.3-rc.1", r.version)
	}
	return nil
}

// compile builds the programs with one command, which links them side by side.
func (r *release) compile(ctx context.Context, system, arch string) (binaries, error) {
	dir, err := os.MkdirTemp("", "bellows-dist")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	args := []string{"build", "-trimpath", "-buildvcs=auto", "-o", dir}
	var packages []string
	for program, variable := range versionVariables {
		packages = append(packages, "./cmd/"+program)
		args = append(args, fmt.Sprintf("-ldflags=./cmd/%s=-s -w -X %s=v%s", program, variable, r.version))
	}
	if _, err := r.command(ctx, platformEnv(system, arch), "go", append(args, packages...)...); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	built := binaries{}
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		built[strings.TrimSuffix(entry.Name(), ".exe")] = content
	}
	return built, nil
}

// platformEnv has the Makefile's settings, so for this machine's platform only the link is left to do.
func platformEnv(system, arch string) []string {
	return []string{"CGO_ENABLED=0", "GOOS=" + system, "GOARCH=" + arch}
}

// command runs a program in the checkout.
func (r *release) command(ctx context.Context, env []string, program string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = r.root
	cmd.Env = append(os.Environ(), env...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w: %s", program, args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return out, nil
}
