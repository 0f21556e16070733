package core

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

func TestBlocksFillWholeCacheLines(t *testing.T) {
	assert.Equal(t, uintptr(3*64), unsafe.Sizeof(block{}))
}
