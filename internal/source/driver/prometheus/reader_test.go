package prometheus

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/internal/outbound/limiter"
	"github.com/bellows-autoscaler/bellows/internal/source"
	"github.com/bellows-autoscaler/bellows/internal/source/sourcetest"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

func load(t *testing.T, files ...string) (*Driver, error) {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	driver := &Driver{serversFile: filepath.Join(dir, files[0])}
	return driver, driver.Complete()
}

func readerOf(t *testing.T, fields string, files ...string) *sourcetest.Opened {
	servers := "servers: [{name: main, namespaces: [shop, greedy], " + fields + "}]"
	driver, err := load(t, append([]string{"servers.yaml", servers}, files...)...)
	if err != nil {
		t.Fatal(err)
	}
	return sourcetest.Open(t, driver, source.Env{Memory: limiter.MinMemory})
}

func targetAt(name string, round time.Time) *source.ScaleTarget {
	return &source.ScaleTarget{Namespace: "shop", Autoscaler: name, Period: time.Hour, Round: round, Scheduled: true,
		Pods: []*decide.Pod{
			{Name: "a", Ready: decide.Ready}, {Name: "b", Ready: decide.Ready},
		}}
}

func queryOf(kind decide.MetricSourceType, promQL string) *source.Query {
	compiled := promQuery{server: "main", promQL: promQL}
	if kind.PerPod() {
		compiled.podLabel = "pod"
	}
	return &source.Query{Source: kind, Compiled: compiled}
}

// read returns a reading as one line of text.
func read(
	t *testing.T, r *sourcetest.Opened, kind decide.MetricSourceType, query string, target *source.ScaleTarget,
) string {
	reading := r.Read(t.Context(), queryOf(kind, query), target)
	parts := fmt.Sprint(reading.Error, reading.Doubt, reading.Note, " total=", reading.Total)
	for _, s := range reading.Samples {
		parts += fmt.Sprint(" ", s.Present, ":", s.Value)
	}
	return parts
}

func TestWhatResultsMean(t *testing.T) {
	server := sandbox.PrometheusFor(t)
	var samples []sandbox.Sample
	for i, labels := range [][3]string{{"shop", "a", "1"}, {"shop", "a", "2"}, {"shop", "b", "1"}, {"bank", "b", "1"}} {
		samples = append(samples, sandbox.Sample{Value: float64(i + 1), Time: time.Now(), Labels: map[string]string{
			"__name__": "pool", "namespace": labels[0], "pod": labels[1], "db": labels[2],
		}})
	}
	if err := server.Write(t.Context(), samples); err != nil {
		t.Fatal(err)
	}
	r := readerOf(t, "url: "+server.URL)
	for kind, cases := range map[decide.MetricSourceType]map[string]string{
		decide.External: {
			"sum(pool)": " total=10000", "1/4": " total=250", "sum(absent_one) or vector(0)": " total=0",
			"absent_one": "no result", "pool": "4 series where one is expected", "0/0": "NaN",
			"pool[1m]": "gives a range", "sum(pool": "does not parse, at line 1, character 9",
		},
		decide.Pods: {
			`pool{db="1"}`: "total=0 true:1000 true:3000", `pool{db="2"}`: " total=0 true:2000 false:0",
			`pool{db="1"} / (pool{db="1"} - 1)`: "pod a: the query gives NaN or an infinity, " +
				"as a division by zero does total=0 false:0 true:1500",
			"pool": "2 series for pod a", "sum(pool)": "has the label pod",
			`pool{namespace="bank"}`: "no pod has a sample",
		},
	} {
		for query, want := range cases {
			if got := read(t, r, kind, query, targetAt("web", time.Now())); !strings.Contains(got, want) ||
				strings.HasPrefix(want, " ") && got != want {
				t.Errorf("%s reads %q, want %q", query, got, want)
			}
		}
	}
}

const one = `"status":"success","data":{"resultType":"scalar","result":[1,"1"]}`

