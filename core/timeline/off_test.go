package timeline

import (
	"testing"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/internal/order"
)

// BenchmarkOff is all that a launch does for a timeline that is not being recorded.
func BenchmarkOff(b *testing.B) {
	coretest.Load(b)
	device := must(core.OpenDevice(0))
	defer device.Close()
	stream := must(order.OwnStream(device))
	defer stream.Device().Drop()
	for b.Loop() {
		if stream.Observed() {
			b.Fatal("the device is being recorded")
		}
	}
}
