package gpu

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// A meeting is where the threads of a block or of a warp wait for each other.
type meeting struct {
	first, last *thread
	arrived     int
	round       int
	// Threads can arrive for the next round while others have yet to leave this one, but no further ahead than that.
	edges [2]edge
}

type warp struct {
	meeting
	live int // lanes that have not ended
}

// A request is what a thread brings to a meeting, and takes from it.
type request struct {
	operation    string
	site         uintptr // of a Sync
	word, wanted uint64
	lanes        uint32 // whose word is the wanted one
	from         int    // the lane whose given bytes are to be taken
	given, taken [4]uint64
	absent       bool // that lane has ended
	blamed       bool // for a barrier that others have not reached
}

const shuffleOperation = "Shuffle"

// A misuse is a meeting that would hang a GPU or give wrong results there.
type misuse struct {
	operation, other string
	site, otherSite  uintptr
	block            Dim3
	place            string // in the user's code, of a function that not all have called
}

func (m *meeting) releaseForEver() {
	m.edges[0].release()
	m.edges[1].release()
}

func lineOf(site uintptr) (file string, line int) {
	return runtime.FuncForPC(site - 1).FileLine(site - 1)
}

//go:norace
func (t *thread) sync(site uintptr) {
	t.request.operation, t.request.site = "Sync", site
	t.meetInOrder(&t.block.barrier)
	if t.request.blamed {
		t.request.blamed = false
		t.blame("this barrier")
	}
}

//go:norace
func (t *thread) syncWarp() {
	t.request.operation = "SyncWarp"
	t.meetInOrder(t.warp())
}

//go:norace
func (t *thread) lanesWith(operation string, word, wanted uint64) uint32 {
	t.request.operation, t.request.word, t.request.wanted = operation, word, wanted
	t.meet(t.warp())
	return t.request.lanes
}

//go:norace
func (t *thread) shuffle(dst, src []byte, from int) {
	r := &t.request
	for len(src) > 0 {
		r.operation, r.from = shuffleOperation, from
		n := copy(bytesOf(&r.given), src)
		t.meet(t.warp())
		if r.absent && t.rank-t.rank%WarpSize+from < t.block.size && calledBy("WarpScan", "WarpReduce") {
			t.blame("this operation of a warp")
		}
		copy(dst, bytesOf(&r.taken))
		dst, src = dst[n:], src[n:]
	}
}

func (t *thread) warp() *meeting { return &t.block.warps[t.rank/WarpSize].meeting }

//go:norace
func (t *thread) meetInOrder(m *meeting) {
	e := &m.edges[m.round&1] // the round cannot end without this thread
	e.release()
	t.meet(m)
	e.acquire()
}

//go:norace
func (t *thread) meet(m *meeting) {
	b := t.block
	if b.lock(); b.launch.abandoned.Load() {
		b.unlock()
		panic(afterPanic)
	}
	if t.next = nil; m.first == nil {
		m.first = t
	} else {
		b.compare(&m.first.request, &t.request, m == &b.barrier)
		m.last.next = t
	}
	m.last = t
	m.arrived++
	b.waiting++
	b.settle(&b.warps[t.rank/WarpSize])
	if len(t.wake) == 0 {
		b.startOne()
	}
	b.mu.Unlock()
	<-t.wake
	show()
}

//go:norace
func (b *block) compare(r, other *request, bySite bool) {
	switch {
	case r.operation != other.operation:
		b.report(misuse{operation: r.operation, other: other.operation})
	case bySite && r.site != other.site: // inlining copies a call
		file, line := lineOf(r.site)
		if otherFile, otherLine := lineOf(other.site); file != otherFile || line != otherLine {
			b.report(misuse{site: r.site, otherSite: other.site})
		}
	}
}

//go:norace
func (b *block) report(m misuse) {
	m.block = b.position
	b.launch.misuse.CompareAndSwap(nil, &m)
}

// blame reports a call that other threads have returned without making. Only the thread itself can see where its caller is.
func (t *thread) blame(what string) {
	p := t.describe("")
	m := &misuse{operation: what, place: p.File + ":" + strconv.Itoa(p.Line), block: t.blockPosition}
	hide()
	defer show()
	t.launch.misuse.CompareAndSwap(nil, m)
}

// calledBy reports whether one of these generic functions of this package is among the nearest callers.
func calledBy(names ...string) bool {
	pcs := make([]uintptr, 4)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(3, pcs)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(frame.Function, ownFunctions+name+"[") }) {
			return true
		}
	}
	return false
}

// settle ends the meetings that are complete, now that a lane of w has arrived or ended. Those that never can be, it reports and ends too.
//
//go:norace
func (b *block) settle(w *warp) {
	if b.waiting == 0 {
		return
	}
	if w.arrived > 0 && w.arrived == w.live {
		w.exchange()
		b.open(&w.meeting)
	}
	if b.waiting == 0 || b.waiting+b.ended < b.size {
		return
	}
	if b.barrier.arrived == b.waiting {
		b.barrier.first.request.blamed = b.returned > 0
		b.open(&b.barrier)
		return
	}
	for i := range b.warps {
		if w := &b.warps[i]; w.arrived > 0 {
			b.report(misuse{operation: w.first.request.operation, other: "Sync"})
			w.exchange()
			b.open(&w.meeting)
		}
	}
}

//go:norace
func (w *warp) exchange() {
	var lanes [WarpSize]*request
	for t := w.first; t != nil; t = t.next {
		lanes[t.rank%WarpSize] = &t.request
	}
	var previous *request
	for t := w.first; t != nil; t = t.next {
		switch r := &t.request; {
		case r.operation == shuffleOperation && lanes[r.from] != nil:
			r.taken, r.absent = lanes[r.from].given, false
		case r.operation == shuffleOperation:
			r.taken, r.absent = [4]uint64{garbage, garbage, garbage, garbage}, true
		case previous != nil && previous.wanted == r.wanted:
			r.lanes = previous.lanes
		default:
			r.lanes, previous = 0, r
			for lane, other := range &lanes {
				if other != nil && other.word == r.wanted {
					r.lanes |= 1 << lane
				}
			}
		}
	}
}

//go:norace
func (b *block) open(m *meeting) {
	t := m.first
	b.waiting -= m.arrived
	m.first, m.arrived = nil, 0
	m.round++
	for ; t != nil; t = t.next { // a thread changes its next only with the lock
		t.wake <- struct{}{}
	}
}

func (m *misuse) explain() error {
	block := fmt.Sprintf("block (%d, %d, %d)", m.block.X, m.block.Y, m.block.Z)
	if m.place != "" {
		return fmt.Errorf("gpu: %s: not all threads of %s reach %s, since some have returned; all must make the call", m.place, block, m.operation)
	}
	if m.site == 0 {
		return fmt.Errorf("gpu: in %s, some lanes of a warp wait in %s and others in %s; all that have not returned must make the same call", block, m.operation, m.other)
	}
	file, line := lineOf(m.site)
	otherFile, otherLine := lineOf(m.otherSite)
	return fmt.Errorf("gpu: %s:%d: not all threads of %s reach this barrier, since some wait at %s:%d; all must make the same call of Sync",
		file, line, block, otherFile, otherLine)
}
