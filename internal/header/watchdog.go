package header

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	// The largest input that the other limits admit takes about a fifth of its time, and a small one is refused soon.
	baseTime  = 8 * time.Second * slowdown
	tokenTime = 20 * time.Microsecond * slowdown
	maxMemory = 480 << 20 // one more allocation may double it before the next look
)

// Budget is the work that may go into one source. It backs up the limits on text: cc's type checker takes quadratic or
// exponential time on some small inputs. It counts CPU time, which the machine's load does not add to.
// The zero Budget is a whole one.
type Budget struct {
	Time   time.Duration // the limit, if it is not the usual one
	memory int64
	spent  time.Duration
	tokens atomic.Int64 // of the largest header so far, with all that it includes
}

func (b *Budget) limit() time.Duration {
	return cmp.Or(b.Time, baseTime+time.Duration(b.tokens.Load())*tokenTime)
}

// Spend returns what work does, or gives up on it. cc cannot be interrupted, so its goroutine is then left behind
// for a command that is about to exit.
func Spend[T any](b *Budget, name string, work func() (T, error)) (none T, _ error) {
	type outcome struct {
		value T
		err   error
		took  time.Duration
	}
	memory, before := cmp.Or(b.memory, maxMemory), memoryInUse()
	clocks, done := make(chan func() time.Duration), make(chan outcome, 1)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		now := threadClock()
		start := now()
		clocks <- func() time.Duration { return now() - start }
		value, err := work()
		done <- outcome{value, err, now() - start}
	}()
	for used, tick := <-clocks, time.Tick(10*time.Millisecond); b.spent+used() < b.limit() || len(done) > 0; {
		select {
		case o := <-done:
			b.spent += o.took
			return o.value, o.err
		case <-tick:
			if memoryInUse()-before > memory {
				return none, fmt.Errorf("%s: parsing takes more than the limit of %d MiB of memory", name, memory>>20)
			}
		}
	}
	return none, fmt.Errorf("%s: reading and parsing take longer than the limit of %v of CPU time", name, b.limit().Round(10*time.Millisecond))
}

func memoryInUse() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
}
