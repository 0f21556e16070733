//go:build linux && amd64

package gokernels

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"encoding/gob"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/internal/gokernels/cpp"
	"github.com/cudagen/cudagen/internal/kernelpack"
	"github.com/cudagen/cudagen/tests/fixture"
)

var (
	programs = flag.Int("programs", 60, "how many random programs to write")
	seed     = flag.Uint64("seed", 1, "of the random programs")
	save     = flag.String("save", "", "write the translations and Go's results to this `file`, and compare nothing")
	saved    = flag.String("saved", "", "compare with such a `file`, on a machine that has no Go")
	keepIn   = flag.String("keep", "", "copy the programs to this `folder`")
)

// memory is what a run is given. x is part of X, so that a store outside it shows.
type memory struct {
	X   [256]int32
	Out [16]uint64
}

const xStart = 16

type run struct {
	A, B, Length int64
	Seed         uint64
}

func (r run) memory() (m memory) {
	random := rand.New(rand.NewPCG(r.Seed, 0))
	for i := range m.X {
		m.X[i] = int32(random.Uint32()) >> (random.IntN(2) * 28)
	}
	return m
}

// outcome is what a run leaves. Of x it has a hash.
type outcome struct {
	X     uint64
	Out   [16]uint64
	Panic string
}

func outcomeOf(m memory, message string) outcome {
	o := outcome{Out: m.Out, Panic: message}
	for _, v := range m.X {
		o.X = (o.X ^ uint64(v)) * 1099511628211
	}
	return o
}

// subject is a kernel's translation, and what Go made of some runs.
type subject struct {
	Name, Symbol, Source string
	Sites                []cpp.Site
	Runs                 []run
	Want                 []outcome
}

func (s *subject) compare(t *testing.T, i int, m memory, record [8]uint64) {
	message := ""
	if record[0] != 0 {
		site := s.Sites[record[2]]
		message = fmt.Sprintf("%s:%d: %s", site.File, site.Line, kernelpack.PanicMessage(site.Message, record[3], record[4]))
	}
	if got := outcomeOf(m, message); got != s.Want[i] {
		t.Errorf("%s with %+v:\nGo gives %v\nand ours %v", s.Name, s.Runs[i], s.Want[i], got)
	}
}

func randomRuns(random *rand.Rand, n int) (runs []run) {
	extremes := []int64{math.MaxInt64, math.MinInt64, 1 << 62, 1 << 32, 1 << 31, -1 << 31, 1 << 16, 256, 128, 0, math.MaxInt64 / 3, 1 << 58}
	number := func() int64 {
		if random.IntN(5) == 0 {
			return extremes[random.IntN(len(extremes))] + random.Int64N(7) - 3
		}
		return random.Int64N(9)
	}
	for range n {
		runs = append(runs, run{number(), number(), []int64{1 + random.Int64N(12), 13 + random.Int64N(30), 224}[random.IntN(3)], random.Uint64()})
	}
	return runs
}

// input is what both programs/main.go and host_main.h read.
func input(subjects []*subject) *bytes.Buffer {
	var all []byte
	for i, s := range subjects {
		for _, r := range s.Runs {
			all, _ = binary.Append(all, binary.LittleEndian, []int64{int64(i), r.A, r.B, r.Length})
			all, _ = binary.Append(all, binary.LittleEndian, r.memory())
		}
	}
	return bytes.NewBuffer(all)
}

const imports = `package main

import ("math"; "math/bits"; "sync/atomic"; "github.com/cudagen/cudagen/core/gpu")

var _, _, _ = math.Pi, bits.UintSize, atomic.AddInt32
`

