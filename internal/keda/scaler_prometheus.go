package keda

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/source/cloud/google"
)

// httpConfig is the part of Prometheus's http_config that a trigger can set.
type httpConfig struct {
	BasicAuth struct {
		Username     string `json:"username,omitempty"`
		UsernameFile string `json:"username_file,omitempty"`
		PasswordFile string `json:"password_file,omitempty"`
	} `json:"basic_auth,omitzero"`
	Authorization struct {
		CredentialsFile string `json:"credentials_file"`
	} `json:"authorization,omitzero"`
	TLS struct {
		CAFile             string `json:"ca_file,omitempty"`
		CertFile           string `json:"cert_file,omitempty"`
		KeyFile            string `json:"key_file,omitempty"`
		InsecureSkipVerify bool   `json:"insecure_skip_verify,omitempty"`
	} `json:"tls_config,omitzero"`
	Headers map[string]header `json:"http_headers,omitempty"`
}

type header struct {
	Files []string `json:"files"`
}

type sigV4 struct {
	Region  string `json:"region,omitempty"`
	RoleARN string `json:"role_arn,omitempty"`
}

// namesFiles reports whether a Prometheus server has credentials in files.
func (s *Settings) namesFiles() bool { return strings.Contains(strings.ToLower(s.canonical()), "file") }

func (t *trigger) prometheusServer() Settings {
	t.assume("serverAddress")
	address := t.require(t.get("serverAddress"))
	modes := t.authModes([]string{"bearer", "basic", "tls", "custom"}, "authModes")
	user := t.credential(modes, "basic", "username")
	password := t.credential(modes, "basic", "password")
	var s Settings
	if l := t.locate(address); l != nil {
		s.URL = t.url(address, l, t.withQueryParameters(strings.TrimSuffix(l.rest, "/")))
		user = firstSet(user, l.user)
		password = firstSet(password, l.password)
	} else {
		t.concealPasswordIn(address)
		// The parameters have no URL to go into, but they are still checked for credentials.
		t.withQueryParameters("")
		s.URL = t.blank("the URL, without any login, from "+t.describe(address), address.identity)
	}

	login := t.login(user, password)
	s.HTTP.BasicAuth.Username = login.User
	s.HTTP.BasicAuth.UsernameFile = login.UserFile
	s.HTTP.BasicAuth.PasswordFile = login.PasswordFile
	s.HTTP.Authorization.CredentialsFile = t.secretFile(t.credential(modes, "bearer", "bearerToken"))
	t.credential(modes, "tls", "cert")
	t.credential(modes, "tls", "key")
	tls := t.tls(true, "ca", "cert", "key")
	s.HTTP.TLS.CAFile = tls.CAFile
	s.HTTP.TLS.CertFile = tls.CertFile
	s.HTTP.TLS.KeyFile = tls.KeyFile
	s.HTTP.TLS.InsecureSkipVerify = tls.InsecureSkipVerify
	t.prometheusHeaders(&s, modes)
	t.managedPrometheusLogin(&s, address.text)
	t.leaveOutTimeout()
	return s
}

// withQueryParameters adds the parameters that go with each query to the end of a URL.
func (t *trigger) withQueryParameters(path string) string {
	parameters := url.Values{}
	if v := t.get("namespace"); t.usable(v) {
		parameters.Set("namespace", v.text)
	}
	if v := t.get("queryParameters"); t.usable(v) {
		for name, content := range pairs(v.text) {
			if isSecretKey(name) || secretText.MatchString(v.text) {
				t.conceal(v, content)
				t.note(Unsupported, v.field, "a server's URL cannot hold a credential", "Send it in a header.")
			}
			parameters.Set(name, content)
		}
	}
	separator := "?"
	if strings.Contains(path, "?") {
		separator = "&"
	}
	return strings.TrimSuffix(path+separator+parameters.Encode(), separator)
}

const tenantHeader = "X-Scope-OrgID"

