package debug

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/misuse"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/report"
	"github.com/cudagen/cudagen/generated/cuda"
)

// GuardSize is the bytes on each side of a buffer, which keeps the alignment that the driver gives and a texture needs.
const GuardSize = 512

const (
	newByte, freedByte = 0xFF, 0xDD // the first is -1, or NaN
	guardWord          = 0xC0DEFAA4 // no byte is a likely value
	patterns           = 31
)

// pattern returns the word that fills a buffer's guards. Its low bits say how many bytes lie between the buffer's end and the next word.
// Buffers take the patterns in turn, or a copy that goes too far in two of them would write into one's guard what is there already.
func pattern(number uint32, size uint64) uint32 {
	return guardWord ^ number%patterns*0x040404 | uint32(-size%4)
}

// Padded returns how much memory a buffer takes with its guards.
func Padded(size uint64) uint64 { return size + -size%4 + 2*GuardSize }

// Guard is the guards of a buffer.
type Guard struct {
	base cuda.DevicePtr
	size uint64
	word uint32
	made *Site
}

// Overrun is the error of a write into a guard.
type Overrun struct {
	by, made *Site
	offset   int64
	size     uint64
}

func (o *Overrun) Error() string {
	who := o.by.What + ", launched at " + o.by.Line + ","
	if o.by.What == "" {
		who = "work that was not given the buffer"
	}
	return fmt.Sprintf("core: %v: %s wrote at byte %d of a buffer of %d bytes, which was allocated at %s", misuse.ErrRange, who, o.offset, o.size, o.made.Line)
}

// Unwrap makes the error match core.ErrRange.
func (o *Overrun) Unwrap() error { return misuse.ErrRange }

// Threads 0 to 127 look at the words before the buffer, 128 to 255 at those after it, and the last three at the bytes in between.
// Each puts right what it finds wrong, so that a write is reported once.
var checkPTX = fmt.Sprintf(`
.visible .entry %s(.param .u64 start, .param .u64 size, .param .u32 word, .param .align 8 .b8 report[32]) {
	.reg .pred p; .reg .b32 t, want, have, gap; .reg .b64 buffer, offset, n, at, flag, record, ticket, x;
	ld.param.u64 buffer, [start]; ld.param.u64 n, [size]; ld.param.u32 want, [word]; and.b32 gap, want, 3;
	mov.u32 t, %%tid.x; setp.ge.u32 p, t, 256;
	@p bra between;
	mul.wide.u32 offset, t, 4; sub.u64 offset, offset, %d;
	cvt.u64.u32 x, gap; add.u64 x, x, n; setp.ge.u32 p, t, 128;
	@p add.u64 offset, offset, x;
	add.u64 at, buffer, offset; ld.volatile.global.u32 have, [at]; setp.eq.u32 p, have, want;
	@p ret;
	st.volatile.global.u32 [at], want;
	bra wrong;
between:
	sub.u32 t, t, 256; setp.ge.u32 p, t, gap;
	@p ret;
	cvt.u64.u32 offset, t; add.u64 offset, offset, n; shr.u32 want, want, 8; and.b32 want, want, 255;
	add.u64 at, buffer, offset; ld.volatile.global.u8 have, [at]; setp.eq.u32 p, have, want;
	@p ret;
	st.volatile.global.u8 [at], want;
wrong:
	ld.param.u64 flag, [report]; ld.param.u64 record, [report+8]; ld.param.u64 ticket, [report+16];
	atom.global.exch.b64 x, [flag], ticket; setp.eq.u64 p, x, ticket;
	@p ret;
	ld.volatile.global.u64 x, [record]; setp.ne.u64 p, x, 0;
	@p ret;
	ld.param.u64 x, [report+24]; st.volatile.global.u64 [record+8], x;
	xor.b32 have, have, want; cvt.u64.u32 x, have;
	st.volatile.global.u64 [record+16], offset; st.volatile.global.u64 [record+24], x; st.volatile.global.u64 [record+32], n;
	membar.sys;
	st.volatile.global.u64 [record], ticket;
	ret;
}
`, checkKernel, GuardSize)

// Arm fills new memory of a padded size, and returns its guards. The stream's submit lock is held, here and below.
func (c *Checker) Arm(s *order.Stream, base cuda.DevicePtr, size uint64) (*Guard, error) {
	made, err := c.site("")
	if err != nil {
		return nil, err
	}
	g, inner := &Guard{base, size, pattern(c.guards.Add(1), size), made}, Padded(size)-2*GuardSize
	return g, s.Call(0, func() error {
		return errors.Join(
			cuda.MemsetD32Async(base, g.word, GuardSize/4, s.Handle),
			cuda.MemsetD8Async(base+GuardSize+cuda.DevicePtr(inner)-4, byte(g.word>>8), 4, s.Handle),
			cuda.MemsetD8Async(base+GuardSize, newByte, size, s.Handle),
			cuda.MemsetD32Async(base+GuardSize+cuda.DevicePtr(inner), g.word, GuardSize/4, s.Handle),
		)
	})
}

// unseen is blamed for what is found when a buffer is freed.
var unseen = new(Site)

// Check submits a check of guards, which follows a site's work. fill completes the argument through which that fails.
func (c *Checker) Check(s *order.Stream, g *Guard, by *Site, fill func(*report.Argument) error) error {
	tag, ok := by.tags.Load(g.made)
	if made := g.made; !ok {
		tag, _ = by.tags.LoadOrStore(made, report.NewTag(func(w report.Words) error {
			return &Overrun{by, made, int64(w[0]) + int64(bits.TrailingZeros64(w[1])/8), w[2]}
		}))
	}
	start, size, word, a := g.base+GuardSize, g.size, g.word, report.Argument{Tag: tag.(uint64)}
	if err := fill(&a); err != nil {
		return err
	}
	return s.Call(0, func() error {
		return cuda.LaunchKernel(c.check, 1, 1, 1, 2*GuardSize/4+3, 1, 1, 0, s.Handle,
			[]unsafe.Pointer{unsafe.Pointer(&start), unsafe.Pointer(&size), unsafe.Pointer(&word), unsafe.Pointer(&a)}, nil)
	})
}

// Retire checks the guards of memory that is about to be freed, and fills it.
func (c *Checker) Retire(s *order.Stream, g *Guard, fill func(*report.Argument) error) error {
	return errors.Join(c.Check(s, g, unseen, fill), s.Call(0, func() error { return cuda.MemsetD8Async(g.base, freedByte, Padded(g.size), s.Handle) }))
}

// Trim returns memory that reaches to the end of an allocation without the guard there, and what a cache has added behind that.
func Trim(memory []byte) []byte {
	const mostAdded = 1 << 20
	end := len(memory) - int((uintptr(unsafe.Pointer(unsafe.SliceData(memory)))+uintptr(len(memory)))%4)
	for at := end - GuardSize; at >= max(end-GuardSize-mostAdded, 0); at -= 4 {
		if last := binary.LittleEndian.Uint32(memory[at+GuardSize-4:]); last&^3 == pattern((last^guardWord)>>2&31, 0) {
			return memory[:max(at-int(last&3), 0)]
		}
	}
	return memory
}
