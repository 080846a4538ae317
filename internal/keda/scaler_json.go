package keda

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
)

// authModes returns the ways to log in that a key lists, in lower case.
func (t *trigger) authModes(allowed []string, keys ...string) (modes []string) {
	v := t.get(keys...)
	if v.keptIn != "" {
		// Its other parameters tell which it is.
		return allowed
	}
	for _, mode := range list(v.text) {
		v.text = mode
		modes = append(modes, t.choice(v, allowed...))
	}
	return modes
}

// credential returns a parameter that a way to log in needs, if that way is chosen. It assumes one that is not set, so
// a call whose result is dropped still makes a later read of the parameter give a blank.
func (t *trigger) credential(modes []string, mode string, keys ...string) value {
	if !slices.Contains(modes, mode) {
		return value{}
	}
	if !t.get(keys...).isSet() {
		t.assume(keys[0])
	}
	return t.get(keys...)
}

func (t *trigger) jsonServer() Settings {
	t.assume("url")
	address := t.require(t.get("url"))
	modes := t.authModes([]string{"apiKey", "basic", "tls", "bearer"}, "authMode", "authModes")
	user := t.credential(modes, "basic", "username")
	password := t.credential(modes, "basic", "password")
	var s Settings
	l := t.locate(address)
	if l != nil {
		s.URL = t.url(address, l, "")
		user = firstSet(user, l.user)
		password = firstSet(password, l.password)
	} else {
		s.URLFile = t.file(address)
	}
	s.Login = t.login(user, password)
	s.TokenFile = t.secretFile(t.credential(modes, "bearer", "token", "bearerToken"))
	s.APIKeyFile = t.secretFile(t.credential(modes, "apiKey", "apiKey"))
	if s.APIKeyFile != "" {
		name := t.setting(t.get("keyParamName"))
		if t.choice(t.get("method"), "header", "query") == "query" {
			s.APIKeyParameter = cmp.Or(name, "api_key")
		} else {
			s.APIKeyHeader = name
		}
	}
	t.credential(modes, "tls", "cert")
	t.credential(modes, "tls", "key")
	s.TLS = t.tls(t.flag("unsafeSsl", false), "ca", "cert", "key")
	if l != nil && l.scheme == "http" {
		s.TLS = nil
	}
	t.leaveOutTimeout()
	return s
}

func (t *trigger) jsonValue(connection string) {
	t.subject = t.copy(".from.json.value", t.require(t.get("valueLocation")))
	source := &v1alpha1.JSONSource{Connection: connection, Value: t.subject}
	t.metric.From = &v1alpha1.MetricSource{JSON: source}
	address := t.get("url")
	if l := t.locate(address); l != nil {
		source.Path, _, _ = strings.Cut(l.rest, "#")
		t.origins[t.path+".from.json.path"] = address.field
		t.checkServedByWorkload(address, l)
	}
	t.target(t.get("targetValue"), 0)
	t.activation("activationTargetValue")

	format := t.get("format")
	switch t.choice(format, "json", "prometheus", "xml", "yaml") {
	case "json":
	case "prometheus":
		t.note(Unsupported, format.field, "Bellows reads only JSON from a URL",
			"Use an Autoscaler's from.scrape for the workload's own pods, or else a prometheus trigger.")
	default:
		t.note(Unsupported, format.field, "Bellows reads only JSON from a URL", "Have the server answer in JSON.")
	}
	t.refuseFlag("aggregateFromKubeServiceEndpoints", "Bellows reads one URL, and not each of a Service's endpoints",
		"Have the pods serve the number in Prometheus's format, and use an Autoscaler's from.scrape.")
	t.leaveOut("aggregationType", "it applies only with aggregateFromKubeServiceEndpoints")
}

// checkServedByWorkload warns of a URL that, by its name, leads to the pods that it is meant to wake.
func (t *trigger) checkServedByWorkload(v value, l *location) {
	host, _, _ := strings.Cut(l.host, ":")
	service, rest, _ := strings.Cut(host, ".")
	namespace, _, _ := strings.Cut(rest, ".")
	if t.sleeps && service == t.spec.ScaleTargetRef.Name && (namespace == "" || namespace == t.namespace) {
		t.note(CannotWake, v.field, "by its name, this URL is served by the workload itself, and cannot answer while "+
			"that is at zero", "Serve the number from another workload, or set minReplicaCount to 1.")
	}
}