func TestNothingThatAServerSaysIsEchoed(t *testing.T) {
	for want, answer := range map[string]struct {
		status int
		body   string
	}{
		"may be incomplete: run the query there to see why total=1000": {200, `{` + one + `,"warnings":["secret"]}`},
		" total=1000":          {200, `{` + one + `,"warnings":["PromQL info: secret"]}`},
		"it rejects the query": {400, `{"status":"error","errorType":"bad_data","error":"secret"}`},
		"could not evaluate":   {422, `{"status":"error","errorType":"execution","error":"secret"}`},
		"status 502":           {502, "secret"},
		"status 302":           {302, "secret"},
		"not from Prometheus":  {200, "<html>secret"},
		"larger than 4 MiB":    {200, `{"infos":[` + strings.Repeat(`"secret",`, 1<<19)},
		"over 64 KiB":          {200, `{"warnings":["` + strings.Repeat("secret", 1<<16)},
		"cut short":            {200, `{` + one + `,"warnings":["secret"`},
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/secret")
			w.WriteHeader(answer.status)
			fmt.Fprint(w, answer.body)
		}))
		got := read(t, readerOf(t, "url: "+server.URL), decide.External, "1", targetAt("web", time.Now()))
		server.Close()
		if !strings.Contains(got, want) || strings.Contains(got, "secret") ||
			strings.HasPrefix(want, " ") && got != want {
			t.Errorf("read %q, want %q", got, want)
		}
	}
}

func TestGrantsCredentialsAndSharing(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if user, password, _ := r.BasicAuth(); user != "me" || password != "sesame" ||
			r.Header.Get("X-Scope-OrgID") != "team" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "{"+one+"}")
	}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()
	// The server's certificate is also the client's, since generating another is slow.
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	key, err := keyutil.MarshalPrivateKeyToPEM(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	r := readerOf(t, "url: '"+server.URL+"', tenant: team, http: {basic_auth: {username: me, password_file: "+
		"password}, tls_config: {ca_file: ca, cert_file: cert, key_file: key}}",
		"password", "sesame\n", "cert", string(certificate), "key", string(key), "ca", string(certificate))

	start := time.Now()
	for i, c := range []struct {
		name     string
		after    time.Duration
		requests int32
	}{
		{"web", 0, 1},
		{"api", 0, 1},
		{"out of phase", time.Minute, 1},
		{"api", time.Hour, 2},
		{"web", time.Hour, 2},
		{"api", time.Hour + time.Minute, 3},
	} {
		if got := read(t, r, decide.External, "1", targetAt(c.name, start.Add(c.after))); got != " total=1000" ||
			requests.Load() != c.requests {
			t.Errorf("read %d gave %q after %d requests", i, got, requests.Load())
		}
	}
	stranger := targetAt("web", start.Add(time.Hour+time.Minute))
	stranger.Namespace = "bank"
	if got := read(t, r, decide.External, "1", stranger); !strings.Contains(got, "is granted to this namespace") ||
		requests.Load() != 3 {
		t.Errorf("another namespace reads %q", got)
	}
}

func TestABadFileOfServersSaysWhy(t *testing.T) {
	for want, entries := range map[string]string{
		"field namespace not found": "{name: a, url: 'http://a', namespace: shop}",
		"server 2 needs a name":     "{name: a, url: 'http://a'}, {name: a, url: 'http://b'}",
		"server a: the address":     "{name: a, url: 'a:9090'}",
		"whole names":               "{name: a, url: 'http://a', namespaces: ['team-*']}",
		"leave out basic_auth": "{name: a, url: 'http://a', sigv4: {region: x}, http: {basic_auth: " +
			"{username: me}}}",
		"both sigv4 and google": "{name: a, url: 'http://a', sigv4: {region: x}, google: {}}",
		"needs azure.tenantID":  "{name: a, url: 'http://a', azure: {clientSecretFile: secret}}",
		"missing.crt":           "{name: a, url: 'http://a', http: {tls_config: {ca_file: missing.crt}}}",
	} {
		if _, err := load(t, "servers.yaml", "servers: ["+entries+"]"); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
