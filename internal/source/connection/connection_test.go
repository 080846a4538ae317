package connection

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bellows-autoscaler/bellows/internal/guard"
	"github.com/bellows-autoscaler/bellows/internal/source"
)

// client is the numbered client of a rig. It has one connection, in memory.
type client struct {
	number int
	conn   net.Conn
	closed atomic.Bool
}

type rig struct {
	*testing.T
	pool     *Pool[*client]
	password string
	// beforeOpen can delay or fail the opening of a client, after it has connected.
	beforeOpen func() error
	opened     []*client
}

func inBubble(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, password: filepath.Join(t.TempDir(), "password"), beforeOpen: func() error { return nil }}
		if err := os.WriteFile(r.password, []byte("first"), 0o600); err != nil {
			t.Fatal(err)
		}
		runtime := &source.Runtime{Env: source.Env{Dial: func(context.Context, string, string) (net.Conn, error) {
			conn, _ := net.Pipe()
			return conn, nil
		}}}
		r.pool = NewPool(runtime, []Spec[*client]{{
			Grant: Grant{Name: "main", Namespaces: []string{"shop"}},
			Open:  r.open,
			Close: func(c *client) { c.closed.Store(true) },
		}})
		test(r)
		r.pool.Close()
		for _, c := range r.opened {
			if c.conn.SetDeadline(time.Time{}) == nil {
				t.Errorf("the connection of client %d is still open", c.number)
			}
		}
	})
}

func (r *rig) open(ctx context.Context, access *Access) (*client, error) {
	if _, err := access.ReadFile(ctx, r.password); err != nil {
		return nil, err
	}
	conn, err := access.Dial(ctx, "tcp", "main.test:1")
	if err != nil {
		return nil, err
	}
	c := &client{number: len(r.opened) + 1, conn: conn}
	r.opened = append(r.opened, c)
	return c, r.beforeOpen()
}

// use holds the connection's client for a time, and returns it.
func (r *rig) use(ctx context.Context, duration time.Duration) (used *client, err error) {
	connection, _ := r.pool.Get("main", "shop")
	err = connection.Use(ctx, func(c *client) error {
		used = c
		time.Sleep(duration)
		if c.closed.Load() {
			r.Errorf("client %d was closed while it was in use", c.number)
		}
		return nil
	})
	return used, err
}

func (r *rig) expect(number int, duration time.Duration) *client {
	r.Helper()
	used, err := r.use(r.Context(), duration)
	if err != nil || used.number != number {
		r.Errorf("got %+v and the error %v, want client %d", used, err, number)
	}
	return used
}

func TestAClientIsSharedUntilItIsIdle(t *testing.T) {
	inBubble(t, func(r *rig) {
		if len(r.opened) > 0 {
			r.Error("a client was opened before its first use")
		}
		r.beforeOpen = func() error {
			time.Sleep(time.Second)
			return nil
		}
		var users sync.WaitGroup
		for i := range 3 {
			users.Go(func() { r.expect(1, time.Duration(i)*idleTimeout) })
		}
		users.Wait()
		time.Sleep(idleTimeout - time.Second)
		first := r.expect(1, 0)
		time.Sleep(idleTimeout + time.Second)
		if !first.closed.Load() {
			r.Error("an idle client is still open")
		}
		r.expect(2, 0)
	})
}

func TestNewCredentialsReplaceAClientWithoutInterruptingItsUsers(t *testing.T) {
	inBubble(t, func(r *rig) {
		first := r.expect(1, 0)
		go r.expect(1, time.Minute)
		synctest.Wait()
		if err := os.WriteFile(r.password, []byte("rotated"), 0o600); err != nil {
			r.Fatal(err)
		}
		r.expect(1, credentialCheckInterval)
		r.expect(2, 2*time.Minute)
		r.expect(2, 0)
		if !first.closed.Load() {
			r.Error("the replaced client is still open")
		}
	})
}

func TestOpeningIsRetriedAfterAFailureOrAPanic(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.beforeOpen = func() error { return io.EOF }
		if _, err := r.use(r.Context(), 0); !errors.Is(err, io.EOF) {
			r.Errorf("a failure gives %v", err)
		}
		r.beforeOpen = func() error { panic("a bug") }
		if _, err := r.use(r.Context(), 0); !errors.Is(err, io.EOF) || len(r.opened) != 1 {
			r.Errorf("right after a failure, %d clients were opened, and the error is %v", len(r.opened), err)
		}
		time.Sleep(reopenInterval)
		if _, err := r.use(r.Context(), 0); !errors.Is(err, guard.ErrPanicked) {
			r.Errorf("a panic gives %v", err)
		}
		r.beforeOpen = func() error { return nil }
		time.Sleep(reopenInterval)
		r.expect(3, 0)
	})
}

func TestAUserStopsWaitingForAnothersOpen(t *testing.T) {
	inBubble(t, func(r *rig) {
		proceed := make(chan error)
		r.beforeOpen = func() error { return <-proceed }
		go r.expect(1, 0)
		synctest.Wait()
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		if _, err := r.use(ctx, 0); !errors.Is(err, context.DeadlineExceeded) {
			r.Errorf("got %v", err)
		}
		close(proceed)
		synctest.Wait()
	})
}

func TestOneUsersDeadlineDoesNotFailTheNext(t *testing.T) {
	inBubble(t, func(r *rig) {
		r.beforeOpen = func() error {
			time.Sleep(time.Second)
			return nil
		}
		ctx, cancel := context.WithTimeout(r.Context(), time.Millisecond)
		defer cancel()
		if _, err := r.use(ctx, 0); !errors.Is(err, context.DeadlineExceeded) {
			r.Errorf("got %v", err)
		}
		r.expect(2, 0)
	})
}

func TestOnlyAGrantedNamespaceFindsAConnection(t *testing.T) {
	pool := NewPool(nil, []Spec[int]{
		{Grant: Grant{Name: "private", Namespaces: []string{"shop"}}},
		{Grant: Grant{Name: "public", Namespaces: []string{allNamespaces}}},
		{Grant: Grant{Name: "unused"}},
	})
	for request, want := range map[[2]string]bool{
		{"private", "shop"}: true,
		{"private", "bank"}: false,
		{"public", "bank"}:  true,
		{"unused", "shop"}:  false,
		{"missing", "shop"}: false,
	} {
		connection, granted := pool.Get(request[0], request[1])
		if granted != want || (connection != nil) != want {
			t.Errorf("%v is granted: %t", request, granted)
		}
	}
}

func TestValidate(t *testing.T) {
	valid := Grant{Name: "a", Namespaces: []string{"shop", allNamespaces}}
	for want, second := range map[string]Grant{
		"<nil>":                        {Name: "b"},
		"broker 2 needs a name of its": {Name: "a"},
		"lower-case letters":           {Name: "B"},
		"broker b: namespaces takes":   {Name: "b", Namespaces: []string{"team-*"}},
	} {
		err := Validate("broker", []Grant{valid, second})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+v gives %v, want %q", second, err, want)
		}
	}
}
