package promises

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

var (
	commandLine = regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`)
	flagLine    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[-\w]+)(?: (\S+))?  +.*?(?:\(default ([^:].*)\))?$`)
)

func (b build) flagFacts(t *testing.T) facts {
	found := facts{}
	for _, match := range commandLine.FindAllStringSubmatch(b.mustRun(t, "", "--help"), -1) {
		command := match[1]
		found.add("%s is a command", command)
		for _, flag := range flagLine.FindAllStringSubmatch(b.mustRun(t, "", command+" --help"), -1) {
			short, name, value, byDefault := flag[1], command+" "+flag[2], flag[3], flag[4]
			found.add("%s is a flag, and takes a value: %t", name, value != "")
			if short != "" {
				found.add("%s is also %s", name, short)
			}
			if byDefault != "" {
				found.add("%s is %s by default", name, byDefault)
			}
			if choices := strings.Split(value, "|"); len(choices) > 1 {
				for _, choice := range choices {
					found.add("%s takes %s", name, choice)
				}
			}
		}
	}
	return found
}

func TestCommandsAndFlagsAreKept(t *testing.T) {
	requireBuilds(t)
	expectKept(t, released.flagFacts(t), current.flagFacts(t), 300)
}

func TestRuleNamesAreKept(t *testing.T) {
	requireBuilds(t)
	rules := regexp.MustCompile("(?m)^\\| `([-a-z]+)` \\| (?:error|warning|info) ").
		FindAllSubmatch(released.read(t, "docs/rules.md"), -1)
	if len(rules) < 40 {
		t.Fatalf("the release documents only %d rules", len(rules))
	}
	dir := t.TempDir()
	lintIgnoring := func(names []byte) outcome {
		check(t, os.WriteFile(filepath.Join(dir, "ignored"), names, 0o600))
		return current.run(t, dir, "lint --ignore-file ignored -f "+released.path("examples/web"))
	}
	if lintIgnoring([]byte("no-such-rule")).status == 0 {
		t.Fatal("an ignore file may name an unknown rule, so this test shows nothing")
	}
	var names []byte
	for _, rule := range rules {
		names = fmt.Appendf(names, "%s\n", rule[1])
	}
	if result := lintIgnoring(names); result.status != 0 {
		t.Error(result.stderr)
	}
}

// releasedInputs unpacks the files of one of the release's own test scripts.
func releasedInputs(t *testing.T, script string) (dir string) {
	dir = t.TempDir()
	check(t, txtar.Write(txtar.Parse(released.read(t, "internal/cli/testdata/"+script+".txtar")), dir))
	return dir
}

// expectSameOutput runs a command under both builds, which must end alike and print JSON of the same form.
func expectSameOutput(t *testing.T, dir, args string) {
	t.Run(args, func(t *testing.T) {
		was := released.run(t, dir, args)
		is := current.run(t, dir, args)
		if is.status != was.status {
			t.Errorf("the exit status was %d, and is %d:\n%s", was.status, is.status, is.stderr)
		}
		expectKept(t, jsonFacts(t, was.stdout), jsonFacts(t, is.stdout), 2)
	})
}

func TestTheJSONOfCommandsOnFilesIsKept(t *testing.T) {
	requireBuilds(t)
	for script, commands := range map[string][]string{
		"lint": {
			"version -o json",
			"lint -f healthy -o json",
			"lint -f broken -f warned.yaml -o json",
			"lint -f broken -f warned.yaml -o sarif",
			"lint -f warned.yaml --fail-on warning -o json",
		},
		"convert": {"convert -f list.json", "convert -f list.json --to autoscaler"},
		"simulate": {
			"simulate -o json --price 0.05 --strategy Stock,Guarded,Adaptive",
			"simulate -o json -f web.yaml --load load.csv --peak-pods 10",
			"simulate -o json -f worker.yaml --load spike --peak-pods 10 --queue --max-wait 1m",
		},
		"tune": {"tune -o json -f web.yaml --load spike --peak-pods 20 --max-unserved 1%"},
	} {
		dir := releasedInputs(t, script)
		for _, args := range commands {
			expectSameOutput(t, dir, args)
		}
	}
}

func TestTheColumnsOfATimelineAreKept(t *testing.T) {
	requireBuilds(t)
	header := func(b build) string {
		dir := t.TempDir()
		b.mustRun(t, dir, "simulate --timeline timeline.csv")
		content, err := os.ReadFile(filepath.Join(dir, "timeline.csv"))
		check(t, err)
		first, _, _ := strings.Cut(string(content), "\n")
		return first
	}
	if was, is := header(released), header(current); !strings.Contains(was, ",") || !strings.HasPrefix(is, was) {
		t.Errorf("the columns were %s, and are %s", was, is)
	}
}
