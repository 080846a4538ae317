package connection

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	yamlv2 "go.yaml.in/yaml/v2"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/source"
)

// reloadInterval is the least time between two reads of the file of connections.
const reloadInterval = 2 * time.Second

// User is a driver whose servers are named in the file of connections.
type User interface {
	// Kind is the key of the driver's block in a connection, such as redis.
	Kind() string
	// CheckSettings checks such a block, which is given as JSON.
	CheckSettings(block []byte) error
	// UseFile is called before Open, if there is a file.
	UseFile(file *File)
}

// ServerUser is the driver that takes the file's prometheus.servers, which are read only at the start.
type ServerUser interface {
	// AddServers is called before Open, with the list as JSON. Its paths are relative to dir.
	AddServers(list []byte, dir string) error
}

// File is the administrator's file of connections. It is read again as it is used, so that it needs no restart. A nil
// File has no connections.
type File struct {
	path  string
	users map[string]User

	mu      sync.Mutex
	checked time.Time
	// content is what was last read. It is newer than current if it had a mistake.
	content []byte
	current *contents
}

// contents is one valid version of the file.
type contents struct {
	// entries has the connections by name. Those of one name are granted to different namespaces.
	entries map[string][]entry
	// serviceNamespaces may name their own Services.
	serviceNamespaces []string
	// servers is prometheus.servers, as JSON.
	servers json.RawMessage
}

// entry is one connection of the file.
type entry struct {
	Grant
	kind string
	// block is the driver's settings, as JSON.
	block string
}

// Load reads and checks the file of connections, and gives it to each driver that is a User.
func Load(path string, drivers source.Table) error {
	file := &File{path: path, users: map[string]User{}, checked: time.Now()}
	for _, driver := range drivers {
		if user, ok := driver.(User); ok {
			file.users[user.Kind()] = user
		}
	}
	var err error
	file.content, err = readText(path)
	if err != nil {
		return err
	}
	file.current, err = file.parse(file.content)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, user := range file.users {
		user.UseFile(file)
	}
	for _, driver := range drivers {
		if user, ok := driver.(ServerUser); ok && file.current.servers != nil {
			if err := user.AddServers(file.current.servers, filepath.Dir(path)); err != nil {
				return fmt.Errorf("%s: prometheus.servers: %w", path, err)
			}
		}
	}
	return nil
}

// latest returns the last valid version of the file.
func (f *File) latest() *contents {
	if f == nil {
		return &contents{}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.checked) >= reloadInterval {
		f.checked = time.Now()
		f.reload()
	}
	return f.current
}

func (f *File) reload() {
	content, err := readText(f.path)
	if bytes.Equal(content, f.content) {
		return
	}
	f.content = content
	var next *contents
	if err == nil {
		next, err = f.parse(content)
	}
	if err != nil {
		slog.Error("cannot reload the connections, so the earlier ones stay in use", "file", f.path, "error", err)
		return
	}
	if !bytes.Equal(next.servers, f.current.servers) {
		slog.Warn("prometheus.servers has changed, which takes a restart", "file", f.path)
	}
	f.current = next
	slog.Info("reloaded the connections", "file", f.path, "connections", len(next.entries))
}

func (f *File) parse(content []byte) (*contents, error) {
	// An editor or a shell's redirection empties a file before it writes it.
	if len(bytes.TrimSpace(content)) == 0 {
		return nil, errors.New("it is empty: write `connections: []` for no connections")
	}
	asJSON, err := onlyDocument(content)
	if err != nil {
		return nil, err
	}
	if err := checkFilledIn(asJSON); err != nil {
		return nil, err
	}
	var file struct {
		Connections       []map[string]json.RawMessage `json:"connections"`
		ServiceNamespaces []string                     `json:"serviceNamespaces"`
		// Prometheus has the same form as in the chart's values. Only the chart uses its secrets.
		Prometheus struct {
			Servers json.RawMessage `json:"servers"`
			Secrets []string        `json:"secrets"`
		} `json:"prometheus"`
	}
	if err := decodeStrictly(asJSON, &file); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(file.ServiceNamespaces, func(name string) bool { return !isDNSLabel(name) }) {
		return nil, errors.New("serviceNamespaces takes the whole name of each namespace")
	}

	parsed := &contents{
		entries:           map[string][]entry{},
		serviceNamespaces: file.ServiceNamespaces,
		servers:           file.Prometheus.Servers,
	}
	var grants []Grant
	for i, fields := range file.Connections {
		e, err := f.parseEntry(fields)
		if err != nil {
			return nil, fmt.Errorf("connection %s: %w", cmp.Or(e.Name, fmt.Sprint(i+1)), err)
		}
		grants = append(grants, e.Grant)
		parsed.entries[e.Name] = append(parsed.entries[e.Name], e)
	}
	return parsed, Validate("connection", grants)
}

