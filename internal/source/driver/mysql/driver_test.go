package mysql

import (
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/bellows-autoscaler/bellows/api/v1alpha1"
	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/kube"
	"github.com/bellows-autoscaler/bellows/internal/outbound"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/database"
	"github.com/bellows-autoscaler/bellows/internal/source/sourcetest"
)

// The tests against a real server are in package database, since they are the same for each dialect. The stand-in here
// is for the conformance suite, for a login that only MySQL has, and for what no real server does.

const (
	secret   = sourcetest.Secret
	settings = "address: 'db:3306', user: bellows, passwordFile: password"
	query    = "SELECT 1"

	ok  = "\x00\x00\x00\x02\x00\x00\x00"
	eof = "\xfe\x00\x00\x02\x00"
	// column is a string named n.
	column = "\x03def\x00\x00\x00\x01n\x00\x0c\x21\x00\x10\x00\x00\x00\xfd\x00\x00\x00\x00\x00"
)

var (
	from    = &v1alpha1.MetricSource{MySQL: &v1alpha1.SQLSource{Connection: sourcetest.Connection, Query: query}}
	healthy = result(fmt.Sprint("\x03", sourcetest.Value))
)

func result(row string) []string { return []string{"\x01", column, eof, row, eof} }

func refusal(number uint16) string {
	return string(binary.LittleEndian.AppendUint16([]byte{packetError}, number)) + "#HY000" + secret
}

// peer is the server's end of a connection.
type peer struct {
	conn     net.Conn
	sequence byte
}

func (p *peer) send(packets ...string) {
	for _, packet := range packets {
		header := binary.LittleEndian.AppendUint32(nil, uint32(len(packet))|uint32(p.sequence)<<24)
		p.sequence++
		_, _ = p.conn.Write(append(header, packet...))
	}
}

// receive returns nothing if the connection has ended, or the packet is out of order.
func (p *peer) receive() string {
	var header [headerSize]byte
	if _, err := io.ReadFull(p.conn, header[:]); err != nil || header[3] != p.sequence {
		return ""
	}
	p.sequence++
	packet := make([]byte, binary.LittleEndian.Uint32(header[:])&0xffffff)
	_, _ = io.ReadFull(p.conn, packet)
	return string(packet)
}

// standIn is a server with one answer for the query.
type standIn struct {
	tls bool
	// refusal, unless it is empty, answers the login.
	refusal string
	result  []string
}

func (s standIn) serve(conn net.Conn) {
	p := &peer{conn: conn}
	// These are the protocol of 4.1, secure logins, local files, several statements and plugins.
	capabilities := []byte{0x81, 0x82, 0x09, 0x00}
	if s.tls {
		capabilities[1] |= capabilityTLS >> 8
	}
	p.send("\x0a8.4.0-" + secret + "\x00\x01\x00\x00\x0012345678\x00" + string(capabilities[:2]) + "\x21\x02\x00" +
		string(capabilities[2:]) + "\x15" + strings.Repeat("\x00", 10) + "123456789012\x00caching_sha2_password\x00")
	login := p.receive()
	if len(login) == tlsRequestSize {
		sourcetest.TLS(func(secured net.Conn) { p.conn = secured })(conn)
		if !strings.HasPrefix(p.receive(), login) {
			return
		}
		// The password is not in the cache, so the server asks for it in full.
		p.send("\x01\x04")
		if p.receive() != secret+"\x00" {
			s.refusal = refusal(1045)
		}
	}
	const localFilesAndSeveralStatements = capabilityLocalFiles | 1<<16
	if len(login) < 4 || binary.LittleEndian.Uint32([]byte(login))&localFilesAndSeveralStatements != 0 {
		return
	}
	if s.refusal != "" {
		p.send(s.refusal)
		return
	}
	for answer := []string{ok}; answer != nil; answer = s.answer(p.receive()) {
		p.send(answer...)
		p.sequence = 0
	}
}

func (s standIn) answer(command string) []string {
	switch command {
	case "", "\x01":
		return nil
	case "\x03" + query:
		return s.result
	}
	return []string{ok}
}

