package routing

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPortGoesToAnotherServiceOnlyAfterItsCooldown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ports := portAllocator{}
		onePort := slices.Values([]uint16{20000})
		api := Service{Namespace: "shop", Name: "api"}
		ports.markUsed(Service{Namespace: "shop", Name: "web"}, map[string]uint16{"http": 20000})

		time.Sleep(PortCooldown - time.Second)
		if port, err := ports.allocate(api, "http", PortRange{20000, 20000}, onePort); !errors.Is(err, errNoPort) {
			t.Errorf("during the cooldown it got port %d, %v", port, err)
		}
		time.Sleep(time.Second)
		if port, err := ports.allocate(api, "http", PortRange{20000, 20000}, onePort); port != 20000 {
			t.Errorf("after the cooldown it got port %d, %v", port, err)
		}
	})
}

func TestAServiceGetsItsPortBackOnlyIfTheActivatorsCanOpenIt(t *testing.T) {
	ports := portAllocator{}
	web := Service{Namespace: "shop", Name: "web"}
	ports.markUsed(web, map[string]uint16{"http": 20007})
	for want, canOpen := range map[uint16]PortRange{20007: {20000, 29999}, 30000: {30000, 39999}} {
		if got, err := ports.allocate(web, "http", canOpen, slices.Values([]uint16{canOpen.First})); got != want {
			t.Errorf("with %v it got port %d, %v, want %d", canOpen, got, err, want)
		}
	}
}
