package keda

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/bellows-autoscaler/bellows/internal/source/connection"
)

// File collects the connections of some conversions. Its zero value is empty.
type File struct {
	// entries has the connections by name. Those of one name are for different namespaces.
	entries map[string][]*fileEntry
}

type fileEntry struct {
	Connection
	settings   string
	namespaces []string
}

// Add adds a connection, or its namespace to an equal one. It returns false if the namespace has another connection of
// that name already, which stays as it is.
func (f *File) Add(c Connection) bool {
	settings := c.Settings.canonical()
	var equal *fileEntry
	for _, e := range f.entries[c.Name] {
		if slices.Contains(e.namespaces, c.Namespace) {
			return e.settings == settings
		}
		if e.settings == settings {
			equal = e
		}
	}
	if equal != nil {
		equal.namespaces = append(equal.namespaces, c.Namespace)
		return true
	}
	if f.entries == nil {
		f.entries = map[string][]*fileEntry{}
	}
	f.entries[c.Name] = append(f.entries[c.Name], &fileEntry{c, settings, []string{c.Namespace}})
	return true
}

func (f *File) sorted() []*fileEntry {
	var entries []*fileEntry
	for _, name := range slices.Sorted(maps.Keys(f.entries)) {
		for _, e := range f.entries[name] {
			slices.Sort(e.namespaces)
		}
		entries = append(entries, slices.SortedFunc(slices.Values(f.entries[name]), func(a, b *fileEntry) int {
			return cmp.Compare(a.namespaces[0], b.namespaces[0])
		})...)
	}
	return entries
}

// Len returns the number of connections.
func (f *File) Len() int { return len(f.sorted()) }

// Marshal returns YAML that is valid both for --connections and as values of the chart.
func (f *File) Marshal() ([]byte, error) {
	type server struct {
		connection.Grant
		Settings
	}
	var file struct {
		Connections []json.RawMessage `json:"connections"`
		Prometheus  struct {
			Secrets []string `json:"secrets,omitempty"`
			Servers []server `json:"servers"`
		} `json:"prometheus,omitzero"`
	}
	file.Connections = []json.RawMessage{}
	for _, e := range f.sorted() {
		grant := connection.Grant{Name: e.Name}
		for _, namespace := range e.namespaces {
			grant.Namespaces = append(grant.Namespaces,
				cmp.Or(namespace, connection.Blank("the Autoscaler's namespace")))
		}
		if e.Kind == PrometheusKind {
			file.Prometheus.Servers = append(file.Prometheus.Servers, server{grant, e.Settings})
			if e.Settings.namesFiles() {
				file.Prometheus.Secrets = []string{connection.Blank("each SECRET that the servers' files are in")}
			}
			continue
		}
		head, headErr := json.Marshal(grant)
		block, blockErr := json.Marshal(map[string]Settings{e.Kind: e.Settings})
		if err := cmp.Or(headErr, blockErr); err != nil {
			return nil, err
		}
		// The name comes first, which one map of all three keys would not keep.
		file.Connections = append(file.Connections, slices.Concat(head[:len(head)-1], []byte(","), block[1:]))
	}
	encoded, err := json.Marshal(file)
	if err != nil {
		return nil, err
	}
	return jsonToYAML(encoded)
}

// jsonToYAML keeps the order of the keys.
func jsonToYAML(encoded []byte) ([]byte, error) {
	var root yaml.Node
	if err := yaml.Unmarshal(encoded, &root); err != nil {
		return nil, err
	}
	UseBlockStyle(&root)
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(&root), encoder.Close())
	return out.Bytes(), err
}

// yaml11Booleans are the words that kubectl and Helm read as booleans, and that the encoder would leave unquoted.
var yaml11Booleans = []string{"y", "n", "yes", "no", "on", "off"}

// UseBlockStyle makes a tree that was parsed from JSON encode as people write YAML.
func UseBlockStyle(n *yaml.Node) {
	if !slices.Contains(yaml11Booleans, strings.ToLower(n.Value)) {
		n.Style = 0
	}
	for _, inner := range n.Content {
		UseBlockStyle(inner)
	}
}