// prometheusHeaders puts the value of each header but the tenant's in a file, since any of them may be a credential.
func (t *trigger) prometheusHeaders(s *Settings, modes []string) {
	add := func(name, file string) {
		if strings.EqualFold(name, "Authorization") {
			s.HTTP.Authorization.CredentialsFile = file
			t.note(NeedsAdministrator, t.field, "the Authorization header is taken to hold a bearer token",
				"Put only the token in its file, or set http.authorization.type.")
			return
		}
		if s.HTTP.Headers == nil {
			s.HTTP.Headers = map[string]header{}
		}
		s.HTTP.Headers[name] = header{Files: []string{file}}
	}
	s.Tenant = t.setting(t.get("cortexOrgID", "tenantName"))
	headers := t.get("customHeaders")
	if headers.keptIn != "" {
		add("NAME", t.file(headers))
	}
	written := pairs(headers.text)
	for _, name := range slices.Sorted(maps.Keys(written)) {
		v := headers
		if !httpguts.ValidHeaderFieldName(name) {
			t.note(Invalid, v.field, "customHeaders is not a list of headers", "Write it as in X-One=a,X-Other=b.")
			continue
		}
		v.key = "header " + name
		v.text = written[name]
		v.placeholder = hasPlaceholder(headers, v.text)
		if strings.EqualFold(name, tenantHeader) {
			s.Tenant = t.setting(v)
			continue
		}
		if v.looksSecret() {
			t.conceal(v, v.text)
		}
		add(name, t.blank("a file with "+t.describe(v), v.identity))
	}
	if content := t.credential(modes, "custom", "customAuthValue"); content.isSet() {
		add(t.setting(t.require(t.credential(modes, "custom", "customAuthHeader"))), t.secretFile(content))
	}
}

func (t *trigger) managedPrometheusLogin(s *Settings, address string) {
	switch {
	case t.usesIdentityOf("aws"), t.get("awsRegion").isSet():
		login := t.amazonLogin()
		s.SigV4 = &sigV4{Region: login.Region, RoleARN: login.RoleARN}
		if login.AccessKeyIDFile != "" {
			t.note(NeedsAdministrator, t.field+".authenticationRef", "a Prometheus server takes no AWS keys from files",
				"Give Bellows's service account a role, or add access_key and secret_key to the server's sigv4.")
		}
	case t.usesIdentityOf("azure"), t.authenticationMissing && strings.Contains(address, ".monitor.azure."):
		s.Azure = t.azureLogin()
		t.leaveOut("cloud", "the server's URL says which cloud it is in")
	case t.usesIdentityOf("gcp"), t.googleKey().isSet(), strings.HasPrefix(address, googleMonitoring):
		s.Google = t.googleLogin()
	}
}

func (t *trigger) googleKey() value {
	key := t.getOrLegacyEnv("credentials", "GoogleApplicationCredentials")
	return firstSet(key, t.fromEnv(t.written("credentialsFromEnvFile")))
}

func (t *trigger) googleLogin() *google.Settings {
	if !t.googleKey().isSet() {
		t.assume("GoogleApplicationCredentials")
	}
	login := &google.Settings{KeyFile: t.secretFile(t.googleKey())}
	if login.KeyFile == "" {
		t.needsIdentity("Google Cloud")
	}
	return login
}

func (t *trigger) prometheusQuery(server string) {
	query := t.copy(".from.prometheus.query", t.require(t.get("query")))
	source := &v1alpha1.PrometheusSource{Server: server, Query: query}
	t.metric.From = &v1alpha1.MetricSource{Prometheus: source}
	t.subject = t.written("metricName").text
	t.target(t.get("threshold"), 0)
	t.activation("activationThreshold")
	if !t.flag("ignoreNullValues", true) {
		return
	}
	source.NoData = v1alpha1.NoDataZero
	if !t.get("ignoreNullValues").isSet() && !hasDefaultResult.MatchString(source.Query) {
		t.note(HiddenFailure, t.keyField("query"),
			"an empty result is 0 by default, so a misspelt name or a lost scrape takes the workload to its minimum",
			`Set ignoreNullValues to "false" to hold the count then, or to "true" if no series means no load.`)
	}
}

var hasDefaultResult = regexp.MustCompile(`(?i)\bor\s+(on\s*\(\s*\)\s*)?vector\s*\(`)
