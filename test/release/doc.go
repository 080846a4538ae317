// Package release tries what users get: the archive, `go install`, the plain
// manifest, and every manifest in the docs.
package release