// onlyDocument converts YAML to JSON. The library alone would drop all documents but the first.
func onlyDocument(content []byte) ([]byte, error) {
	documents := yamlv2.NewDecoder(bytes.NewReader(content))
	for i := 0; ; i++ {
		var document any
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return yaml.YAMLToJSONStrict(content)
		case err != nil:
			return nil, err
		case i > 0 && document != nil:
			return nil, errors.New("it has several YAML documents: remove each ---, and keep one list of connections")
		}
	}
}

func (f *File) parseEntry(fields map[string]json.RawMessage) (e entry, err error) {
	if json.Unmarshal(fields["name"], &e.Name) != nil {
		return e, errors.New("it needs a name, which is a string")
	}
	if json.Unmarshal(fields["namespaces"], &e.Namespaces) != nil {
		return e, errors.New(`it needs namespaces, as a list such as [shop], or ["*"] for all`)
	}
	delete(fields, "name")
	delete(fields, "namespaces")
	kinds := slices.Sorted(maps.Keys(fields))
	if len(kinds) != 1 || f.users[kinds[0]] == nil {
		return e, fmt.Errorf("beside name and namespaces it has %q, and needs exactly one of %s",
			kinds, strings.Join(slices.Sorted(maps.Keys(f.users)), ", "))
	}
	e.kind = kinds[0]
	e.block = string(fields[e.kind])
	if err := f.users[e.kind].CheckSettings(fields[e.kind]); err != nil {
		return e, fmt.Errorf("%s: %w", e.kind, err)
	}
	return e, nil
}

// Decode decodes and validates a driver's block of a connection.
func Decode[S Settings](block []byte) (settings S, err error) {
	if err := decodeStrictly(block, &settings); err != nil {
		return settings, err
	}
	return settings, cmp.Or(checkNoNull(block), settings.Validate())
}

// checkNoNull refuses a key with nothing after it. That decodes like a missing one, so a bare tls would turn TLS off.
func checkNoNull(block []byte) error {
	var fields map[string]json.RawMessage
	// Anything but an object has no keys.
	_ = json.Unmarshal(block, &fields)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if string(fields[key]) == "null" {
			return fmt.Errorf("%s has no value: remove it, or give one, which for a block may be {}", key)
		}
		if err := checkNoNull(fields[key]); err != nil {
			return fmt.Errorf("%s.%w", key, err)
		}
	}
	return nil
}

func decodeStrictly[T any](content []byte, into *T) error {
	unknownFields, err := strictjson.UnmarshalStrict(content, into)
	if err == nil && len(unknownFields) > 0 {
		err = unknownFields[0]
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		// The decoder's own message is in terms of Go's types.
		err = fmt.Errorf("%s has a value of the wrong type (%s)", cmp.Or(settingPath(mismatch.Field), "it"),
			mismatch.Value)
	}
	if err != nil {
		return fmt.Errorf("%w; docs/reference/queues.md has the format", err)
	}
	return nil
}

// settingPath drops the names of embedded structs from a decoder's path. Only those start with a capital.
func settingPath(field string) string {
	isEmbedded := func(name string) bool { return name != "" && unicode.IsUpper(rune(name[0])) }
	return strings.Join(slices.DeleteFunc(strings.Split(field, "."), isEmbedded), ".")
}
