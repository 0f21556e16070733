package user

import (
	"testing"

	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/examples/cpp/vector"
)

func TestLeak(t *testing.T) {
	device := coretest.Device(t)
	must(device.NewStream(nil))
	check(must(vector.Load(device)).Preload())
}
