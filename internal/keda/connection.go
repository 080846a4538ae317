package keda

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/bellows-autoscaler/bellows/internal/source/cloud/amazon"
	"github.com/bellows-autoscaler/bellows/internal/source/cloud/azure"
	"github.com/bellows-autoscaler/bellows/internal/source/cloud/google"
	"github.com/bellows-autoscaler/bellows/internal/source/connection"
	"github.com/bellows-autoscaler/bellows/internal/text"
)

// PrometheusKind is the Kind of a connection that is listed among the Prometheus servers.
const PrometheusKind = "prometheus"

// Connection is a server that the administrator must add for an Autoscaler.
type Connection struct {
	// Kind is the key of the connection's block, such as redis.
	Kind, Name string
	// Namespace needs the grant. It is empty if it is not known.
	Namespace string
	Settings  Settings
}

// Settings has the settings of every driver in one type, since drivers give the same setting the same name. A string
// may be a blank: a marker that says what the administrator must write in its place.
type Settings struct {
	Address              string   `json:"address,omitempty"`
	Addresses            []string `json:"addresses,omitempty"`
	Brokers              []string `json:"brokers,omitempty"`
	BrokersFile          string   `json:"brokersFile,omitempty"`
	URL                  string   `json:"url,omitempty"`
	URLFile              string   `json:"urlFile,omitempty"`
	ConnectionStringFile string   `json:"connectionStringFile,omitempty"`
	// Database is a number for Redis, and otherwise a name.
	Database *intstr.IntOrString `json:"database,omitempty"`
	connection.HeaderLogin
	APIKeyParameter string            `json:"apiKeyParameter,omitempty"`
	MetadataFiles   map[string]string `json:"metadataFiles,omitempty"`
	TLS             *connection.TLS   `json:"tls,omitempty"`
	Cluster         bool              `json:"cluster,omitempty"`
	Sentinel        *sentinel         `json:"sentinel,omitempty"`
	SASL            *sasl             `json:"sasl,omitempty"`
	AWS             *amazon.Settings  `json:"aws,omitempty"`
	Azure           *azure.Settings   `json:"azure,omitempty"`

	// The rest are for a Prometheus server.
	Tenant string           `json:"tenant,omitempty"`
	HTTP   httpConfig       `json:"http,omitzero"`
	SigV4  *sigV4           `json:"sigv4,omitempty"`
	Google *google.Settings `json:"google,omitempty"`
}

// canonical returns the settings with their keys in order.
func (s *Settings) canonical() string {
	// Settings has only strings, numbers and booleans.
	encoded, _ := yaml.Marshal(s)
	return string(encoded)
}

// Blanks returns the number of settings that are still to be filled in.
func (s *Settings) Blanks() int {
	unfolded := strings.Join(strings.Fields(s.canonical()), " ")
	return strings.Count(unfolded, strings.TrimSuffix(connection.Blank(""), ">"))
}

func (t *trigger) reportBlanks(c *Connection) {
	if blanks := c.Settings.Blanks(); blanks > 0 {
		t.note(HasBlanks, t.field,
			fmt.Sprintf("the connection %s has %s", c.Name, text.Count(blanks, "blank")),
			"Fill in the file of --connections-out.")
	}
}

// connectionName returns a name that depends on the ScaledObject alone, so that a file and a cluster give the same. It
// leaves out the namespace, which a file may lack, and the content of the TriggerAuthentication, which may be in
// another file. So one name can stand for different servers in different namespaces, which the file of connections
// allows.
func (t *trigger) connectionName(index int, s scaler) string {
	object := *t.object
	object.Namespace = ""
	bare := newConverter(&object, Context{Placeholders: t.Placeholders}).newTrigger(index)
	bare.naming = true
	settings := s.server(bare)

	identity := s.kind + "\n" + settings.canonical()
	hint := settings.host()
	if t.hasAuthentication() {
		identity += t.authenticationName()
		hint = cmp.Or(hint, t.AuthenticationRef.Name)
	}
	dependsOnPlaceholder := t.isPlaceholder(t.field+".authenticationRef.name") || strings.Contains(identity, "$")
	for key := range bare.used {
		dependsOnPlaceholder = dependsOnPlaceholder || t.isPlaceholder(t.keyField(key)) && key != "queueURL"
	}
	if dependsOnPlaceholder {
		t.note(NeedsAdministrator, t.field, "the connection's name depends on a placeholder, so `bellows adopt` may "+
			"ask for another", "To move it live, convert the object as the cluster has it.")
	}
	name := slug(hint)
	if !strings.Contains(name, slug(s.kind)) {
		name = slug(s.kind + "-" + name)
	}
	digest := sha256.Sum256([]byte(identity))
	return fmt.Sprintf("%s-%x", name, digest[:3])
}

var leadingHost = regexp.MustCompile(`^(?:\w+://)?([\w.-]+)`)

// host returns the first label of the server's name, if that is known.
func (s *Settings) host() string {
	places := slices.Concat([]string{s.Address, s.URL}, s.Addresses, s.Brokers)
	match := leadingHost.FindStringSubmatch(cmp.Or(places...))
	if match == nil {
		return ""
	}
	if _, err := netip.ParseAddr(match[1]); err == nil {
		return ""
	}
	label, _, _ := strings.Cut(match[1], ".")
	return label
}
