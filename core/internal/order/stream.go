// Package order knows how far each stream's work has got, and what has failed in it.
//
// A stream numbers its submissions, and a [Point] is a stream and a number. The stream's watermark is the highest number that is known
// to have finished. Every wait and poll raises it, and an event is recorded only when somebody must wait. A [Stream] outlives its
// handle, so a point stays meaningful for ever, and keeps nothing of the driver's alive.
package order

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/driver/admit"
	"github.com/cudagen/cudagen/core/internal/misuse"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Kind is where a stream's handle comes from.
type Kind uint8

// The kinds of stream.
const (
	Plain    Kind = iota
	Wrapped       // other code's
	Blocking      // other code's, and it waits for the default stream, which waits for it
	Default
	Internal // core's own, whose calls must get past any capture
)

// Length is how long a submission may keep its stream busy.
type Length uint8

// The lengths.
const (
	Short   Length = iota // microseconds
	Long                  // any time, on the device
	Stalled               // any time, for another stream or the host, which can block a hardware queue that streams share
)

// What a stream may have after its latest number. Any makes its end the next number, which only a new event reaches.
const (
	unseenWork  = 1 << iota
	unseenShort // an allocation
	unseenFrees // that no synchronize has told the driver's pools of
	oneNumber
)

// Stream is a stream's record.
type Stream struct {
	device   *Device
	kind     Kind
	opened   cuda.Stream // the handle that it was opened with, to name it by
	serial   uint64      // unlike that, no other stream's
	exposed  atomic.Bool
	state    atomic.Uint64 // the latest number, and below it what is unseen; written with the submit lock held
	finished atomic.Uint64 // the watermark

	submitting submitLock  // the submit lock: guards this group, and is held for each call that takes the handle
	Handle     cuda.Stream // 0 once the stream has ended
	guests     int         // calls in progress that submit work without numbering it
	paused     bool        // by a capture of ours, so that no work is real
	admitted   bool        // within TryQuick, with pass
	pass       admit.Pass
	followed   Point               // the latest that it was made to wait for
	latest     [Stalled + 1]uint64 // the number of the last submission of each length
	suspects   suspects

	mu      sync.Mutex     // guards marks and failures
	marks   []*mark        // oldest first
	gone    bool           // its handle may have been destroyed
	telling sync.WaitGroup // the calls that are telling the pools of its frees
	failures
}

// The default stream waits for every blocking stream of its context, so using it destroys a capture on one of them.
// Every Device of a GPU has the same default stream, so this state is the process's.
var defaultStreams struct {
	sync.RWMutex              // held for reading to use a default stream, and for writing as a blocking stream enters a capture
	guests       atomic.Int32 // of all of them
}

// Open starts a stream's record. It holds the device until its work has finished, unless it is internal.
func (s *Stream) Open(d *Device, handle cuda.Stream, kind Kind) {
	s.device, s.Handle, s.opened, s.kind = d, handle, handle, kind
	if kind == Wrapped || kind == Blocking {
		s.Expose()
	}
	if kind != Internal {
		d.add(s)
	}
}

// Kind returns the stream's kind.
func (s *Stream) Kind() Kind { return s.kind }

// Lock takes the submit lock, for a caller that will not use the handle.
func (s *Stream) Lock() { s.submitting.Lock() }

// Unlock follows Lock.
func (s *Stream) Unlock() { s.submitting.Unlock() }

// Enter takes the submit lock. Leave must follow, unless it fails.
func (s *Stream) Enter() error {
	s.submitting.Lock()
	return s.enterLocked()
}

func (s *Stream) enterLocked() error {
	if s.kind != Default {
		return nil
	}
	return s.enterDefault()
}

func (s *Stream) enterDefault() (err error) {
	defaultStreams.RLock()
	if s.Handle == 0 {
		return nil
	}
	s.Expose() // only now, since an event in it holds up other code's streams
	if err = s.refuseDefault(); err != nil {
		s.Leave()
	}
	return err
}

func (s *Stream) refuseDefault() error {
	_, err := s.askCapture()
	if errors.Is(err, cuda.ErrStreamCaptureImplicit) {
		return misuse.Errorf(misuse.ErrCapturing, "a blocking stream is being captured, which using the default stream would destroy; use Device.NewStream")
	}
	return err
}

