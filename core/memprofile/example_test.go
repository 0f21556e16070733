package memprofile_test

import (
	"net/http"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/memprofile"
)

// Start the tracer before anything is allocated. Then: go tool pprof http://localhost:6060/debug/pprof/gpu
func ExampleHandler() {
	tracer := core.NewLeakTracer(&core.TraceOptions{Sampled: true})
	http.Handle("/debug/pprof/gpu", memprofile.Handler(tracer))
}
