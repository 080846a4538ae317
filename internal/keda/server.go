package keda

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/bellows-autoscaler/bellows/internal/source/connection"
)

// This file turns parameters into the settings of a connection. A value is shown only if it has the form of what it is
// meant to be, such as a host and a port. Anything else may hold a password, and becomes a blank.

var (
	secretKey = regexp.MustCompile(`(?i)password|passw?d?$|passphrase|pwd|secret|token|credential|auth|signature|dsn|` +
		`connection(string|$)|(api|access|account|private|shared|license|client|subscription|master).?key|` +
		`^(key|sig|code|sas|jwt|bearer|pat)$`)
	// aboutSecret matches a key that only says something about a credential, such as authMode or secretName.
	aboutSecret = regexp.MustCompile(`(?i)(mode|modes|type|name|method|enabled|count|tokens|url|uri|endpoint)$`)
	// secretText matches a URL or a DSN with a login, a connection string with a password, and an HTTP credential.
	secretText = regexp.MustCompile(`(?is):.*@|(pass\w*|pwd|secret|token|key|sig\w*)"?\s*[=:]|\b(bearer|basic) \S|` +
		`-----BEGIN`)
)

func isSecretKey(key string) bool { return secretKey.MatchString(key) && !aboutSecret.MatchString(key) }

func (v value) looksSecret() bool {
	isSwitch := v.text == "true" || v.text == "false"
	return isSecretKey(v.key) && !isSwitch || secretText.MatchString(v.text)
}

// conceal records that a value has a credential in it.
func (t *trigger) conceal(v value, secret string) {
	if secret == "" || hasPlaceholder(v, secret) {
		return
	}
	t.secrets = append(t.secrets, secret)
	t.note(InlineSecret, v.field, "a credential is written out in "+v.field[strings.LastIndex(v.field, ".")+1:]+
		", for anyone who can read the ScaledObject",
		"Move it to a Secret, and change it.")
}

// hasPlaceholder reports whether some part of a value is still to be filled in.
func hasPlaceholder(v value, part string) bool {
	return v.placeholder && (strings.ContainsAny(part, "$<{") || strings.Contains(part, "__"))
}

// blank returns a setting for the administrator to fill in. The connection's name depends on identity alone.
func (t *trigger) blank(what, identity string) string {
	if t.naming {
		return connection.Blank(identity)
	}
	return connection.Blank(what)
}

// describe says where a value is, without showing it.
func (t *trigger) describe(v value) string {
	return cmp.Or(v.keptIn, "the "+v.key+" of "+t.object.Ref()+t.inNamespace())
}

// setting returns a value that is no secret, such as a region.
func (t *trigger) setting(v value) string {
	switch {
	case !v.isSet():
		return ""
	case v.isKnown() && !secretText.MatchString(v.text):
		return v.text
	}
	t.concealPasswordIn(v)
	return t.blank(t.describe(v), v.identity)
}

// file returns the blank for a file that holds a value which says where the server is.
func (t *trigger) file(v value) string {
	if !v.isSet() {
		return ""
	}
	t.concealPasswordIn(v)
	return t.blank("a file with "+t.describe(v), v.identity)
}

var passwordInText = regexp.MustCompile(
	`(?i):([^:/\s][^:\s]*)@|(?:password|pwd|key|sig|signature|token)\s*=\s*'?([^;&'\s]+)`)

func (t *trigger) concealPasswordIn(v value) {
	if v.isKnown() && secretText.MatchString(v.text) {
		t.secrets = append(t.secrets, v.text)
	}
	for _, match := range passwordInText.FindAllStringSubmatch(v.text, -1) {
		t.conceal(v, match[1]+match[2])
	}
}

// secretFile returns the blank for a file that holds a credential. One that is written out does not tell two servers
// apart, and no name may be derived from it.
func (t *trigger) secretFile(v value) string {
	if v.text == "" {
		return t.file(v)
	}
	t.conceal(v, v.text)
	return t.blank("a file with the "+v.key+" that the trigger has", "")
}

func (t *trigger) login(user, password value) connection.Login {
	login := connection.Login{PasswordFile: t.secretFile(password)}
	switch {
	case user.isKnown():
		login.User = t.setting(user)
	case user.isSet():
		login.UserFile = t.blank("a file with "+t.describe(user), user.identity)
	}
	return login
}

// tls returns the settings of TLS, or nil if it is off. It is also on if any file is given for it.
func (t *trigger) tls(on bool, ca, cert, key string) *connection.TLS {
	settings := &connection.TLS{
		InsecureSkipVerify: t.flag("unsafeSsl", false),
		CAFile:             t.publicFile(t.get(ca)),
		CertFile:           t.publicFile(t.get(cert)),
		KeyFile:            t.secretFile(t.get(key)),
	}
	if password := t.get("keyPassword"); password.isSet() {
		t.conceal(password, password.text)
		t.note(NeedsAdministrator, password.field, "Bellows cannot decrypt a client's key",
			"Put the decrypted key in the connection's tls.keyFile.")
	}
	if !on && settings.CAFile == "" && settings.CertFile == "" {
		return nil
	}
	return settings
}

// publicFile returns the blank for a file that holds a certificate.
func (t *trigger) publicFile(v value) string {
	if !v.isSet() {
		return ""
	}
	return t.blank("a file with "+t.describe(v), v.identity)
}

// switchesTLSOn reads the parameter tls. Nobody keeps its default in a Secret, so there it is taken to be on.
func (t *trigger) switchesTLSOn() bool {
	v := t.get("tls")
	if v.keptIn != "" {
		t.note(NeedsAdministrator, v.field, "TLS is taken to be on, since "+v.keptIn+" says whether it is",
			"Remove tls from the connection if it is off.")
		return true
	}
	return slices.Contains([]string{"enable", "true"}, t.choice(v, "disable", "enable", "false", "true"))
}

