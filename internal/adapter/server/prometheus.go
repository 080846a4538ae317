package server

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/bellows-autoscaler/bellows/internal/outbound"
	"github.com/bellows-autoscaler/bellows/internal/source/promapi"
)

// prometheusOptions say how to reach Prometheus and how to log in.
type prometheusOptions struct {
	url, kubeconfig                      string
	inCluster                            bool
	caFile, certFile, keyFile, tokenFile string
	headers                              []string
}

func (o *prometheusOptions) bind(flags *pflag.FlagSet) {
	flags.StringVar(&o.url, "prometheus-url", "https://localhost",
		"the address of Prometheus, with any path prefix and query parameters")
	flags.BoolVar(&o.inCluster, "prometheus-auth-incluster", false,
		"log in to Prometheus with the pod's service account, and trust the cluster's authority")
	flags.StringVar(&o.kubeconfig, "prometheus-auth-config", "",
		"a kubeconfig whose credentials and authority are for Prometheus")
	flags.StringVar(&o.caFile, "prometheus-ca-file", "", "the authority that signed Prometheus's certificate")
	flags.StringVar(&o.certFile, "prometheus-client-tls-cert-file", "", "a client certificate for Prometheus")
	flags.StringVar(&o.keyFile, "prometheus-client-tls-key-file", "", "the key of that certificate")
	flags.StringVar(&o.tokenFile, "prometheus-token-file", "", "a bearer token for Prometheus, read again each minute")
	flags.StringArrayVar(&o.headers, "prometheus-header", nil, "NAME=VALUE to send to Prometheus; may be repeated")
	flags.String("prometheus-verb", "", "has no effect: a query goes by POST, or by GET where POST is refused")
}

func (o *prometheusOptions) client() (*promapi.Client, error) {
	config, err := o.login()
	if err != nil {
		return nil, err
	}
	if o.caFile != "" {
		config.CAFile = o.caFile
		config.CAData = nil
		config.Insecure = false
	}
	if (o.certFile == "") != (o.keyFile == "") {
		return nil, errors.New("--prometheus-client-tls-cert-file and --prometheus-client-tls-key-file go together")
	}
	if o.certFile != "" {
		config.CertFile = o.certFile
		config.KeyFile = o.keyFile
		config.CertData = nil
		config.KeyData = nil
	}
	if o.tokenFile != "" {
		config.BearerTokenFile = o.tokenFile
		config.BearerToken = ""
	}
	config.UserAgent = "bellows-adapter"
	config.Dial = outbound.Dial
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("read the credentials for Prometheus: %w", err)
	}
	headers := http.Header{}
	for _, header := range o.headers {
		name, value, _ := strings.Cut(header, "=")
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			// The header is not quoted, since it may hold a password.
			return nil, errors.New("--prometheus-header must be NAME=VALUE, such as X-Scope-OrgID=shop")
		}
		headers.Add(name, value)
	}
	client, err := promapi.New(o.url, withHeaders{headers, transport})
	if err != nil {
		return nil, fmt.Errorf("--prometheus-url: %w", err)
	}
	return client, nil
}

func (o *prometheusOptions) login() (config *rest.Config, err error) {
	switch {
	case o.inCluster && o.kubeconfig != "":
		return nil, errors.New("--prometheus-auth-incluster and --prometheus-auth-config exclude each other: pass one")
	case o.inCluster:
		config, err = rest.InClusterConfig()
	case o.kubeconfig != "":
		config, err = clientcmd.BuildConfigFromFlags("", o.kubeconfig)
	default:
		config = &rest.Config{}
	}
	if err != nil {
		return nil, fmt.Errorf("read the login for Prometheus: %w", err)
	}
	return config, nil
}

type withHeaders struct {
	headers http.Header
	next    http.RoundTripper
}

func (t withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, t.headers)
	request.Host = cmp.Or(t.headers.Get("Host"), request.Host)
	return t.next.RoundTrip(request)
}
