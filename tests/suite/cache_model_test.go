//go:build linux || windows

package suite

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// model predicts what every buffer holds. Nothing waits until the end: each buffer's ends are copied to a journal just before
// it is closed, so a block that is handed out again too early spoils an entry.
type model struct {
	*rig
	t       *testing.T
	random  *rand.Rand
	cache   *core.Cache
	adder   adder
	streams []*core.Stream
	live    []*modelled
	journal core.Buffer[uint32]
	want    []uint32
}

type modelled struct {
	core.Buffer[uint32]
	value uint32       // of every element
	last  *core.Stream // to use it
}

func pick[T any](random *rand.Rand, list []T) T { return list[random.IntN(len(list))] }

func (m *model) allocate() {
	s, n := pick(m.random, m.streams), pick(m.random, []int{1, 100, 128, 129, 500, 2000})
	b := &modelled{must(core.Alloc[uint32](m.cache, s, n))(m.t), m.random.Uint32(), s}
	for _, other := range m.live {
		require.False(m.t, b.Ptr() < other.Ptr()+cuda.DevicePtr(other.Size()) && other.Ptr() < b.Ptr()+cuda.DevicePtr(b.Size()), "%v overlaps %v", b, other)
	}
	require.NoError(m.t, b.Fill(s, b.value))
	m.live = append(m.live, b)
}

// move returns a live buffer, now ordered on any stream.
func (m *model) move() *modelled {
	b, s := pick(m.random, m.live), pick(m.random, m.streams)
	require.NoError(m.t, s.WaitStream(b.last))
	b.last = s
	return b
}

func (m *model) write() {
	b := m.move()
	b.value += 3
	require.NoError(m.t, m.adder.add(b.last, b.Buffer, 3))
}

func (m *model) note(b *modelled) {
	for _, at := range []int{0, b.Len() - 1} {
		entry := must(m.journal.Slice(len(m.want), len(m.want)+1))(m.t)
		require.NoError(m.t, entry.CopyFrom(b.last, must(b.Slice(at, at+1))(m.t), nil))
		m.want = append(m.want, b.value)
	}
	m.live = slices.DeleteFunc(m.live, func(other *modelled) bool { return other == b })
}

func (m *model) close() {
	b := m.move()
	if m.random.IntN(4) == 0 {
		require.NoError(m.t, b.last.HostFunc(func() { time.Sleep(200 * time.Microsecond) })) // it only varies the order
	}
	if m.note(b); m.random.IntN(3) == 0 {
		require.NoError(m.t, b.CloseOn(pick(m.random, m.streams)))
	} else {
		require.NoError(m.t, b.Close())
	}
}

// capture writes a buffer through graph memory, while another is closed and the pool is trimmed.
func (m *model) capture() {
	doomed := m.move()
	m.note(doomed)
	b := m.move()
	s := b.last
	require.NoError(m.t, b.UseOn(s))
	graph := must(s.Capture(func() error {
		scratch, err := core.Alloc[uint32](m.cache, s, b.Len())
		return errors.Join(err, doomed.Close(), scratch.CopyFrom(s, b.Buffer, nil), m.adder.add(s, scratch, 5),
			m.pool.Trim(0), scratch.CopyTo(s, b.Buffer, nil), scratch.Close())
	}))(m.t)
	b.value += 10
	require.NoError(m.t, errors.Join(graph.Launch(s), graph.Launch(s), graph.Close()))
}

func (m *model) step() {
	switch n := m.random.IntN(100); {
	case len(m.live) < 3 || n < 35 && len(m.live) < 12:
		m.allocate()
	case n < 60:
		m.write()
	case n < 97:
		m.close()
	case n < 98:
		require.NoError(m.t, m.pool.Trim(0))
	default:
		m.capture()
	}
}

func TestCacheAgainstAModel(t *testing.T) {
	steps := 600
	if onGPU {
		steps = 5000
	}
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := newRig(t)
			m := &model{rig: r, t: t, random: rand.New(rand.NewPCG(seed, 0)), adder: newAdder(t, r.device)}
			m.cache = keep(core.NewCache(r.pool, &core.CacheOptions{MaxBytes: 16 << 10 << (2 * seed)}))(t)
			m.journal = keep(core.Alloc[uint32](r.pool, r.stream, 2*steps))(t)
			for range 3 {
				m.streams = append(m.streams, keep(r.device.NewStream(nil))(t))
			}
			for range steps {
				m.step()
			}
			for len(m.live) > 0 {
				m.close()
			}
			wait(t, m.streams...)
			assert.Equal(t, m.want, download(t, r.stream, m.journal)[:len(m.want)])
			assert.Zero(t, m.cache.Stats().Live)
			assert.Greater(t, m.cache.Stats().Hits, uint64(steps/50))
		})
	}
}
