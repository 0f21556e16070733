package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/cuda"
)

const dim = 8

// bestOf leaves out the scores that are not finite.
func bestOf(k int, matches []match) []match {
	matches = slices.DeleteFunc(matches, func(m match) bool { return !(math.Abs(float64(m.Score)) <= math.MaxFloat32) })
	slices.SortStableFunc(matches, func(a, b match) int { return cmp.Compare(b.Score, a.Score) })
	return matches[:min(k, len(matches))]
}

// randomVectors are small whole numbers, so every score is exact and many tie.
func randomVectors(seed uint64, count int) []half.Float16 {
	random, vectors := rand.New(rand.NewPCG(seed, 0)), make([]half.Float16, count*dim)
	for i := range vectors {
		vectors[i] = half.ToFloat16(float64(random.IntN(9) - 4))
	}
	return vectors
}

func nearest(vectors, query []half.Float16, k int) []match {
	matches := make([]match, len(vectors)/dim)
	for i, x := range vectors {
		matches[i/dim].Row = int32(i / dim)
		matches[i/dim].Score += x.Float32() * query[i%dim].Float32()
	}
	return bestOf(k, matches)
}

func encode(vectors []half.Float16) []byte {
	raw, _ := binary.Append(nil, binary.LittleEndian, vectors)
	return raw
}

func fileOf(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "vectors.f16")
	require.NoError(t, os.WriteFile(path, content, 0o644))
	return path
}

// service is a running server. stop interrupts it, and returns what serve does.
type service struct {
	*server
	address string
	stop    func() error
}

func start(t *testing.T, vectors []half.Float16, k int, timeout time.Duration) service {
	tracer := core.NewLeakTracer(nil)
	t.Cleanup(tracer.Stop)
	x, err := openIndex(coretest.Device(t), fileOf(t, encode(vectors)), shape{dim: dim, k: k, batch: 4})
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s := service{server: &server{batcher: newBatcher(x), timeout: timeout, tracer: tracer}, address: listener.Addr().String()}
	ctx, interrupt := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- s.serve(ctx, listener) }()
	s.stop = sync.OnceValue(func() error { interrupt(); return <-served })
	t.Cleanup(func() {
		_ = s.stop()
		assert.NoError(t, x.Close())
	})
	return s
}

func (s service) call(method, path string, body []byte) string {
	request, _ := http.NewRequest(method, "http://"+s.address+path, bytes.NewReader(body))
	request.Close = true
	return describe(http.DefaultClient.Do(request))
}

// describe gives the status and the body.
func describe(response *http.Response, err error) string {
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, bytes.TrimSpace(text))
}

func (s service) ask(query []half.Float16) string { return s.call("POST", "/search", encode(query)) }

func answer(matches []match) string {
	text, _ := json.Marshal(matches)
	return "200 " + string(text)
}

func TestAnswersAreTheNearestVectors(t *testing.T) {
	for _, c := range []struct{ count, k int }{{1, 1}, {5, 10}, {1000, 100}, {16387, 10}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			vectors := randomVectors(1, c.count)
			if c.count > 1 { // these two rows match nothing
				vectors[0], vectors[dim] = half.ToFloat16(math.NaN()), half.ToFloat16(math.Inf(1))
			}
			last := vectors[len(vectors)-dim:]
			copy(last, slices.Repeat([]half.Float16{half.ToFloat16(5.0)}, dim)) // which is its own best match
			s := start(t, vectors, c.k, time.Minute)
			var clients sync.WaitGroup
			for query := range slices.Chunk(append(randomVectors(2, 6), last...), dim) {
				clients.Go(func() { assert.Equal(t, answer(nearest(vectors, query, c.k)), s.ask(query)) })
			}
			clients.Wait()
			assert.NoError(t, s.stop())
		})
	}
}

func TestQueriesShareBatchesAndAbandonedOnesAreDropped(t *testing.T) {
	vectors := randomVectors(1, 100)
	x, err := openIndex(coretest.Device(t), fileOf(t, encode(vectors)), shape{dim: dim, k: 3, batch: 4})
	require.NoError(t, err)
	defer x.Close()
	b := newBatcher(x)
	abandoned, cancel := context.WithCancel(t.Context())
	cancel()
	b.waiting <- &query{ctx: abandoned}

	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for query := range slices.Chunk(randomVectors(2, 9), dim) {
		clients.Go(func() {
			if matches, err := b.search(ctx, query); assert.NoError(t, err) {
				assert.Equal(t, nearest(vectors, query, 3), matches)
			}
		})
	}
	require.Eventually(t, func() bool { return len(b.waiting) == 10 }, time.Minute, time.Millisecond)
	go func() { clients.Wait(); stop() }()
	require.ErrorIs(t, b.run(ctx), context.Canceled)
	assert.Equal(t, []int64{9, 3}, []int64{b.queries.Load(), b.batches.Load()})
}

