package timeline

import (
	"cmp"
	"slices"
	"time"
)

// The device's clock is taken to gain or lose at most one part in so many against the host's.
const drift = 10_000

// No work starts sooner after its call. Perfetto drops an arrow whose two ends are at the same time.
const leastDelay = 200 * time.Nanosecond

// moment is a time on the device's clock, and the earliest that it can be on the host's.
type moment struct {
	at       *time.Duration
	earliest time.Duration
}

// toHost moves times from the device's clock to the host's. No work starts before it was submitted, and on an idle stream it starts within
// microseconds. So each time becomes the earliest that all the bounds and the drift allow, which keeps their order.
func toHost(moments []moment) {
	slices.SortFunc(moments, func(a, b moment) int { return cmp.Compare(*a.at, *b.at) })
	offsets := make([]float64, len(moments))
	for i, m := range moments {
		if offsets[i] = float64(m.earliest - *m.at); i > 0 {
			offsets[i] = max(offsets[i], offsets[i-1]-float64(*m.at-*moments[i-1].at)/drift)
		}
	}
	for i := len(moments) - 2; i >= 0; i-- {
		offsets[i] = max(offsets[i], offsets[i+1]-float64(*moments[i+1].at-*moments[i].at)/drift)
	}
	for i, m := range moments {
		*m.at += time.Duration(offsets[i])
	}
}
