package kernelargs

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func planOf(args ...any) *Plan {
	p := new(Plan)
	for _, word := range Words(args) {
		p.Add(Slot{Type: word.Type, Size: word.GoType().Size()})
	}
	return p
}

func (f *Frame) fill(plan *Plan, args []any) {
	f.LayOut(plan)
	for i, word := range Words(args) {
		plan.Slots[i].Copy(f.Pointers[i], word.Data)
	}
}

func TestAFrameHoldsEachValueAligned(t *testing.T) {
	args := []any{int8(-3), [3]uint32{1, 2, 3}, 2.5}
	plan := planOf(args...)
	assert.True(t, plan.Matches(Words(args)))
	assert.False(t, plan.Matches(Words(args[:2])))
	assert.False(t, plan.Matches(Words([]any{uint8(3), args[1], 2.5})))
	var f Frame
	f.fill(plan, args)
	require.Len(t, f.Pointers, 3)
	packed := []any{*(*int8)(f.Pointers[0]), *(*[3]uint32)(f.Pointers[1]), *(*float64)(f.Pointers[2])}
	assert.Equal(t, args, packed)
	for _, p := range f.Pointers {
		assert.Zero(t, uintptr(p)%8)
	}

	padded := planOf(int32(0))
	padded.Pad()
	f.fill(padded, []any{int32(7)})
	assert.EqualValues(t, 7, *(*int64)(f.Pointers[0]), "a parameter that is wider reads zeros, and not the last launch's values")
	assert.Zero(t, *(*[4096]byte)(f.Pointers[1000]))
}
