package goroutine

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestIDIsThatOfADump(t *testing.T) {
	assert.Equal(t, record() != nil, place() >= 0, "the number was not found in the runtime's record")
	var all sync.WaitGroup
	for range 100 {
		all.Go(func() {
			assert.NotZero(t, ID())
			assert.Equal(t, fromDump(), ID())
		})
	}
	all.Wait()
}
