//go:build linux || windows

package suite

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
)

// A model of the rules of order: random requests share buffers, stall, fail, give up and close. It knows for each stream which
// stalls must hold a wait up, which may, and whether the wait must fail.

// past is what a point of a stream comes after.
type past struct {
	must, may uint64 // a bit for each stall
	failed    bool
}

func (p *past) follow(other past) {
	*p = past{p.must | other.must, p.may | other.may, p.failed || other.failed}
}

type modelStream struct {
	*core.Stream
	past
	waits int // that have ended
}

type modelBuffer struct {
	core.Buffer[uint32]
	value uint32
	home  *modelStream
	waits int // of its home, when it was allocated
}

type orderModel struct {
	*rig
	t         *testing.T
	random    *rand.Rand
	resources []core.MemoryResource
	failer    failer
	code      core.Buffer[uint64]
	event     *core.Event
	recorded  past
	streams   []*modelStream
	buffers   []*modelBuffer
	resumes   []func()
	stalled   uint64
	ended     bool // with a failure, for any closed stream
	results   core.Buffer[uint32]
	expected  []uint32
}

const modelSteps = 250

func take[T any](m *orderModel, list *[]T) T {
	i := m.random.IntN(len(*list))
	defer func() { *list = slices.Delete(*list, i, i+1) }()
	return (*list)[i]
}

// use writes the buffer's value and reads it back, which shows at the end if another buffer had the memory meanwhile.
func (m *orderModel) use(s *modelStream, b *modelBuffer, between func() error) error {
	result := must(m.results.Slice(len(m.expected), len(m.expected)+1))(m.t)
	m.expected = append(m.expected, b.value)
	if b.home.waits == b.waits { // no wait has passed the allocation
		s.may |= b.home.may
	}
	return errors.Join(b.Fill(s.Stream, b.value), between(), result.CopyFrom(s.Stream, must(b.Slice(0, 1))(m.t), nil))
}

func (m *orderModel) stall(s *modelStream) error {
	if bit := uint64(1) << len(m.resumes); bit != 0 {
		m.resumes, m.stalled = append(m.resumes, stall(m.t, s.Stream)), m.stalled|bit
		s.follow(past{must: bit, may: bit})
	}
	return nil
}

func (m *orderModel) fail(s *modelStream) error {
	switch s.failed = true; m.random.IntN(3) {
	case 0:
		return s.HostFunc(func() { panic(failureCode(1)) })
	case 1:
		return m.failer.launch(s.Stream, m.code)
	}
	d := core.NewDependency(&core.DependencyOptions{Track: true})
	defer d.Close()
	return s.Do(func(w core.Work) error { defer d.Fail(failureCode(1)); return w.DependOn(d) })
}

// wait checks one wait against the model, and reports whether it has ended.
func (m *orderModel) wait(p past, wait func(context.Context) error) bool {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), 500*time.Microsecond)
	defer cancel()
	if p.may&m.stalled == 0 {
		ctx = promptly(m.t)
	}
	err := wait(ctx)
	switch {
	case p.must&m.stalled != 0:
		require.ErrorIs(m.t, err, context.DeadlineExceeded)
	case p.may&m.stalled != 0 && errors.Is(err, context.DeadlineExceeded):
	case p.failed:
		require.ErrorIs(m.t, err, failureCode(1))
	default:
		require.NoError(m.t, err)
	}
	return !errors.Is(err, context.DeadlineExceeded)
}

func (m *orderModel) step() error {
	if len(m.streams) < 2 || len(m.streams) < 8 && m.random.IntN(8) == 0 {
		m.streams = append(m.streams, &modelStream{Stream: must(m.device.NewStream(nil))(m.t)})
		return nil
	}
	s, nothing := pick(m.random, m.streams), func() error { return nil }
	if len(m.buffers) < 2 || len(m.buffers) < 10 && m.random.IntN(5) == 0 {
		b := must(core.Alloc[uint32](pick(m.random, m.resources), s.Stream, 100))(m.t)
		m.buffers = append(m.buffers, &modelBuffer{b, m.random.Uint32(), s, s.waits})
		return m.use(s, m.buffers[len(m.buffers)-1], nothing)
	}
	switch b, other := pick(m.random, m.buffers), pick(m.random, m.streams); m.random.IntN(24) {
	case 0, 1, 2, 3:
		return m.use(s, b, nothing)
	case 4:
		return m.use(s, b, func() error { return m.stall(s) })
	case 5:
		g := must(s.Capture(func() error { return m.use(&modelStream{Stream: s.Stream}, b, nothing) }))(m.t)
		if b.home.waits == b.waits {
			other.may |= b.home.may
		}
		return errors.Join(g.Launch(other.Stream), g.Close())
	case 6, 7:
		if i := m.random.IntN(len(m.resumes) + 1); m.stalled != 0 {
			i = (i + bits.TrailingZeros64(bits.RotateLeft64(m.stalled, -i))) % 64
			m.resumes[i]()
			m.stalled &^= 1 << i
		}
	case 8:
		return m.fail(s)
	case 9:
		s.follow(other.past)
		return s.WaitStream(other.Stream)
	case 10:
		m.recorded = s.past
		return m.event.Record(s.Stream)
	case 11:
		s.follow(m.recorded)
		return s.WaitEvent(m.event)
	case 12:
		m.wait(m.recorded, m.event.Sync)
	case 13, 14:
		return take(m, &m.buffers).Close()
	case 15:
		return take(m, &m.buffers).CloseOn(s.Stream)
	case 16, 17:
		s = take(m, &m.streams)
		m.ended = m.ended || s.failed
		return s.Close()
	case 18, 19:
		if m.wait(s.past, func(ctx context.Context) error { return m.code.DownloadContext(ctx, s.Stream, []uint64{0}) }) {
			s.waits++
		}
	default:
		if m.wait(s.past, s.Sync) {
			if s.waits++; m.random.IntN(2) == 0 {
				s.failed = false
				return s.ClearFailure()
			}
		}
	}
	return nil
}

func TestRandomRequestsFollowTheRulesOfOrder(t *testing.T) {
	needSim(t) // a GPU's streams share hardware queues, so a stall may hold up any
	for seed := range uint64(*modelSeeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := newRig(t)
			captureLogs(t)
			requests := keep(r.device.NewPool(capped(core.DeviceMemory, 32<<20)))(t)
			cache := keep(core.NewCache(requests, nil))(t)
			m := &orderModel{
				rig: r, t: t, random: rand.New(rand.NewPCG(seed, 0)), resources: []core.MemoryResource{requests, cache},
				failer: newFailer(t, r.device), code: upload(t, r.pool, r.stream, []uint64{1}), event: keep(r.device.NewEvent(nil))(t),
				results: upload(t, r.pool, r.stream, make([]uint32, modelSteps)),
			}
			wait(t, r.stream)
			for step := range modelSteps {
				require.NoError(t, m.step(), "step %d", step)
			}
			for _, s := range m.streams {
				m.ended = m.ended || s.failed
				require.NoError(t, s.Close())
			}
			for _, b := range m.buffers {
				require.NoError(t, b.Close())
			}
			for _, resume := range m.resumes {
				resume()
			}
			require.NoError(t, cache.Flush())
			m.wait(past{failed: m.ended}, r.device.Sync)
			assert.Equal(t, m.expected, download(t, r.stream, m.results)[:len(m.expected)])
			assert.Zero(t, must(requests.Stats())(t).Used)
		})
	}
}

var modelSeeds = flag.Int("seeds", 20, "how many random programs to check against the model of order")
