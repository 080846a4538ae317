// Command webapp is the sandbox's sample service. Each request to / costs a
// fixed amount of real CPU time; /healthz and /metrics are free.
package main

import (
	"cmp"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"runtime"
	"time"

	"sync/atomic"

	"golang.org/x/sys/unix"
)

func main() {
	cost := flag.Duration("cpu-per-request", 5*time.Millisecond, "CPU time that each request to / uses")
	flag.Parse()

	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	var requests atomic.Int64
	mux.HandleFunc("/metrics", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintln(w, "requests_total", requests.Load())
	})
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = fmt.Fprintf(w, "%x\n", burn(*cost))
	})
	server := &http.Server{
		Addr:              net.JoinHostPort(cmp.Or(os.Getenv("POD_IP"), "127.0.0.1"), "8080"),
		Handler:           mux,
		ReadHeaderTimeout: 10 * time.Second,
	}
	log.Fatal(server.ListenAndServe())
}

// burn counts the thread's CPU time, not elapsed time, so that a request costs
// the same on a busy machine as on an idle one.
func burn(cost time.Duration) (digest [sha256.Size]byte) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for end := threadCPU() + cost; threadCPU() < end; {
		for range 200 {
			digest = sha256.Sum256(digest[:])
		}
	}
	return digest
}

func threadCPU() time.Duration {
	var spent unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &spent); err != nil {
		log.Fatalf("read the thread's CPU clock: %v", err)
	}
	return time.Duration(spent.Nano())
}