var hostAndPort = regexp.MustCompile(`^([\w.-]+|\[[0-9A-Fa-f:.]+\])(:\d{1,5})?$`)

// addresses returns the hosts and ports in a value, or nil if they are not known.
func (t *trigger) addresses(v value) []string {
	addresses := list(v.text)
	if !v.isKnown() || slices.ContainsFunc(addresses, func(a string) bool { return !hostAndPort.MatchString(a) }) {
		return nil
	}
	for i, address := range addresses {
		addresses[i] = t.qualify(v, address)
	}
	return addresses
}

// address returns a value that is one host and port.
func (t *trigger) address(v value) string {
	if addresses := t.addresses(v); len(addresses) == 1 && strings.Contains(addresses[0], ":") {
		return addresses[0]
	}
	t.concealPasswordIn(v)
	return t.blank("HOST:PORT from "+t.describe(v), v.identity)
}

// joinHostsAndPorts returns the addresses of a trigger that has its hosts and its ports in two parameters.
func (t *trigger) joinHostsAndPorts(hosts, ports value, defaultPort string) []string {
	if !ports.isSet() {
		ports.text = defaultPort
	}
	if hosts.isKnown() && ports.isKnown() {
		var joined []string
		numbers := strings.Split(ports.text, ",")
		for i, host := range strings.Split(hosts.text, ",") {
			number := numbers[min(i, len(numbers)-1)]
			joined = append(joined, net.JoinHostPort(strings.TrimSpace(host), strings.TrimSpace(number)))
		}
		both := hosts
		both.text = strings.Join(joined, ",")
		if addresses := t.addresses(both); addresses != nil {
			return addresses
		}
	}
	t.concealPasswordIn(hosts)
	describe := func(v value) (what, identity string) {
		if v.isKnown() && hostAndPort.MatchString(v.text) {
			return v.text, v.text
		}
		return t.describe(v), v.identity
	}
	host, hostIdentity := describe(hosts)
	port, portIdentity := describe(ports)
	return []string{t.blank("HOST:PORT from "+host+" and "+port, hostIdentity+":"+portIdentity)}
}

// usualNamespace is where KEDA's own instructions install it. KEDA looks a bare host name up in its own namespace, so
// such a name is no mistake in a ScaledObject that is there too.
const usualNamespace = "keda"

// qualify adds the ScaledObject's namespace to a bare host name, which Bellows would look up in its own.
func (t *trigger) qualify(v value, address string) string {
	host, port, hasPort := strings.Cut(address, ":")
	if strings.ContainsAny(host, ".[") || host == "localhost" || t.naming {
		return address
	}
	if hasPort {
		port = ":" + port
	}
	qualified := host + "." + cmp.Or(t.namespace, "NAMESPACE") + ".svc" + port
	if t.namespace == usualNamespace {
		return qualified
	}
	t.note(UnqualifiedHost, v.field,
		"the host "+host+" has no namespace, so KEDA looks for it in its own, and not beside the workload",
		"Write "+qualified+", if that is where the Service is.")
	if t.namespace == "" {
		return connection.Blank(address + " with its namespace, as in " + qualified)
	}
	return qualified
}

// location is a URL without its login.
type location struct {
	scheme, host, rest string
	user, password     value
}

var (
	urlParts       = regexp.MustCompile(`^([A-Za-z][\w+]*)://([^/?#\s]*)(\S*)$`)
	queryParameter = regexp.MustCompile(`[?&;]([^=&;]+)=([^&;]*)`)
)

// locate takes a URL apart. It returns nil unless the login can be told from the rest for sure. The host and the rest
// may have placeholders.
func (t *trigger) locate(v value) *location {
	parts := urlParts.FindStringSubmatch(v.text)
	if parts == nil || strings.Contains(parts[3], "@") {
		return nil
	}
	l := &location{scheme: strings.ToLower(parts[1]), host: parts[2], rest: parts[3]}
	if at := strings.LastIndex(l.host, "@"); at >= 0 {
		user, password, hasPassword := strings.Cut(l.host[:at], ":")
		if !hasPassword {
			// A user without a password may be a token.
			return nil
		}
		l.host = l.host[at+1:]
		l.user = value{key: "user in the " + v.key, field: v.field, identity: v.identity}
		l.user.text, _ = url.PathUnescape(user)
		l.user.placeholder = hasPlaceholder(v, user)
		l.password = value{key: "password in the " + v.key, field: v.field, text: password, placeholder: v.placeholder}
	}
	for _, parameter := range queryParameter.FindAllStringSubmatch(l.rest, -1) {
		if isSecretKey(parameter[1]) {
			t.conceal(v, parameter[2])
			return nil
		}
	}
	if !hostAndPort.MatchString(l.host) && !hasPlaceholder(v, l.host) {
		return nil
	}
	return l
}

// url returns the URL of a location's server, followed by a path.
func (t *trigger) url(v value, l *location, path string) string {
	if hasPlaceholder(v, l.host+path) {
		what := l.scheme + "://" + l.host + path
		return t.blank(what+t.inNamespace(), what)
	}
	host := t.qualify(v, l.host)
	if connection.IsBlank(host) {
		return connection.Blank(l.scheme + "://" + l.host + path + ", with the namespace of its Service")
	}
	return l.scheme + "://" + host + path
}

// firstSet returns the first of two values that is set.
func firstSet(v, otherwise value) value {
	if v.isSet() {
		return v
	}
	return otherwise
}
