package prometheus

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/engine/decide"
	"github.com/bellows-autoscaler/bellows/test/sandbox"
)

func TestTheManualsQueryForPubSubBridgesADelayAndAGapButNoMore(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/reference/sources/pubsub.md")
	if err != nil {
		t.Fatal(err)
	}
	query := regexp.MustCompile("(?s)query: \\|\n(.*?)```").FindSubmatch(page)
	if query == nil {
		t.Fatal("the page has no query")
	}
	server := sandbox.PrometheusFor(t)
	r := readerOf(t, "url: "+server.URL)

	for _, c := range []struct {
		subscription string
		age          time.Duration
		want         string
	}{
		{"gone", 15 * time.Minute, "no result"},
		{"gap", 6 * time.Minute, " total=40000"},
		{"late", 3 * time.Minute, " total=40000"},
	} {
		sample := sandbox.Sample{Value: 40, Time: time.Now().Add(-c.age), Labels: map[string]string{
			"__name__":           "pubsub_googleapis_com:subscription_num_undelivered_messages",
			"monitored_resource": "pubsub_subscription",
			"project_id":         "shop",
			"subscription_id":    c.subscription,
		}}
		if err := server.Write(t.Context(), []sandbox.Sample{sample}); err != nil {
			t.Fatal(err)
		}
		promQL := strings.ReplaceAll(string(query[1]), "orders", c.subscription)
		if got := read(t, r, decide.External, promQL, targetAt("web", time.Now())); !strings.Contains(got, c.want) {
			t.Errorf("with a sample that is %s old it reads %q, want %q", c.age, got, c.want)
		}
	}
}
