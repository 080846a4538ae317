package jsonhttp

import (
	"errors"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

// subpath is what a tenant adds to a connection's URL. That URL is all that the administrator has granted, so a subpath
// leads neither above it nor to another host.
type subpath struct {
	// decoded and escaped are empty, or start with a slash.
	decoded, escaped string
	query            url.Values
}

var (
	// dotSegment matches what some server takes for . or .., as Tomcat does with ..; and IIS with a backslash.
	dotSegment = regexp.MustCompile(`[/\\]\.[. ]*([/\\;?#]|$)`)
	// escapedAgain matches an escape that could become part of a dot segment if the path is decoded a second time, as
	// by a server behind a proxy.
	escapedAgain = regexp.MustCompile(`(?i)%(2e|2f|5c|25|3b|u)`)
	// ownHost matches the start of a whole URL.
	ownHost = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*:)?//`)
)

func parsePath(text string) (*subpath, error) {
	if ownHost.MatchString(text) {
		return nil, errors.New("path names a host: give only what follows the connection's URL, such as /queues/mail")
	}
	path, rawQuery, _ := strings.Cut(text, "?")
	if path != "" && path[0] != '/' {
		path = "/" + path
	}
	decoded, pathErr := url.PathUnescape(path)
	query, queryErr := url.ParseQuery(rawQuery)
	switch {
	case pathErr != nil, queryErr != nil, strings.Contains(text, "#"), strings.ContainsFunc(decoded, unicode.IsControl):
		return nil, errors.New("path is not valid in a URL: " +
			"write % as %25, # as %23 and ; as %3B, and remove any control character")
	case dotSegment.MatchString(decoded), escapedAgain.MatchString(decoded):
		return nil, errors.New("path could lead out of the connection's URL: " +
			"remove each . and .. segment, and escape nothing twice")
	}
	escaped := (&url.URL{Path: decoded, RawPath: path}).EscapedPath()
	return &subpath{decoded: decoded, escaped: escaped, query: query}, nil
}

// below returns the URL to request.
func (p *subpath) below(base *url.URL) (string, error) {
	// Servers disagree on which of two parameters counts, and on whether the case of a name does.
	for fixed := range base.Query() {
		for name := range p.query {
			if name, _, _ := strings.Cut(name, "["); strings.EqualFold(name, fixed) {
				return "", source.Fail(decide.StepQuery,
					"path sets the parameter %q, which the connection sets too: remove it from path", name)
			}
		}
	}
	joined := *base
	if p.decoded != "" {
		joined.Path = strings.TrimSuffix(base.Path, "/") + p.decoded
		joined.RawPath = strings.TrimSuffix(base.EscapedPath(), "/") + p.escaped
	}
	joined.RawQuery = joinQueries(base.RawQuery, p.query.Encode())
	return joined.String(), nil
}

func joinQueries(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "&" + second
}
