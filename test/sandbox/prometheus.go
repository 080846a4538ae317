package sandbox

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"
)

// Prometheus is a real Prometheus server.
type Prometheus struct {
	*Process
	URL string
}

// StartPrometheus runs one with the given prometheus.yml, which may be empty.
func (s *Supervisor) StartPrometheus(ctx context.Context, config string) (*Prometheus, error) {
	dir, err := os.MkdirTemp(s.Dir, "tsdb")
	if err != nil {
		return nil, err
	}
	return s.StartPrometheusIn(ctx, dir, config)
}

// StartPrometheusIn is StartPrometheus with a directory of data, which may have blocks, and further flags.
func (s *Supervisor) StartPrometheusIn(ctx context.Context, dir, config string, flags ...string) (*Prometheus, error) {
	path, err := Program("prometheus")
	if err != nil {
		return nil, err
	}
	ports, err := FreePorts(ctx, 1)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprint("prometheus-", ports[0])
	address := fmt.Sprint(loopback, ":", ports[0])
	file, err := s.WriteFile(name+".yml", []byte(config))
	if err != nil {
		return nil, err
	}
	p := &Prometheus{URL: "http://" + address}
	p.Process, err = s.Run(name, path, append(flags, "--config.file="+file, "--storage.tsdb.path="+dir,
		"--web.listen-address="+address, "--web.enable-remote-write-receiver")...)
	if err != nil {
		return nil, err
	}
	return p, p.WaitUntilReady(ctx, func(ctx context.Context) error {
		return get(ctx, probeClient, p.URL+"/-/ready", time.Second)
	})
}

// Sample is one point of one series. The label __name__ holds its metric's name.
type Sample struct {
	Labels map[string]string
	Value  float64
	Time   time.Time
}

// Write stores samples, which must come in order of time, from call to call too.
func (p *Prometheus) Write(ctx context.Context, samples []Sample) error {
	for batch := range slices.Chunk(samples, 5000) {
		var message []byte
		for _, sample := range batch {
			message = appendField(message, 1, sample.encode())
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL+"/api/v1/write",
			bytes.NewReader(snappy.Encode(nil, message)))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/x-protobuf")
		request.Header.Set("Content-Encoding", "snappy")
		response, err := probeClient.Do(request)
		if err != nil {
			return err
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if response.StatusCode >= http.StatusBadRequest {
			return fmt.Errorf("write samples: %s: %s", response.Status, body)
		}
	}
	return nil
}

// encode gives remote write's TimeSeries message. Prometheus's own type for it would
// add gogo/protobuf to the module.
func (s *Sample) encode() (series []byte) {
	for _, name := range slices.Sorted(maps.Keys(s.Labels)) {
		series = appendField(series, 1, appendField(appendField(nil, 1, []byte(name)), 2, []byte(s.Labels[name])))
	}
	point := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(s.Value))
	point = protowire.AppendVarint(protowire.AppendTag(point, 2, protowire.VarintType), uint64(s.Time.UnixMilli()))
	return appendField(series, 2, point)
}

func appendField(message []byte, number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), content)
}
