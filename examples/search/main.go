// Search is an HTTP service that finds the stored vectors whose dot products with a query are the largest.
// For vectors of length 1 those are the nearest. It needs the driver and cuBLAS.
//
//	search -dim 768 vectors.f16
//	head -c 1536 vectors.f16 | curl --data-binary @- localhost:8080/search
//	curl localhost:8080/metrics
//	go tool pprof -top localhost:8080/debug/pprof/gpu
//	curl 'localhost:8080/debug/gpu/timeline?seconds=2&format=table'
//
// The file is the vectors one after another, as little-endian float16, which is what NumPy's tofile writes. A query is one such
// vector, and the answer is its matches, best first: [{"Row":0,"Score":1.0001},...], where Row counts the vectors of the file.
// On an interrupt or SIGTERM it answers the requests that it has begun, and exits. Nothing is authenticated or encrypted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/half"
)

func main() {
	var s shape
	flag.IntVar(&s.dim, "dim", 768, "elements in a vector")
	flag.IntVar(&s.k, "k", 10, "matches in an answer, at most 1024")
	flag.IntVar(&s.batch, "batch", 128, "the most queries that are searched for at once")
	timeout := flag.Duration("timeout", time.Second, "how long a query may wait for its answer")
	address := flag.String("listen", "localhost:8080", "the `address` to serve on")
	gpu := flag.String("gpu", "", "the GPU's `UUID`, as nvidia-smi -L lists it (default: device 0)")
	flag.Parse()
	if flag.NArg() != 1 || *timeout <= 0 {
		log.Fatal("give one file of vectors, and a -timeout above 0; -help lists the flags")
	}
	if err := run(*gpu, flag.Arg(0), s, *timeout, *address); err != nil {
		log.Fatal(err)
	}
}

func openDevice(gpu string) (*core.Device, error) {
	if gpu == "" {
		return core.OpenDevice(0)
	}
	uuid, err := core.ParseUUID(gpu)
	if err != nil {
		return nil, err
	}
	return core.OpenDeviceByUUID(uuid)
}

func run(gpu, path string, s shape, timeout time.Duration, address string) (err error) {
	device, err := openDevice(gpu)
	if err != nil {
		return err
	}
	defer device.Close()
	tracer := core.NewLeakTracer(&core.TraceOptions{Sampled: true})
	defer tracer.Stop()
	x, err := openIndex(device, path, s)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, x.Close()) }()
	// The first search loads the kernels, which would take much of a query's time.
	if _, err := x.search(context.Background(), make([]half.Float16, s.batch*s.dim)); err != nil {
		return err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Printf("searching %d vectors at http://%s\n", x.vectors.Rows, listener.Addr())
	return (&server{batcher: newBatcher(x), timeout: timeout, tracer: tracer}).serve(ctx, listener)
}
