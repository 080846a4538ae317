package nodes

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// guide runs the code blocks of a page in docs/guides as they are written:
//
//   - A block whose first line is a comment like "# web.yaml" is saved as that file.
//   - A block of sh is run once, and must succeed.
//   - In a block of console, each command is repeated until it prints the lines below it. Numbers may differ, and a
//     line may end in three dots, which stand for any output.
type guide struct {
	env
	dir string
	// sections has the blocks under each heading. Those above the first heading are under "".
	sections map[string][]block
	followed map[string]bool
}

type block struct{ language, text string }

const guideImage = "registry.example.com/bellows"

var (
	fencedBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")
	fileComment = regexp.MustCompile(`^# (\S+\.yaml)\n`)
	prompt      = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n`)
	// figure matches a number with any unit of time, a time of day, or the hash in a name.
	figure = regexp.MustCompile(`\b[0-9a-f]{6,}\b|(\d[\d.,:]*(ms|[smhd])?)+`)
)

// openGuide starts from a cluster without Bellows, and a folder with a release in dist. The replacements are pairs of
// what the page says and what the test needs in its place, such as an address or a shorter wait.
func openGuide(t *testing.T, page, system string, replacements ...string) *guide {
	g := &guide{env: newEnvIn(t, "shop", system), dir: t.TempDir(), followed: map[string]bool{}}
	g.sections = g.readSections(page, replacements)
	g.kubectl("delete %s --ignore-not-found", crd)
	dist, err := filepath.Abs(filepath.Join(builds, "current"))
	g.check(err)
	g.check(os.Symlink(dist, filepath.Join(g.dir, "dist")))
	_, err = run(t.Context(), "", "ctr", "-n", "k8s.io", "images", "tag", "--force",
		imageRepository+":"+current.version, guideImage+":"+current.version)
	g.check(err)
	t.Cleanup(func() {
		for heading := range g.sections {
			if !g.followed[heading] && !t.Failed() {
				t.Errorf("the test does not follow the section %q of %s", heading, page)
			}
		}
	})
	return g
}

func (g *guide) readSections(page string, replacements []string) map[string][]block {
	content, err := os.ReadFile("../../docs/guides/" + page)
	g.check(err)
	sections := map[string][]block{}
	for section := range strings.SplitSeq("\n"+strings.NewReplacer(replacements...).Replace(string(content)), "\n## ") {
		heading, body, _ := strings.Cut(section, "\n")
		for _, match := range fencedBlock.FindAllStringSubmatch(body, -1) {
			if b := (block{match[1], match[2]}); b.language != "text" || fileComment.MatchString(b.text) {
				sections[heading] = append(sections[heading], b)
			}
		}
	}
	return sections
}

// installBellows does what the guides name as their starting point.
func (g *guide) installBellows() { g.perform(g.readSections("install.md", nil)["With Helm"][0]) }

// do follows one section.
func (g *guide) do(heading string) {
	g.Helper()
	if len(g.sections[heading]) == 0 {
		g.Fatalf("the guide has no blocks under %q", heading)
	}
	g.followed[heading] = true
	for _, b := range g.sections[heading] {
		g.perform(b)
	}
}

func (g *guide) perform(b block) {
	g.Helper()
	switch file := fileComment.FindStringSubmatch(b.text); {
	case file != nil:
		g.check(os.WriteFile(filepath.Join(g.dir, file[1]), []byte(b.text), 0o600))
	case b.language == "sh":
		g.mustRun(b.text)
	case b.language == "console":
		shown := prompt.Split(b.text, -1)[1:]
		for i, match := range prompt.FindAllStringSubmatch(b.text, -1) {
			g.waitForOutput(match[1], shown[i])
		}
	default:
		g.Fatalf("a block of %s names no file:\n%s", b.language, b.text)
	}
}

func (g *guide) sh(script string) (string, error) {
	cmd := exec.CommandContext(g.Context(), "sh", "-ec", script)
	cmd.Dir = g.dir
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(current.binary)+":"+os.Getenv("PATH"),
		"REDIS_PASSWORD="+guidePassword)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (g *guide) mustRun(script string) {
	g.Helper()
	out, err := g.sh(script)
	if err != nil {
		g.Fatalf("%s%v:\n%s", script, err, out)
	}
	g.Logf("\n%s%s", script, out)
}

// waitForOutput ignores the exit status, since a command with findings has 1.
func (g *guide) waitForOutput(command, shown string) {
	g.Helper()
	withoutFigures := func(text string) string {
		return figure.ReplaceAllString(strings.Join(strings.Fields(text), " "), "0")
	}
	var out string
	g.waitFor("the output of "+command, func() error {
		out, _ = g.sh(command)
		rest := withoutFigures(out)
		for line := range strings.Lines(shown) {
			var found bool
			if _, rest, found = strings.Cut(rest, strings.TrimSuffix(withoutFigures(line), "...")); !found {
				return fmt.Errorf("the guide shows the line\n%sbut the output is:\n%s", line, out)
			}
		}
		return nil
	})
	g.Logf("\n$ %s\n%s", command, out)
}
