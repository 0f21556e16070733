package collective

import (
	"time"

	"github.com/cudagen/cudagen/core"
)

// Apart keeps this process's ranks from seeing those of others, as if it were on a machine of its own.
func Apart(folder string) { presenceFolder = folder }

// StopWatching keeps the groups that are joined until resume is called from looking for failures, as in a process that stands still.
func StopWatching() (resume func()) {
	usual := watchPeriod
	watchPeriod = time.Hour
	return func() { watchPeriod = usual }
}

// AverageUnrefused asks NCCL for an average in place, whatever the type.
func AverageUnrefused[T Number](g *Group, s *core.Stream, x core.Buffer[T]) error {
	o := reducing(allReduce, s, x, x, Average, 0)
	o.group = g
	return submit([]*Group{g}, []operation{o})
}
