// Command algo times core/algo beside CUB, CuPy and PyTorch's topk, on a GPU. It builds cub.cu with the nvcc that it finds.
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo"
)

var (
	large     = flag.Int("n", 50_000_000, "the number of elements")
	only      = flag.String("run", "", "a regular expression for the cases")
	cub       = flag.String("cub", "", "cub.cu already built, or \"none\"")
	python    = flag.String("python", "python3", "an interpreter with CuPy and PyTorch, or \"none\"")
	firstCall = flag.Bool("first", false, "only time the first call of the process")
)

var (
	//go:embed cub.cu
	cubSource []byte
	//go:embed peers.py
	peersSource string
)

const small, rounds = 1000, 9

type rig struct {
	device      *core.Device
	s           *core.Stream
	pool        *core.Pool
	kernels     *Kernels
	start, stop *core.Event
}

func main() {
	flag.Parse()
	device, timed := must(core.OpenDevice(0)), &core.EventOptions{Timing: true}
	r := &rig{device, must(device.NewStream(nil)), must(device.NewPool(nil)), must(Load(device)), must(device.NewEvent(timed)), must(device.NewEvent(timed))}
	if *firstCall {
		r.timeFirstCall()
		return
	}
	fromCUB, fromPython := timeCUB(), timesOf(*python, "-c", peersSource)
	fmt.Printf("%s, in microseconds\n\n", device.Info().Name)
	fmt.Println("| Work | Keys | Length | algo | CUB | Ratio | CuPy or PyTorch | Ratio | Go allocations |\n|---|---|--:|--:|--:|--:|--:|--:|--:|")
	wanted := regexp.MustCompile(*only)
	for _, n := range []int{*large, small} {
		d := newData(r, n)
		for number, kind := range kinds {
			if n == small && number > 0 {
				break
			}
			d.fill(number)
			for _, b := range benchmarks {
				if !wanted.MatchString(b.name) {
					continue
				}
				key, ours := fmt.Sprintf("%s\t%s\t%d", b.name, kind, n), d.time(b)
				allocations := testing.AllocsPerRun(3, func() { check(b.call(d)) })
				r.sync()
				fmt.Printf("| %s | %s | %d | %.1f | %s | %s | %.0f |\n", b.name, kind, n, ours, beside(ours, fromCUB[key]), beside(ours, fromPython[key]), allocations)
			}
		}
	}
	fmt.Printf("\n%s", must(exec.Command(must(os.Executable()), "-first").Output()))
}

func (r *rig) sync() { check(r.s.Sync(context.Background())) }

// time returns the median. Long calls are timed by events, and short ones by how many go through in a row.
func (d *data) time(b benchmark) float64 {
	times := make([]time.Duration, rounds)
	for i := range times {
		d.reset()
		if d.n > small {
			check(d.start.Record(d.s))
			check(b.call(d))
			check(d.stop.Record(d.s))
			d.sync()
			times[i] = must(d.stop.Since(d.start))
			continue
		}
		const calls = 200
		d.sync()
		before := time.Now()
		for range calls {
			check(b.call(d))
		}
		d.sync()
		times[i] = time.Since(before) / calls
	}
	slices.Sort(times)
	return times[rounds/2].Seconds() * 1e6
}

func (r *rig) timeFirstCall() {
	keys := alloc[uint32](r, 100_000)
	check(keys.Fill(r.s, 1))
	r.sync()
	before := time.Now()
	check(algo.Sort(r.s, keys, nil))
	r.sync()
	sorted := time.Now()
	check(algo.Preload(r.device))
	fmt.Printf("The first sort of a process takes %v, and Preload then %v.\n", sorted.Sub(before), time.Since(sorted))
}

func beside(ours, theirs float64) string {
	if theirs == 0 {
		return "|"
	}
	return fmt.Sprintf("%.1f | %.2f", theirs, ours/theirs)
}

func timeCUB() map[string]float64 {
	if *cub != "" {
		return timesOf(*cub)
	}
	dir := must(os.MkdirTemp("", "cub"))
	defer os.RemoveAll(dir) //nolint:errcheck // it is temporary
	source, program := filepath.Join(dir, "cub.cu"), filepath.Join(dir, "cub")
	check(os.WriteFile(source, cubSource, 0o600))
	if out, err := exec.Command("nvcc", "-O3", "-arch=native", "-o", program, source).CombinedOutput(); err != nil {
		log.Printf("leaving out CUB: %v\n%s", err, out)
		return nil
	}
	return timesOf(program)
}

// timesOf runs a program whose lines are a key and a time, with a tab between.
func timesOf(program string, args ...string) map[string]float64 {
	if program == "none" {
		return nil
	}
	command, times := exec.Command(program, append(args, strconv.Itoa(*large))...), map[string]float64{}
	command.Stderr = os.Stderr
	out, err := command.Output()
	if err != nil {
		log.Printf("%s: %v", program, err)
	}
	for line := range strings.Lines(string(out)) {
		at := strings.LastIndexByte(line, '\t')
		times[line[:max(at, 0)]] = must(strconv.ParseFloat(strings.TrimSpace(line[at+1:]), 64))
	}
	return times
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