func TestAStuckGPUDelaysNeitherADeadlineNorAShutdown(t *testing.T) {
	s := start(t, randomVectors(1, 100), 3, 20*time.Millisecond)
	_, err := s.index.search(t.Context(), randomVectors(2, 1)) // loading a kernel may wait for the device
	require.NoError(t, err)
	coretest.Stall(t, s.index.stream)
	for range 2 { // on the GPU, and in the queue
		assert.Equal(t, "504 no answer within 20ms", s.ask(randomVectors(2, 1)))
	}
	assert.Regexp(t, `^200 search_queries_total 0\n.*\nsearch_timeouts_total 2\n(?s:.*)\ngpu_memory_used_bytes \d+\n`, s.call("GET", "/metrics", nil))
	assert.NoError(t, s.stop())
}

func TestAShutdownFinishesARequestThatHasBegun(t *testing.T) {
	vectors, query := randomVectors(1, 100), randomVectors(2, 1)
	s := start(t, vectors, 3, time.Minute)
	conn, err := net.Dial("tcp", s.address)
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprintf(conn, "POST /search HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", 2*dim)
	replies := bufio.NewReader(conn)
	require.Equal(t, "100 ", describe(http.ReadResponse(replies, nil)))

	go func() { _ = s.stop() }()
	require.Eventually(t, func() bool { return !strings.HasPrefix(s.ask(query), "200") }, time.Minute, time.Millisecond)
	_, err = conn.Write(encode(query))
	require.NoError(t, err)
	assert.Equal(t, answer(nearest(vectors, query, 3)), describe(http.ReadResponse(replies, nil)))
	assert.NoError(t, s.stop())
}

func TestASearchThatFailsEndsTheService(t *testing.T) {
	s := start(t, randomVectors(1, 100), 3, time.Minute)
	require.NoError(t, s.index.scores.Close())
	assert.Equal(t, "503 the search has stopped", s.ask(randomVectors(2, 1)))
	assert.ErrorIs(t, s.stop(), core.ErrClosed)
}

func TestBadQueriesAreRefused(t *testing.T) {
	s, query := start(t, randomVectors(1, 100), 3, time.Minute), randomVectors(2, 2)
	for _, n := range []int{0, dim - 1, dim + 1} {
		assert.Equal(t, "400 the body must be 8 little-endian float16, in 16 bytes", s.ask(query[:n]))
	}
	query[3] = half.ToFloat16(math.NaN())
	assert.Equal(t, "400 element 3 is NaN", s.ask(query[:dim]))
}

func TestAnIndexThatCannotBeOpenedSaysWhyAndLeaksNothing(t *testing.T) {
	d, good, file := coretest.Device(t), shape{dim: dim, k: 3, batch: 4}, fileOf(t, make([]byte, 2*dim))
	open := func(path string, s shape) error {
		_, err := openIndex(d, path, s)
		return err
	}
	require.ErrorIs(t, open(file+".missing", good), os.ErrNotExist)
	require.ErrorContains(t, open(fileOf(t, nil), good), "has 0 bytes")
	require.ErrorContains(t, open(fileOf(t, make([]byte, 2*dim+1)), good), "has 17 bytes")
	require.ErrorContains(t, open(file, shape{dim: dim, k: 1025, batch: 4}), "-k 1025")
	coretest.FailNextAlloc(t, d)
	require.ErrorIs(t, open(file, good), cuda.ErrOutOfMemory)
}

func TestTheProfileShowsWhatHoldsTheMemory(t *testing.T) {
	response, err := http.Get("http://" + start(t, randomVectors(1, 100), 3, time.Minute).address + "/debug/pprof/gpu")
	require.NoError(t, err)
	defer response.Body.Close()
	p, err := profile.Parse(response.Body)
	require.NoError(t, err)
	assert.Contains(t, p.String(), "(*index).allocate")
}

func TestTheGPUIsChosenByItsUUID(t *testing.T) {
	coretest.Device(t) // so that on the simulator the next is not device 0
	want := coretest.Device(t).Info()
	d, err := openDevice(want.UUID.String())
	require.NoError(t, err)
	defer d.Close()
	assert.Equal(t, want, d.Info())
	_, err = openDevice("1")
	assert.ErrorIs(t, err, core.ErrArgument)
}
