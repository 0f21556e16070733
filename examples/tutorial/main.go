// Shop is an HTTP service that prices orders on a GPU.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/gpu"
)

func main() {
	device, err := core.OpenDevice(0)
	if err != nil {
		log.Fatal(err)
	}
	if err := device.Prepare(64, nil); err != nil { // streams for 64 requests at once
		log.Fatal(err)
	}
	s, err := openShop(device, []int32{100, 250, 999})
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("POST /quote", s)
	log.Fatal(http.ListenAndServe("localhost:8080", nil))
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var items []item
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&items); err != nil || len(items) == 0 {
		http.Error(w, "send a JSON list of items, in at most 1 MiB", http.StatusBadRequest)
		return
	}
	stream, err := s.device.NewStream(nil)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer stream.Close()
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()

	costs, err := s.quote(ctx, stream, items)
	var panicked *gpu.Panic
	switch {
	case errors.As(err, &panicked):
		log.Print(panicked)
		_ = stream.ClearFailure() // it has been dealt with
		http.Error(w, "no such product", http.StatusBadRequest)
	case errors.Is(err, context.DeadlineExceeded):
		http.Error(w, "the GPU is busy", http.StatusGatewayTimeout)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		_ = json.NewEncoder(w).Encode(costs) // it fails only if the client has gone
	}
}