// Leave follows Enter.
func (s *Stream) Leave() {
	if s.kind == Default {
		defaultStreams.RUnlock()
	}
	s.submitting.Unlock()
}

// TryQuick is Enter for a caller that calls the driver itself. It reports false where that would not do, as under an observer,
// or would have to wait for the lock. LeaveQuick must follow otherwise.
func (s *Stream) TryQuick() bool {
	if s.kind >= Default || s.device == nil || s.Observed() || !s.submitting.TryLock() {
		return false
	}
	if s.admitted = s.Handle != 0 && s.device.Streams() > driver.MaxCallers && !s.paused; s.admitted {
		s.pass = s.device.Callers.Enter()
	}
	return true
}

// LeaveQuick follows TryQuick.
func (s *Stream) LeaveQuick() {
	if s.admitted {
		s.device.Callers.Leave(s.pass)
	}
	s.submitting.Unlock()
}

// Uncaptured reports, within TryQuick, whether the stream is known to have a handle that nobody is capturing.
func (s *Stream) Uncaptured() bool {
	return s.Handle != 0 && !s.paused && (!s.exposed.Load() || s.askUncaptured())
}

func (s *Stream) askUncaptured() bool {
	status, err := cuda.StreamIsCapturing(s.Handle)
	if settled, _ := s.device.Settled(err); settled {
		driver.Warn(err)
	}
	return err == nil && status == cuda.StreamCaptureStatusNone
}

// MayBeCaptured is Capturing for a caller that holds no lock, and cannot fail.
func (s *Stream) MayBeCaptured() bool {
	s.Lock()
	defer s.Unlock()
	capturing, err := s.Capturing()
	driver.Warn(err)
	return capturing || err != nil
}

// Exposed reports whether other code has the handle.
func (s *Stream) Exposed() bool { return s.exposed.Load() }

// The methods below need the submit lock.

// Call makes a driver call that takes the handle.
func (s *Stream) Call(how driver.How, f func() error) error {
	switch {
	case s.paused: // a failure for want of a context would ruin the capture
		how |= driver.Bound | driver.Often
	case s.kind == Default: // whose handle means that of the current context
		how |= driver.Bound
	case s.kind == Internal:
		how |= driver.Relaxed
	case s.device.Streams() > driver.MaxCallers: // each has one caller at most
		how |= driver.Admitted
	}
	return s.device.Call(how, f)
}

// Next returns the point that the next submission will be.
func (s *Stream) Next() Point { return Point{s, s.state.Load()/oneNumber + 1} }

// Advance numbers a submission, also one that fails, which may run all the same.
func (s *Stream) Advance(length Length) Point {
	number := s.state.Add(oneNumber) / oneNumber
	s.latest[length] = number
	return Point{s, number}
}

// Behind returns how long the work may be that the next submission comes after.
func (s *Stream) Behind() Length {
	switch finished := s.finished.Load(); {
	case finished < s.latest[Stalled]:
		return Stalled
	case finished < s.latest[Long] || s.state.Load()&unseenWork != 0:
		return Long
	}
	return Short
}

// Freed notes that the stream may have freed pool memory. A pool gives that to other streams without a search, and back to the
// system, only after one of the driver's own waits.
func (s *Stream) Freed() {
	if !s.paused && s.Handle != 0 && s.state.Load()&unseenFrees == 0 {
		s.state.Or(unseenFrees)
	}
}

// Allocated is Advance for short work whose point is the stream's end. A run of such work writes nothing.
func (s *Stream) Allocated() {
	if s.state.Load()&unseenShort == 0 {
		s.state.Or(unseenShort)
	}
}

// Expose notes that other code has the handle from now on.
func (s *Stream) Expose() {
	if !s.exposed.Load() {
		s.exposed.Store(true)
		s.setUnseen()
	}
}

// Guest notes that a call which submits another library's work begins, or with -1 that it ends.
func (s *Stream) Guest(change int) {
	if s.guests += change; s.kind == Default {
		defaultStreams.guests.Add(int32(change))
	}
	s.setUnseen()
}

