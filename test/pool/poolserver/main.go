// Command poolserver serves the service of package pool on port 8080 of its pod.
package main

import (
	"cmp"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/bellows-autoscaler/bellows/test/pool"
)

func main() {
	workers := flag.Int("workers", 5, "how many requests are served at once")
	serviceTime := flag.Duration("service-time", 50*time.Millisecond, "how long a request holds a worker on average")
	startup := flag.Duration("startup", 0, "how long to wait before listening")
	flag.Parse()
	time.Sleep(*startup)
	server := &http.Server{
		Addr:              net.JoinHostPort(cmp.Or(os.Getenv("POD_IP"), "127.0.0.1"), "8080"),
		Handler:           pool.Handler(*workers, *serviceTime),
		ReadHeaderTimeout: 10 * time.Second,
	}
	log.Fatal(server.ListenAndServe())
}
