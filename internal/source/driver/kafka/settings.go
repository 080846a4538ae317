package kafka

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/connection"
)

// settings is the block kafka of a connection.
type settings struct {
	Brokers []string `json:"brokers,omitempty"`
	// BrokersFile has them with commas between, as in bootstrap.servers.
	BrokersFile string          `json:"brokersFile,omitempty"`
	TLS         *connection.TLS `json:"tls,omitempty"`
	SASL        *saslSettings   `json:"sasl,omitempty"`

	// ownService says that the brokers are a tenant's, and so are not trusted.
	ownService bool
}

// Validate implements connection.Settings.
func (s settings) Validate() error {
	switch {
	case (len(s.Brokers) == 0) == (s.BrokersFile == ""):
		return errors.New("it needs either brokers or brokersFile")
	case slices.ContainsFunc(s.Brokers, isNotAddress):
		return errors.New("brokers takes a list of addresses, each with its port, such as [kafka.data:9092]")
	case s.SASL != nil && s.SASL.Mechanism == amazonIAM && s.TLS == nil:
		return errors.New("the mechanism " + amazonIAM + " works only over TLS: add `tls: {}`")
	}
	return cmp.Or(s.TLS.Validate(), s.SASL.validate())
}

func serviceSettings(service *v1alpha1.KafkaService) settings {
	address, login, secure := connection.ServiceSettings(&service.ServiceReference)
	s := settings{Brokers: []string{address}, TLS: secure, ownService: true}
	if service.SASLMechanism != "" {
		s.SASL = &saslSettings{Mechanism: service.SASLMechanism, Login: login}
	}
	return s
}

// seeds returns the bootstrap brokers, in a new slice that the caller may reorder.
func (s settings) seeds(ctx context.Context, access *connection.Access) ([]string, error) {
	list, err := access.Value(ctx, strings.Join(s.Brokers, ","), s.BrokersFile)
	if err != nil {
		return nil, err
	}
	seeds := strings.Fields(strings.ReplaceAll(list, ",", " "))
	for i, seed := range seeds {
		// Kafka's own clients ignore a listener's name too, such as SASL_SSL://.
		if _, address, found := strings.Cut(seed, "://"); found {
			seeds[i] = address
		}
	}
	if len(seeds) == 0 || slices.ContainsFunc(seeds, isNotAddress) {
		return nil, source.Fail(decide.StepConnection, "its brokersFile is not a list of addresses: "+
			"give each broker's host and port, with commas between")
	}
	return seeds, nil
}

func isNotAddress(address string) bool {
	host, port, err := net.SplitHostPort(address)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return err != nil || portErr != nil || host == "" || strings.ContainsAny(host, ", /@")
}
