//go:build amd64 || arm64

package bigstack

import (
	"runtime"
	"sync"
	"testing"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
)

func TestCSeesTheWholeStack(t *testing.T) {
	var self func() uintptr
	var attributesOf func(uintptr, *attributes) int32
	var sizeOf func(*attributes, *uint64) int32
	purego.RegisterLibFunc(&self, purego.RTLD_DEFAULT, "pthread_self")
	purego.RegisterLibFunc(&attributesOf, purego.RTLD_DEFAULT, "pthread_getattr_np")
	purego.RegisterLibFunc(&sizeOf, purego.RTLD_DEFAULT, "pthread_attr_getstacksize")
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			a, size := new(attributes), new(uint64)
			err := Run(func() {
				runtime.GC()
				attributesOf(self(), a)
				sizeOf(a, size)
			})
			assert.GreaterOrEqual(t, *size, uint64(Size), err)
		})
	}
	wg.Wait()
	assert.Empty(t, jobs.waiting)
}
