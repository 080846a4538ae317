package mysql

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/url"
	"regexp"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/database"
)

const defaultPort = "3306"

// target is where a session connects, and as whom. Nothing else is taken from a connection string, whose options could
// allow local files or several statements.
type target struct {
	address, database, user, password string
	tls                               *tls.Config
	// tlsOptional allows a server that does not offer TLS.
	tlsOptional bool
}

var errBadString = source.Fail(decide.StepConnection, "its connection string is not valid: "+
	"give mysql://USER:PASSWORD@HOST:PORT/DATABASE with its password escaped, or USER:PASSWORD@tcp(HOST:PORT)/DATABASE")

func newTarget(server *database.Server) (*target, error) {
	t := &target{address: server.Address, tls: server.TLS}
	if server.Address == "" {
		options, err := t.parse(server.ConnectionString)
		if err == nil && t.tls == nil {
			err = t.setTLS(options)
		}
		if err != nil {
			return nil, err
		}
	}
	t.database = cmp.Or(server.Database, t.database)
	t.user = cmp.Or(server.User, t.user)
	t.password = cmp.Or(server.Password, t.password)
	host, _, _ := net.SplitHostPort(t.address)
	t.tls = database.TLSFor(t.tls, host)
	switch {
	case host == "":
		return nil, database.ErrNotTCP
	case t.user == "":
		return nil, database.ErrNoUser
	case strings.ContainsRune(t.user+t.database, 0):
		// It would end the field, and start the next one.
		return nil, source.Fail(decide.StepLogin, "the name of the user or the database has a NUL character: remove it")
	}
	return t, nil
}

// urlScheme allows for those of JDBC, Rails and SQLAlchemy.
var urlScheme = regexp.MustCompile(`^(jdbc:)?(mysql2?|mariadb)(\+\w+)?://`)

// parse reads a URL, or a data source name of Go's client. It returns the options.
func (t *target) parse(text string) (url.Values, error) {
	if urlScheme.MatchString(text) {
		return t.parseURL(strings.TrimPrefix(text, "jdbc:"))
	}
	// A password may hold a question mark, but the options hold no slash.
	slash := strings.LastIndexByte(text, '/') + 1
	name, query, _ := strings.Cut(text[slash:], "?")
	config, err := mysql.ParseDSN(text[:slash] + name)
	options, queryErr := url.ParseQuery(query)
	switch {
	case err != nil, queryErr != nil:
		return nil, errBadString
	case !strings.HasPrefix(config.Net, "tcp"), !strings.HasSuffix(text[:slash], ")/"), strings.Contains(text, "()/"):
		// The client's default would be Bellows's own host.
		return nil, database.ErrNotTCP
	}
	t.address = config.Addr
	t.database = config.DBName
	t.user = config.User
	t.password = config.Passwd
	return options, nil
}

func (t *target) parseURL(text string) (url.Values, error) {
	parsed, err := url.Parse(text)
	if err != nil {
		return nil, errBadString
	}
	options, err := url.ParseQuery(parsed.RawQuery)
	if err != nil {
		return nil, errBadString
	}
	if options.Has("socket") || options.Has("unix_socket") {
		return nil, database.ErrNotTCP
	}
	password, _ := parsed.User.Password()
	t.address = net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), defaultPort))
	t.database = strings.TrimPrefix(parsed.Path, "/")
	t.user = cmp.Or(parsed.User.Username(), options.Get("user"))
	t.password = cmp.Or(password, options.Get("password"))
	return options, nil
}

var punctuation = strings.NewReplacer("-", "", "_", "")

// tlsModes has the options of clients that Bellows follows, each with the value of ssl-mode that means the same.
var tlsModes = map[string]string{
	"sslmode=disabled": "disabled", "tls=false": "disabled", "ssl=false": "disabled", "usessl=false": "disabled",
	"sslmode=preferred": "preferred", "tls=preferred": "preferred",
	"sslmode=required": "required", "tls=skipverify": "required",
	"sslmode=verifyidentity": "verifyidentity", "tls=true": "verifyidentity",
}

// setTLS follows the options tls and ssl-mode. It refuses any other option about TLS, and two that disagree, since to
// ignore one could send the password in the clear.
func (t *target) setTLS(options url.Values) error {
	var mode string
	for name, values := range options {
		name = strings.ToLower(punctuation.Replace(name))
		if !strings.Contains(name, "ssl") && !strings.Contains(name, "tls") {
			continue
		}
		for _, value := range values {
			stated := tlsModes[name+"="+strings.ToLower(punctuation.Replace(value))]
			if stated == "" || mode != "" && mode != stated {
				return database.ErrTLSInString
			}
			mode = stated
		}
	}
	if mode != "" && mode != "disabled" {
		t.tls = &tls.Config{InsecureSkipVerify: mode != "verifyidentity"}
		t.tlsOptional = mode == "preferred"
	}
	return nil
}
