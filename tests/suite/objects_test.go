//go:build linux || windows

package suite

import (
	"fmt"
	"io"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
)

func startTracer(tb testing.TB, options *core.TraceOptions) *core.LeakTracer {
	tracer := core.NewLeakTracer(options)
	tb.Cleanup(tracer.Stop)
	return tracer
}

func TestObjectsNamesTheLineAndAgeOfEveryKind(t *testing.T) {
	watchLeaks(t)
	tracer, start := startTracer(t, nil), time.Now()
	_, file, line, _ := runtime.Caller(0)
	d := keep(core.OpenDevice(0))(t)
	s := keep(d.NewStream(nil))(t)
	e := keep(d.NewEvent(nil))(t)
	p := keep(d.NewPool(capped(core.DeviceMemory, 1<<26)))(t)
	c := keep(core.NewCache(p, nil))(t)
	b := keep(core.Alloc[uint32](c, s, 10))(t)
	m := keep(d.LoadModule([]byte(addPTX)))(t)
	g := keep(s.Capture(func() error { return b.Fill(s, 1) }))(t)
	h := keep(b.Hold(s))(t)
	dependency := core.NewDependency(nil)
	must(d.DefaultResource())(t)
	time.Sleep(20 * time.Millisecond)

	objects := tracer.Objects()
	kinds := []string{"device", "stream", "event", "pool", "cache", "buffer", "module", "graph", "hold", "dependency"}
	require.Len(t, objects, len(kinds))
	for i, o := range objects {
		assert.Equal(t, fmt.Sprintln(kinds[i], file, line+1+i, 1), fmt.Sprintln(o.Kind, o.File, o.Line, o.Weight))
		assert.True(t, 20*time.Millisecond <= o.Age && o.Age <= time.Since(start), "the %v is %v old", o.Kind, o.Age)
		assert.Equal(t, o.Kind != core.DependencyObject, o.Device == d)
		assert.Contains(t, o.Frames[0].Function, t.Name())
	}
	assert.Regexp(t, `objects_test.go:\d+: the buffer of 40 bytes that was made [\d.]+m?s ago was not closed$`, objects[5].String())

	for i, object := range []io.Closer{dependency, h, g, m, b, c, p, e, s, d} {
		require.NoError(t, object.Close())
		assert.Len(t, tracer.Objects(), len(kinds)-1-i)
	}
}

func TestTracersOfOneDeviceRunBesideOthers(t *testing.T) {
	r := newRig(t)
	other := keep(core.OpenDevice(0))(t)
	mine, theirs := startTracer(t, &core.TraceOptions{Device: r.device}), startTracer(t, &core.TraceOptions{Device: other})
	stopped, all := startTracer(t, nil), startTracer(t, nil)
	stopped.Stop()
	b := keep(core.Alloc[byte](r.pool, r.stream, 1))(t)
	keep(other.NewEvent(nil))(t)
	counts := func() []int {
		return []int{len(mine.Objects()), len(theirs.Objects()), len(all.Objects()), len(stopped.Objects())}
	}
	assert.Equal(t, []int{1, 1, 2, 0}, counts())
	require.NoError(t, b.Close())
	assert.Equal(t, []int{0, 1, 1, 0}, counts())
}

func TestObjectsCountOnlyMemoryThatExists(t *testing.T) {
	r := newRig(t)
	tracer := startTracer(t, nil)
	v := keep(core.Reserve[uint32](r.stream, 1<<28))(t)
	assert.Zero(t, tracer.Objects()[0].Size)
	keep(core.Wrap[uint32](r.stream, must(v.GrowTo(100))(t).Ptr(), 1, nil))(t)
	objects := tracer.Objects()
	assert.Equal(t, "400 false 4 true", fmt.Sprint(objects[0].Size, objects[0].Borrowed, objects[1].Size, objects[1].Borrowed))
}
