package coretest

import (
	"bytes"
	"cmp"
	"slices"
	"sync"
	"unsafe"
)

// The race detector ignores C's memory, so under it a Go kernel works on copies of its buffers.

// A span is memory at an address of the simulator's.
type span struct {
	address uint64
	memory  []byte
}

func (s span) end() uint64 { return s.address + uint64(len(s.memory)) }

func (s span) overlaps(other span) bool { return s.address < other.end() && other.address < s.end() }

type heapCopies []span

func (c heapCopies) find(address uint64, _ int) unsafe.Pointer {
	s := c[slices.IndexFunc(c, func(s span) bool { return s.address <= address && address < s.end() })]
	return unsafe.Pointer(&s.memory[address-s.address])
}

// copied is the memory that running launches have copies of. Two that share some take turns, or one would undo the other's atomics.
var (
	copiedMu   sync.Mutex // guards copied
	copied     []span
	copiesGone = sync.NewCond(&copiedMu)
)

// copyToHeap gives spans that overlap one copy, with their alignment. finish writes back what has changed.
func copyToHeap(used []span) (copies heapCopies, finish func()) {
	spans := merge(used)
	inUse := func(s span) bool { return slices.ContainsFunc(spans, s.overlaps) }
	copiedMu.Lock()
	for slices.ContainsFunc(copied, inUse) {
		copiesGone.Wait()
	}
	copied = append(copied, spans...)
	copiedMu.Unlock()

	originals := make([][]byte, len(spans))
	for i, s := range spans {
		const alignment = 16
		room := make([]byte, len(s.memory)+alignment)
		room = room[(s.address-uint64(uintptr(unsafe.Pointer(&room[0]))))%alignment:][:len(s.memory)]
		copy(room, s.memory)
		copies, originals[i] = append(copies, span{s.address, room}), bytes.Clone(room)
	}
	return copies, func() {
		for i, s := range spans {
			writeChanges(s.memory, copies[i].memory, originals[i])
		}
		copiedMu.Lock()
		defer copiedMu.Unlock()
		copied = slices.DeleteFunc(copied, inUse)
		copiesGone.Broadcast()
	}
}

func merge(used []span) (merged []span) {
	slices.SortFunc(used, func(a, b span) int { return cmp.Compare(a.address, b.address) })
	for _, s := range used {
		if len(merged) == 0 || !merged[len(merged)-1].overlaps(s) {
			merged = append(merged, s)
		} else if last := &merged[len(merged)-1]; s.end() > last.end() {
			last.memory = unsafe.Slice(&last.memory[0], s.end()-last.address)
		}
	}
	return merged
}

// writeChanges leaves the other bytes alone, since a copy on another stream may have written them meanwhile.
//
//go:norace
func writeChanges(dst, changed, original []byte) {
	for i, b := range changed {
		if b != original[i] {
			dst[i] = b
		}
	}
}