// prepare writes the programs, translates them, and runs them as Go.
func prepare(t *testing.T) (subjects []*subject) {
	m := newModule(t, "programs")
	for i := range *programs {
		m.write(fmt.Sprintf("random%d.go", i), imports+randomProgram(*seed, i))
	}
	if *keepIn != "" {
		require.NoError(t, os.CopyFS(*keepIn, os.DirFS(m.dir)))
	}
	translation, err := m.translate()
	require.NoError(t, err)
	list, random := "package main\n\nfunc init() {\n", rand.New(rand.NewPCG(*seed, 0))
	for _, k := range translation.Kernels {
		runs := 24
		if !strings.HasPrefix(k.Text, "random") {
			runs = 150
		}
		subjects = append(subjects, &subject{Name: k.Text, Symbol: k.Symbol, Source: k.Source, Sites: k.Sites, Runs: randomRuns(random, runs)})
		list += "kernels = append(kernels, " + k.Text + ")\n"
	}
	m.write("list.go", list+"}\n")
	m.run("go", "build", "-ldflags=-w", "-gcflags=-N -l", "-o", "programs")
	cmd := m.command("./programs")
	cmd.Stdin, cmd.Stderr = input(subjects), os.Stderr
	out, err := cmd.Output()
	require.NoError(t, err)
	results, panics, total := bufio.NewReader(bytes.NewReader(out)), 0, 0
	for _, s := range subjects {
		for range s.Runs {
			var after memory
			require.NoError(t, binary.Read(results, binary.LittleEndian, &after))
			message, _ := results.ReadString('\n')
			s.Want, panics, total = append(s.Want, outcomeOf(after, strings.TrimSpace(message))), panics+min(len(message)-1, 1), total+1
		}
	}
	t.Logf("%d programs, %d runs, of which %d panic", len(subjects), total, panics)
	assert.InDelta(t, 0.45, float64(panics)/float64(total), 0.4, "both outcomes are well tried")
	return subjects
}

func TestTheTranslationMeansWhatGoDoes(t *testing.T) {
	t.Parallel()
	var subjects []*subject
	if *saved == "" {
		subjects = prepare(t)
	} else {
		file, err := os.Open(*saved)
		require.NoError(t, err)
		defer file.Close()
		unzipped, err := gzip.NewReader(file)
		require.NoError(t, err)
		require.NoError(t, gob.NewDecoder(unzipped).Decode(&subjects))
	}
	switch {
	case *save != "":
		var content bytes.Buffer
		zipped := gzip.NewWriter(&content)
		require.NoError(t, gob.NewEncoder(zipped).Encode(subjects))
		require.NoError(t, zipped.Close())
		require.NoError(t, os.WriteFile(*save, content.Bytes(), 0o644))
	case coretest.Simulated() && *saved == "":
		runOnHost(t, subjects)
		fallthrough
	default:
		runOnDevice(t, subjects)
	}
}

// runOnHost builds the C++ with the undefined-behaviour sanitizer, which also catches each overflow that was wrongly proved impossible.
func runOnHost(t *testing.T, subjects []*subject) {
	m, data := module{tb: t, dir: t.TempDir()}, module{tb: t, dir: "testdata"}
	var source, list strings.Builder
	for _, s := range subjects {
		source.WriteString(s.Source)
		list.WriteString(s.Symbol + ", ")
	}
	m.write("host.cpp", fmt.Sprintf("%s%s%s\nvoid (*kernels[])(i64, i64, char *, i64, char *, i64, go_report) = {%s};\n%s",
		data.read("host.h"), cpp.Prelude, &source, &list, data.read("host_main.h")))
	m.run(fixture.Tool(t, "g++"), "-std=c++17", "-w", "-fsanitize=undefined,float-cast-overflow", "-fno-sanitize=null,pointer-overflow", "-fno-sanitize-recover=all",
		"-ffp-contract=off", fmt.Sprint("-DMEMORY_BYTES=", binary.Size(memory{})), fmt.Sprint("-DX_AT=", 4*xStart), "-DOUT_AT=1024", "-DOUT_LENGTH=16",
		"-o", "host", "host.cpp")
	cmd := m.command(filepath.Join(m.dir, "host"))
	var complaints strings.Builder
	cmd.Stdin, cmd.Stderr = input(subjects), &complaints
	out, _ := cmd.Output()
	results := bytes.NewReader(out)
	for _, s := range subjects {
		for i := range s.Runs {
			var result struct {
				Memory memory
				Record [8]uint64
			}
			require.NoError(t, binary.Read(results, binary.LittleEndian, &result), "%s with %+v: %s", s.Name, s.Runs[i], &complaints)
			s.compare(t, i, result.Memory, result.Record)
		}
	}
}
