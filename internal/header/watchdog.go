package header

import (
	"fmt"
	"runtime/metrics"
	"time"

	"github.com/cudagen/cudagen/internal/model"
)

const (
	maxTime   = 8 * time.Second * slowdown
	maxMemory = 480 << 20 // one more allocation may double it before the next look
)

// watchdog backs up the limits on text: cc's type checker takes quadratic or exponential time on some small inputs.
type watchdog struct {
	started time.Time
	time    time.Duration
	memory  int64
}

// run returns what parse does, or gives up on it. cc cannot be interrupted, so its goroutine is then left behind
// for a command that is about to exit.
func (w watchdog) run(name string, parse func() (*model.Release, error)) (*model.Release, error) {
	var release *model.Release
	done := make(chan error, 1)
	before := memoryInUse()
	go func() {
		var err error
		release, err = parse()
		done <- err
	}()
	for tick := time.Tick(10 * time.Millisecond); time.Since(w.started) < w.time; {
		select {
		case err := <-done:
			return release, err
		case <-tick:
			if memoryInUse()-before > w.memory {
				return nil, fmt.Errorf("%s: parsing takes more than the limit of %d MiB of memory", name, w.memory>>20)
			}
		}
	}
	return nil, fmt.Errorf("%s: reading and parsing take longer than the limit of %v", name, w.time)
}

func memoryInUse() int64 {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
}
