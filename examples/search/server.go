package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/core/memprofile"
	"github.com/cudagen/cudagen/core/metrics"
	"github.com/cudagen/cudagen/core/timeline"
)

const readTimeout = 10 * time.Second

type server struct {
	*batcher
	timeout time.Duration // for a query's answer
	tracer  *core.LeakTracer
	late    atomic.Int64
}

// serve answers requests until ctx ends, and then finishes those that it has begun. If the GPU fails it fails them, and
// returns the error: a fault lasts as long as the process.
func (s *server) serve(ctx context.Context, listener net.Listener) error {
	searching, stopSearching := context.WithCancel(context.Background())
	failure := make(chan error, 1)
	go func() {
		defer stopSearching()
		failure <- s.run(searching)
	}()

	routes := http.NewServeMux()
	routes.HandleFunc("POST /search", s.handleSearch)
	routes.HandleFunc("GET /metrics", s.handleMetrics)
	routes.Handle("GET /debug/pprof/gpu", memprofile.Handler(s.tracer))
	routes.Handle("GET /debug/gpu/timeline", timeline.Handler(nil, s.index.stream.Device()))
	web := &http.Server{Handler: routes, ReadTimeout: readTimeout, BaseContext: func(net.Listener) context.Context { return searching }}
	refused := make(chan error, 1)
	go func() { refused <- web.Serve(listener) }()

	var err error
	select {
	case err = <-refused:
	case <-searching.Done():
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), readTimeout+s.timeout)
	defer cancel()
	err = errors.Join(err, web.Shutdown(grace))
	stopSearching()
	if failed := <-failure; !errors.Is(failed, context.Canceled) {
		return errors.Join(failed, err)
	}
	return err
}

func (s *server) handleSearch(w http.ResponseWriter, r *http.Request) {
	defer timeline.Begin("query").End()
	vector, err := readVector(r.Body, s.index.dim)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), s.timeout)
	defer cancel()
	matches, err := s.search(ctx, vector)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		s.late.Add(1)
		http.Error(w, fmt.Sprintf("no answer within %v", s.timeout), http.StatusGatewayTimeout)
	case err != nil:
		http.Error(w, "the search has stopped", http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(matches) // it fails only if the client has gone
	}
}

func readVector(body io.Reader, dim int) ([]half.Float16, error) {
	raw := make([]byte, 2*dim+1) // one more shows a body that is too long
	if n, _ := io.ReadFull(body, raw); n != 2*dim {
		return nil, fmt.Errorf("the body must be %d little-endian float16, in %d bytes", dim, 2*dim)
	}
	vector := make([]half.Float16, dim)
	for i := range vector {
		if vector[i] = half.Float16(binary.LittleEndian.Uint16(raw[2*i:])); !vector[i].IsFinite() {
			return nil, fmt.Errorf("element %d is %v", i, vector[i])
		}
	}
	return vector, nil
}

// handleMetrics writes the text format of Prometheus.
func (s *server) handleMetrics(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprintln(w, "search_queries_total", s.queries.Load())
	fmt.Fprintln(w, "search_batches_total", s.batches.Load())
	fmt.Fprintln(w, "search_timeouts_total", s.late.Load())
	gpu, err := metrics.Read(s.index.stream.Device())
	if err != nil {
		fmt.Fprintf(w, "# %q\n", err)
		return
	}
	fmt.Fprintln(w, "gpu_utilization_ratio", gpu.Utilization)
	fmt.Fprintln(w, "gpu_memory_used_bytes", gpu.MemoryUsed)
	fmt.Fprintln(w, "gpu_temperature_celsius", gpu.Temperature)
	fmt.Fprintln(w, "gpu_power_watts", gpu.Power)
}
