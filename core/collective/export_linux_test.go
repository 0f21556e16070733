package collective

import "time"

// Apart keeps this process's ranks from seeing those of others, as if it were on a machine of its own.
func Apart(folder string) { rollFolder = folder }

// StopWatching keeps the groups that are joined until resume is called from looking for failures, as in a process that stands still.
func StopWatching() (resume func()) {
	usual := watchPeriod
	watchPeriod = time.Hour
	return func() { watchPeriod = usual }
}
