package timeline

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/observe"
)

var running struct {
	sync.Mutex                              // guards changes of list
	list       atomic.Pointer[[]*Recording] // nil for none, so that a span then costs one load
}

func setRunning(r *Recording, runs bool) {
	running.Lock()
	defer running.Unlock()
	var list []*Recording
	if old := running.list.Load(); old != nil {
		list = slices.DeleteFunc(slices.Clone(*old), func(other *Recording) bool { return other == r })
	}
	if runs {
		list = append(list, r)
	}
	if len(list) == 0 {
		running.list.Store(nil)
	} else {
		running.list.Store(&list)
	}
}

// Span is a stretch of a goroutine's time that has a name, such as a request. The zero value is one that nothing records.
type Span struct{ records []*record }

// Begin starts a span in every recording that is running. With none it does nothing, so leave it in:
//
//	defer timeline.Begin("search").End()
//
// The work that the goroutine submits until the span ends carries its name, and so do its waits.
func Begin(name string) (s Span) {
	if list := running.list.Load(); list != nil {
		for _, r := range *list {
			if e := r.add(spans, nil, observe.Op{Name: name}, 0, nil); e != nil {
				s.records = append(s.records, e)
			}
		}
	}
	return s
}

// End ends the span. Any goroutine may call it, and only the first call counts.
func (s Span) End() {
	for _, e := range s.records {
		e.End(nil)
	}
}
