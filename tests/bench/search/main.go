// Search compares examples/search with the same service in PyTorch, on one GPU and over loopback. Both servers run throughout,
// and take turns under the same clients. It needs a python3 that has PyTorch 2.8 or later, aiohttp and uvloop.
//
//	make bench-search
//	./bench-search -server examples/search    in the folder that make gpu writes
//
// The exit status is 1 if a request fails or the answers differ, but not if PyTorch is faster.
package main

import (
	"bufio"
	"cmp"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

//go:embed pytorch.py
var pytorchScript string

const dim, k = 768, 10

var (
	serverPath = flag.String("server", "build/search", "the `program` built from examples/search")
	python     = flag.String("python", "python3", "the `interpreter` that has PyTorch")
	vectors    = flag.Int("vectors", 1_000_000, "stored vectors")
	batch      = flag.Int("batch", 128, "the most queries in a batch")
	clients    = flag.Int("clients", 256, "concurrent clients")
	rounds     = flag.Int("rounds", 3, "turns for each server")
	turn       = flag.Duration("turn", time.Second, "the length of a turn")
	tracePath  = flag.String("trace", "", "keep the last timeline of examples/search in `file`")
)

func main() {
	flag.Parse()
	if flag.NArg() > 0 || min(*batch, *clients, *rounds) < 1 || *vectors < max(*batch, k) {
		log.Fatal("it takes only flags, whose counts must be at least 1, with at least a batch of vectors; -help lists them")
	}
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	dir, err := os.MkdirTemp("", "search")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	file, n := filepath.Join(dir, "vectors.f16"), strconv.Itoa
	theirs, err := start("PyTorch", *python, "-c", pytorchScript, file, n(dim), n(k), n(*batch), n(*vectors))
	if err != nil {
		return err
	}
	defer func() { _ = theirs.stop() }() // it dies of the signal
	ours, err := start("examples/search", *serverPath, "-dim", n(dim), "-k", n(k), "-batch", n(*batch), "-listen", "127.0.0.1:0", file)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, ours.stop()) }()

	queries := randomQueries(4096)
	if err := compareAnswers(ours, theirs, queries); err != nil {
		return err
	}
	recorded := &server{name: "examples/search, recording a timeline", address: ours.address}
	for range *rounds {
		if err := cmp.Or(theirs.measure(queries), recorded.measureRecording(queries), ours.measure(queries)); err != nil {
			return err
		}
	}
	response, err := http.Get("http://" + ours.address + "/metrics") // at once, while the GPU's latest period is a busy one
	if err != nil {
		return err
	}
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	bare, err := strconv.ParseFloat(strings.TrimSpace(theirs.preamble), 64)
	if err != nil {
		return fmt.Errorf("PyTorch's bare loop: %w", err)
	}
	fmt.Printf("\n%d vectors, batches of up to %d, %d clients\n\n", *vectors, *batch, *clients)
	fmt.Print("| Server | Queries a second | In each round | Median latency | p99 |\n|---|--:|--:|--:|--:|\n")
	for _, s := range []*server{ours, recorded, theirs} {
		fmt.Printf("| %s | %.0f | %.0f | %.2f ms | %.2f ms |\n", s.name, quantile(s.rates, 0.5), s.rates, quantile(s.latencies, 0.5), quantile(s.latencies, 0.99))
	}
	fmt.Printf("| PyTorch's batch loop, without HTTP | %.0f | | | |\n\n", bare)
	_, err = os.Stdout.Write(metrics)
	return err
}

// server is a child process, and what was measured of it.
type server struct {
	name, address    string
	preamble         string // what it printed before its address
	process          *exec.Cmd
	rates, latencies []float64
}

func start(name, program string, args ...string) (*server, error) {
	began, s := time.Now(), &server{name: name, process: exec.Command(program, args...)}
	s.process.Stderr = os.Stderr
	output, err := s.process.StdoutPipe()
	if err == nil {
		err = s.process.Start()
	}
	if err != nil {
		return nil, err
	}
	for lines := bufio.NewScanner(output); lines.Scan(); s.preamble += lines.Text() + "\n" {
		if _, s.address, _ = strings.Cut(lines.Text(), " at http://"); s.address != "" {
			fmt.Printf("%s started in %.1f s\n", name, time.Since(began).Seconds())
			return s, nil
		}
	}
	return nil, errors.Join(fmt.Errorf("%s ended before it served", name), s.process.Wait())
}

// measureRecording is measure while the server records a timeline, and returns once that has been written.
func (s *server) measureRecording(queries [][]byte) error {
	fetched := make(chan error)
	go func() { fetched <- s.fetchTimeline() }()
	return errors.Join(s.measure(queries), <-fetched)
}

func (s *server) fetchTimeline() error {
	response, err := http.Get(fmt.Sprintf("http://%s/debug/gpu/timeline?seconds=%f", s.address, turn.Seconds()))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	trace, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("recording a timeline: %s: %s", response.Status, trace)
	case *tracePath != "":
		return os.WriteFile(*tracePath, trace, 0o644)
	}
	return nil
}

func (s *server) stop() error {
	if err := errors.Join(s.process.Process.Signal(syscall.SIGTERM), s.process.Wait()); err != nil {
		return fmt.Errorf("stopping %s: %w", s.name, err)
	}
	return nil
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}
