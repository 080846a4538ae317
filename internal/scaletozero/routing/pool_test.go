package routing

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
)

func reportAt(renewed time.Time) *replica {
	return &replica{
		name: "a", renewed: renewed, Report: Report{Addresses: []netip.Addr{netip.MustParseAddr("10.0.0.1")}},
	}
}

func TestAReportWithAnImplausibleTimeIsBelievedOnlyOnceRenewed(t *testing.T) {
	for name, skew := range map[string]time.Duration{
		"a year ahead": 8760 * time.Hour, "5s ahead": 5 * time.Second, "an hour old": -time.Hour,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPool()
				first := time.Now().Add(skew)
				p.record(reportAt(first))
				p.resetTimeouts()
				p.record(reportAt(first))
				if p.hasReady(discoveryv1.AddressTypeIPv4) {
					t.Fatal("it is believed at first sight, or when listed again")
				}
				time.Sleep(RenewInterval)
				if expired, _ := p.expire(); len(expired) > 0 {
					t.Fatal("its Lease would be deleted before it could be renewed")
				}
				if !p.record(reportAt(first.Add(RenewInterval))) || !p.hasReady(discoveryv1.AddressTypeIPv4) {
					t.Fatal("a replica with a wrong clock is never believed")
				}

				// Neither a renew time in the future nor an edit by someone else keeps the replica live.
				time.Sleep(reportTimeout)
				p.record(reportAt(first.Add(RenewInterval)))
				time.Sleep(time.Second)
				expired, changed := p.expire()
				if len(expired) != 1 || !changed ||
					p.hasReady(discoveryv1.AddressTypeIPv4) {
					t.Error("it is still live after it has stopped reporting")
				}
			})
		})
	}
}

func TestReplicasThatAreAllDrainingOfferNoPort(t *testing.T) {
	p := newPool()
	draining := reportAt(time.Now())
	draining.Range = PortRange{20000, 29999}
	draining.Draining = true
	p.record(draining)
	if len(p.live) != 1 {
		t.Fatal("the replica is not live")
	}
	for port := range p.freePorts {
		t.Fatalf("port %d is offered", port)
	}
}