func TestConformance(t *testing.T) {
	sourcetest.Run(t, sourcetest.Fixture{
		Setup: func(t *testing.T, _ outbound.DialFunc) (source.Driver, *kube.Cluster) {
			driver := New()
			sourcetest.Connect(t, driver, "mysql: {"+settings+"}", map[string]string{"password": secret})
			return driver, nil
		},
		Query:   source.Query{Source: decide.External, Name: "jobs"},
		From:    from,
		Healthy: standIn{result: healthy}.serve,
		Failures: map[string]sourcetest.Server{
			"a refused login":         standIn{refusal: refusal(1045)}.serve,
			"a refused host":          func(conn net.Conn) { (&peer{conn: conn}).send(refusal(1130)) },
			"an unknown plugin":       standIn{refusal: "\xfe" + secret + "\x00"}.serve,
			"a missing table":         standIn{result: []string{refusal(1146)}}.serve,
			"an error after some row": standIn{result: append(result("\x010")[:4], refusal(1317))}.serve,
			"no result":               standIn{result: []string{ok}}.serve,
			"a NULL":                  standIn{result: result("\xfb")}.serve,
			"a word":                  standIn{result: result("\x0b" + secret)}.serve,
		},
	})
}

func read(t *testing.T, block string, server sourcetest.Server) decide.Reading {
	driver := New()
	sourcetest.Connect(t, driver, "mysql: {"+block+"}", map[string]string{"password": secret})
	return sourcetest.Open(t, driver, source.Env{Dial: server.Dial}).ReadExternal(t, v1alpha1.MetricSpec{From: from})
}

func TestTheFullLoginOfCachingSHA2OverTLS(t *testing.T) {
	reading := read(t, settings+", tls: {insecureSkipVerify: true}", standIn{tls: true, result: healthy}.serve)
	sourcetest.ExpectTotal(t, reading, sourcetest.Value)
}

func TestTLSIsNotGivenUp(t *testing.T) {
	reading := read(t, settings+", tls: {}", standIn{result: healthy}.serve)
	sourcetest.ExpectFailure(t, reading, decide.StepTLS, "does not offer TLS")
}

func TestAServerGetsNoMemoryAndNoFile(t *testing.T) {
	const (
		trillionColumns = "\xfe\x00\x00\x00\x00\x00\x01\x00\x00"
		okWithMore      = "\x00\x00\x00\x0a\x00\x00\x00"
	)
	for _, answer := range [][]string{
		{trillionColumns},
		{okWithMore, trillionColumns},
		{"\xfbdriver_test.go"},
		result(strings.Repeat("x", maxPacketSize+1)),
	} {
		sourcetest.ExpectFailure(t, read(t, settings, standIn{result: answer}.serve), decide.StepQuery, "far more")
		secured := standIn{tls: true, result: answer}
		sourcetest.ExpectFailure(t, read(t, settings+", tls: {insecureSkipVerify: true}", secured.serve),
			decide.StepQuery, "far more")
	}
}

func TestConnectionStringsAreParsed(t *testing.T) {
	describe := func(config *tls.Config) string {
		if config == nil {
			return "plain"
		}
		return fmt.Sprint(config.ServerName, " verified=", !config.InsecureSkipVerify)
	}
	for text, want := range map[string]string{
		"mysql://u:p%40@db/shop":                        "db:3306 shop u p@ plain",
		"mysql2://u@[::1]:3307?sslMode=VERIFY_IDENTITY": "[::1]:3307  u  ::1 verified=true",
		"u:a/b?c@tcp(db)/shop?tls=true&allowAllFiles=1": "db:3306 shop u a/b?c db verified=true",
		"mysql://u@db?ssl-mode=required":                "db verified=false",
		"mysql://u@db?ssl-mode=VERIFY_CA":               "add tls",
		"mysql://u@db?tls=preferred&ssl-mode=required":  "add tls",
		"mysql://u@db?tls=false&tls=true":               "add tls",
		"mysql://u@db?useSSL=true":                      "add tls",
		"u@tcp(db)/shop?tls=custom":                     "add tls",
		"u@unix(/run/mysqld.sock)/shop":                 "Unix socket",
		"mysql://u@localhost/shop?socket=/run/m.sock":   "Unix socket",
		"u@/shop":                       "names no host",
		"u@tcp()/shop":                  "names no host",
		"mysql://db":                    "has no user",
		"mysql://u@db/a%00b":            "NUL",
		"mysql://u:" + secret + "%@db":  "not valid",
		"Server=db;Uid=u;Pwd=" + secret: "not valid",
	} {
		parsed, err := newTarget(&database.Server{ConnectionString: text})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintln(parsed.address, parsed.database, parsed.user, parsed.password, describe(parsed.tls))
		}
		if !strings.Contains(got, want) || strings.Contains(got, secret) {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}