// Guests returns how many such calls are in progress.
func (s *Stream) Guests() int { return s.guests }

func (s *Stream) setUnseen() {
	if (s.guests > 0 || s.exposed.Load()) && !s.paused && s.Handle != 0 {
		s.state.Or(unseenWork)
	} else {
		s.state.And(^uint64(unseenWork))
	}
}

func (s *Stream) askCapture() (status cuda.StreamCaptureStatus, err error) {
	var how driver.How
	if s.kind == Default {
		how = driver.Bound
	}
	err = s.device.Call(how, func() (err error) {
		status, err = cuda.StreamIsCapturing(s.Handle)
		return err
	})
	return status, err
}

// Capturing reports whether anyone is capturing the stream.
func (s *Stream) Capturing() (bool, error) {
	if s.paused || !s.exposed.Load() || s.kind == Default || s.Handle == 0 {
		return s.paused, nil
	}
	status, err := s.askCapture()
	return status != cuda.StreamCaptureStatusNone, err
}

// RefuseCapture returns an error that says why, if anyone is capturing the stream.
func (s *Stream) RefuseCapture(why string) error {
	capturing, err := s.Capturing()
	if capturing {
		return misuse.Errorf(misuse.ErrCapturing, "%s", why)
	}
	return err
}

// Pause puts the stream into a capture of ours, by the driver call that does so. Its real work can be waited for meanwhile.
func (s *Stream) Pause(begin func() error) error {
	if s.kind == Blocking {
		defaultStreams.Lock()
		defer defaultStreams.Unlock()
	}
	if s.guests > 0 || s.kind == Blocking && defaultStreams.guests.Load() > 0 {
		return misuse.Errorf(misuse.ErrCapturing, "a stream cannot enter a capture while a call of Do is submitting work that it is ordered with")
	}
	s.paused = true
	err := s.seal()
	if err == nil {
		err = s.Call(0, begin)
	}
	if err != nil {
		s.Resume()
	}
	return err
}

// Resume follows the end of the capture.
func (s *Stream) Resume() {
	s.paused = false
	s.setUnseen()
}

// seal fixes the stream's end, and sees to it that there is an event for that.
func (s *Stream) seal() error {
	if s.state.Load()&unseenWork != 0 {
		s.state.Add(oneNumber - unseenWork) // in one step, so that no end is handed out that is further on
	}
	return s.Mark(s.End())
}

// Close ends the stream and leaves the submit lock, which the caller took with Lock. then is called once the work has finished,
// on another goroutine if that takes a wait. The handle of a wrapped stream is not used after Close has returned.
func (s *Stream) Close(then func() error) error {
	seal := s.seal
	if s.kind == Default && s.exposed.Load() {
		seal = func() error {
			defaultStreams.RLock()
			defer defaultStreams.RUnlock()
			if err := s.refuseDefault(); err != nil {
				return err
			}
			return s.seal()
		}
	}
	err := driver.Twice(seal)
	if errors.Is(err, misuse.ErrCapturing) && s.kind != Wrapped && s.kind != Blocking {
		s.Unlock()
		time.AfterFunc(captureInterval, func() {
			s.Lock()
			driver.Warn(s.Close(then))
		})
		return nil
	}
	s.state.And(^uint64(oneNumber - 1))
	end := s.End()
	s.Handle, s.followed = 0, Point{}
	s.Unlock()
	if s.kind == Wrapped || s.kind == Blocking {
		s.giveUpHandle()
	}
	if s.kind == Blocking {
		s.device.defaultStream.Inherit(end.History())
	}
	finish := func() error {
		s.finished.Store(math.MaxUint64)
		err := s.prune()
		s.giveUpHandle()
		s.device.remove(s, end.History().Err())
		s.SetProbe(nil)
		return errors.Join(err, then(), s.device.Release())
	}
	if end.Finished() || !end.marked() { // where no event can be recorded, the context is ruined and nothing runs
		return errors.Join(err, finish())
	}
	j := &job{points: []Point{end}, run: finish}
	if s.device.start(j); s.device.Refs.Closed() { // the program may be about to end, and no Close of the device is left to wait
		s.device.jobs.awaitPatiently(context.Background(), func(other *job) bool { return other == j })
	}
	return err
}
