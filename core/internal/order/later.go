package order

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/misuse"
)

// Patience is the longest that a call waits for what has been put off, unless it was asked to.
const Patience = time.Second

// Nothing tells us when other code's capture ends, so what waits for that asks so often.
const captureInterval = 2 * time.Millisecond

// job is something that has been put off until some points have finished. It has a goroutine, which the poller wakes, so that
// no job can hold up another, or a wait.
type job struct {
	points []Point
	run    func() error
	frees  bool
	serial uint64             // among those that free
	hurry  context.CancelFunc // makes it look at its points now
	done   chan struct{}
}

type jobs struct {
	frees  atomic.Int32  // how many free memory
	putOff atomic.Uint64 // how many such there have been
	made   atomic.Uint64 // how many such have been run

	mu    sync.Mutex // guards the rest
	set   map[*job]struct{}
	freed chan struct{} // closed when the next free has been made; nil while nobody waits for that
}

// Later runs f on another goroutine once the points have finished, and holds the device until then.
func (d *Device) Later(points []Point, f func() error) { d.start(&job{points: points, run: f}) }

// FreeLater is Later for a function that frees memory.
func (d *Device) FreeLater(points []Point, f func() error) {
	d.jobs.frees.Add(1)
	d.start(&job{points: points, run: f, frees: true, serial: d.jobs.putOff.Add(1)})
}

func (d *Device) start(j *job) {
	for _, p := range j.points {
		p.TryMark() // now, so that the wait takes in no later work
	}
	var hurried context.Context
	hurried, j.hurry = context.WithCancel(context.Background())
	j.done = make(chan struct{})
	d.Refs.Retain()
	d.jobs.mu.Lock()
	d.jobs.set[j] = struct{}{}
	d.jobs.mu.Unlock()
	go func() {
		defer close(j.done)
		defer d.Drop()
		defer d.jobs.remove(j)
		err := j.wait(hurried)
		if err == nil {
			err = j.run()
		}
		driver.Warn(err)
	}()
}

// wait returns nil once none of the job's points can be running. If that cannot be learnt in two tries, what it would release is kept.
func (j *job) wait(hurried context.Context) error {
	failures := 0
	for _, p := range j.points {
		for {
			var err error
			if hurried.Err() == nil {
				err = p.wait(hurried, true)
			} else {
				err = p.Wait(context.Background())
			}
			if err == nil || driver.Ruins(err) {
				break
			}
			if errors.Is(err, misuse.ErrCapturing) {
				time.Sleep(captureInterval)
			} else if !errors.Is(err, context.Canceled) {
				if failures++; failures == 2 {
					return err
				}
				driver.Warn(err)
			}
		}
	}
	return nil
}

func (js *jobs) remove(j *job) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if delete(js.set, j); j.frees {
		js.frees.Add(-1)
		js.made.Add(1)
		if js.freed != nil {
			close(js.freed)
			js.freed = nil
		}
	}
}

// await waits for the jobs that there are now, and that want chooses.
func (js *jobs) await(ctx context.Context, want func(*job) bool) error {
	var list []*job
	js.mu.Lock()
	for j := range js.set {
		if want(j) {
			list = append(list, j)
		}
	}
	js.mu.Unlock()
	list = slices.DeleteFunc(list, func(j *job) bool { // the caller may be the one who is capturing
		if slices.ContainsFunc(j.points, func(p Point) bool { return errors.Is(p.Mark(), misuse.ErrCapturing) }) {
			return true
		}
		j.hurry()
		return false
	})
	for _, j := range list {
		select {
		case <-j.done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Drain waits for all that has been put off so far, except what waits for the end of a capture.
func (d *Device) Drain(ctx context.Context) error {
	return d.jobs.await(ctx, func(*job) bool { return true })
}

// awaitPatiently is await for a caller that need not succeed.
func (js *jobs) awaitPatiently(ctx context.Context, want func(*job) bool) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	_ = js.await(ctx, want)
}

// Collect follows a wait for the stream. It lets the frees be made that were waiting for nothing else, so that the caller sees them.
func (s *Stream) Collect(ctx context.Context) {
	if js := &s.device.jobs; js.frees.Load() > 0 && s.kind != Internal {
		js.awaitPatiently(ctx, func(j *job) bool {
			return j.frees && slices.ContainsFunc(j.points, func(p Point) bool { return p.stream == s }) &&
				!slices.ContainsFunc(j.points, func(p Point) bool { return !p.Finished() })
		})
	}
}

// PutOff returns how many frees have been put off.
func (d *Device) PutOff() uint64 { return d.jobs.putOff.Load() }

// AwaitFrees waits, for [Patience] at most, for those that were put off between two calls of PutOff.
func (d *Device) AwaitFrees(before, after uint64) {
	d.jobs.awaitPatiently(context.Background(), func(j *job) bool { return before < j.serial && j.serial <= after })
}

// Freed returns how many frees that were put off have been made.
func (d *Device) Freed() uint64 { return d.jobs.made.Load() }

// AwaitFree reports whether more than so many have. If not, and any is put off, it waits for that.
// It reports false once no time is left.
func (d *Device) AwaitFree(since uint64, left time.Duration) bool {
	if left <= 0 {
		return false
	}
	js := &d.jobs
	js.mu.Lock()
	if made := js.made.Load() > since; made || js.frees.Load() == 0 {
		js.mu.Unlock()
		return made
	}
	if js.freed == nil {
		js.freed = make(chan struct{})
	}
	freed := js.freed
	js.mu.Unlock()
	select {
	case <-freed:
		return true
	case <-time.After(left):
		return false
	}
}
