// Package goroutine gives the number by which stack dumps and `go tool trace` know the calling goroutine.
//
// The runtime tells it only in the text of a dump, which takes microseconds under a lock of the whole process. So it is read from the
// runtime's record of the goroutine, at the one place where several goroutines' records agree with their dumps.
package goroutine

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
)

// start is the first words of the runtime's record, which is longer.
type start [32]uint64

// ID returns the calling goroutine's number.
func ID() uint64 {
	if i := place(); i >= 0 {
		return record()[i]
	}
	return fromDump()
}

// place returns the word of a record that has the number, or -1.
var place = sync.OnceValue(func() int {
	if record() == nil {
		return -1
	}
	var agreed [len(start{})]int
	const witnesses = 4
	for range witnesses {
		var done sync.WaitGroup
		done.Go(func() {
			id := fromDump()
			for i, word := range record() {
				if word == id {
					agreed[i]++
				}
			}
		})
		done.Wait()
	}
	i := slices.Index(agreed[:], witnesses)
	if slices.Contains(agreed[i+1:], witnesses) {
		return -1
	}
	return i
})

func fromDump() (id uint64) {
	text := make([]byte, 64)
	_, _ = fmt.Sscanf(string(text[:runtime.Stack(text, false)]), "goroutine %d", &id) // another form leaves 0, which no goroutine has
	return id
}
