package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// built holds the binaries that this process knows to be up to date, by import path.
var built sync.Map

// Build compiles a main package of this repository, and returns the binary's path. Binaries are kept in bin/sandbox,
// because linking one takes several seconds, and Go does not link one again that is up to date.
func Build(ctx context.Context, importPath string) (string, error) {
	dir := filepath.Join(RepositoryRoot(), "bin", "sandbox", strings.Join(buildSettings(), ""))
	binary := filepath.Join(dir, path.Base(importPath))
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return "", err
	}
	// The tests of several packages may ask for one binary at once.
	unlock, err := lockedfile.MutexAt(binary + ".lock").Lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, done := built.Load(importPath); done {
		return binary, nil
	}
	if out, err := GoBuild(ctx, importPath, binary).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w: %s", importPath, err, out)
	}
	built.Store(importPath, true)
	return binary, nil
}

// GoBuild prepares the command that compiles a main package. It uses the settings that the running program was built
// with. So the build cache already holds the packages that both import, and a test under the race detector passes
// that on.
func GoBuild(ctx context.Context, importPath, binary string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", "build", "-o", binary)
	cmd.Dir = RepositoryRoot()
	// The compiler and the linker are faster if they collect garbage less often.
	cmd.Env = append(cmd.Environ(), "GOGC=400")
	for _, setting := range buildSettings() {
		if strings.HasPrefix(setting, "-") {
			cmd.Args = append(cmd.Args, setting)
		} else {
			cmd.Env = append(cmd.Environ(), setting)
		}
	}
	// Nobody debugs these binaries, and they link faster without debugging information.
	cmd.Args = append(cmd.Args, "-ldflags=-s -w", importPath)
	return cmd
}

// buildSettings returns the flags and variables of the running program's build that change what is compiled.
func buildSettings() (settings []string) {
	info, _ := debug.ReadBuildInfo()
	for _, setting := range info.Settings {
		switch setting.Key {
		case "-race", "-trimpath", "-tags", "-gcflags", "CGO_ENABLED":
			settings = append(settings, setting.Key+"="+setting.Value)
		}
	}
	return settings
}
