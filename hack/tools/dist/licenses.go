package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const thirdPartyFile = "THIRD_PARTY_LICENSES"

// licenses has the content of the legal files that go wherever the binaries do, by their names.
type licenses map[string][]byte

// legalFile matches the files whose text a license may require a binary to come with.
var legalFile = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)([-._].*)?$`)

// collectLicenses returns Bellows's own license, and those of all the code that one platform's programs contain.
func (r *release) collectLicenses(ctx context.Context, system, arch string) (licenses, error) {
	own, err := os.ReadFile(filepath.Join(r.root, "LICENSE"))
	if err != nil {
		return nil, err
	}
	// Each line has a name and a folder. The standard library is no module.
	const format = `{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{else}}Go {{.Root}}{{end}}`
	listed, err := r.command(ctx, platformEnv(system, arch), "go", "list", "-deps", "-f", format, "./cmd/...")
	if err != nil {
		return nil, err
	}
	parts := strings.FieldsFunc(string(listed), func(r rune) bool { return r == '\n' })
	// The HTML reports embed this library.
	parts = append(parts, "uPlot "+filepath.Join(r.root, "internal/text/webpage/assets/uplot"))
	slices.Sort(parts)

	others := []byte("These programs contain the following software. The source of each Go module is at its path.\n")
	for _, part := range slices.Compact(parts) {
		name, dir, _ := strings.Cut(part, " ")
		terms, err := readTerms(name, dir)
		if err != nil {
			return nil, err
		}
		others = append(others, terms...)
	}
	return licenses{"LICENSE": own, thirdPartyFile: others}, nil
}

// readTerms returns the legal files in a folder, each under a heading.
func readTerms(name, dir string) (terms []byte, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if entry.IsDir() || !legalFile.MatchString(entry.Name()) || filepath.Ext(entry.Name()) == ".go" {
			continue
		}
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		terms = fmt.Appendf(terms, "\n===== %s: %s =====\n\n%s", name, entry.Name(), content)
	}
	if terms == nil {
		return nil, fmt.Errorf("%s has no license in %s, so it may not be released: find its terms, or remove it",
			name, dir)
	}
	return terms, nil
}
