package dlpack

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/internal/testhook"
)

// export is what a tensor of ours keeps alive.
type export struct {
	tensor   *Tensor
	pinner   runtime.Pinner
	hold     *core.Hold
	consumer *core.Stream
	released chan struct{}
}

var exports = struct {
	sync.Mutex
	live      map[*Tensor]*export
	releasing map[*export]struct{}
}{live: map[*Tensor]*export{}, releasing: map[*export]struct{}{}}

// publish makes the tensor one that C may keep.
func (e *export) publish() {
	t := e.tensor
	t.deleter = deleter()
	e.pinner.Pin(t)
	e.pinner.Pin(t.shape)
	e.pinner.Pin(t.strides)
	exports.Lock()
	defer exports.Unlock()
	exports.live[t] = e
}

// deleted is the deleter of every tensor. It may run on any thread, with Python's lock held or inside a host function, so it neither
// waits nor calls the driver.
func deleted(t *Tensor) {
	exports.Lock()
	defer exports.Unlock()
	if e := exports.live[t]; e != nil {
		delete(exports.live, t)
		exports.releasing[e] = struct{}{}
		go e.release()
	}
}

func (e *export) release() {
	if err := errors.Join(afterCapture(e.hold.Close), afterCapture(e.consumer.Close)); err != nil {
		slog.Warn("dlpack: releasing a tensor failed", "error", err)
	}
	e.pinner.Unpin()
	exports.Lock()
	defer exports.Unlock()
	delete(exports.releasing, e)
	close(e.released)
}

// afterCapture repeats a call for as long as the consumer captures its stream, since nothing tells us when that ends.
func afterCapture(f func() error) error {
	for {
		if err := f(); !errors.Is(err, core.ErrCapturing) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func init() { testhook.FlushTensors = Flush }

// Flush waits until every exported tensor that has been deleted so far has let go of its memory and its consumer's stream, or ctx is done.
// Call it before destroying such a stream, and before looking for leaks yourself; coretest does.
func Flush(ctx context.Context) error {
	if ctx == nil {
		return errorf(core.ErrArgument, "the context is nil")
	}
	exports.Lock()
	pending := slices.Collect(maps.Keys(exports.releasing))
	exports.Unlock()
	for _, e := range pending {
		select {
		case <-e.released:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
