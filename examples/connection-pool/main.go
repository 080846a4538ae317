// Connection-pool is a sample service whose bottleneck is its database/sql pool.
// Each request to / holds a connection for one slow query.
package main

import (
	"cmp"
	"database/sql"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func main() {
	size := flag.Int("pool-size", 150, "most connections to the database")
	latency := flag.Duration("query-time", 2*time.Second, "time that each query takes")
	flag.Parse()

	db := sql.OpenDB(slowDatabase{*latency})
	db.SetMaxOpenConns(*size)
	db.SetMaxIdleConns(*size)

	// This one line is all that a service needs for go_sql_in_use_connections.
	prometheus.MustRegister(collectors.NewDBStatsCollector(db, "orders"))
	go serve("9090", promhttp.Handler())

	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		if _, err := db.ExecContext(r.Context(), "INSERT INTO orders DEFAULT VALUES"); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	serve("8080", mux)
}

func serve(port string, handler http.Handler) {
	address := net.JoinHostPort(cmp.Or(os.Getenv("POD_IP"), "127.0.0.1"), port)
	log.Fatal((&http.Server{Addr: address, Handler: handler, ReadHeaderTimeout: 10 * time.Second}).ListenAndServe())
}
