// This program calls the invented release as it is generated with no overrides. It prints whatever goes wrong.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"example.com/user/cuda"
	"github.com/ebitengine/purego"
)

var (
	succeeded int
	reviewed  = func() {}
)

func ok(err error) {
	if succeeded++; err != nil {
		_, file, line, _ := runtime.Caller(1)
		fmt.Printf("%s:%d: %v\n", file, line, err)
	}
}

// show gives the results of a call as text, and same compares such a text.
func show(values ...any) string { return "[" + strings.TrimSuffix(fmt.Sprintln(values...), "\n") + "]" }

func same(got, want string) {
	if got != "["+want+"]" {
		_, file, line, _ := runtime.Caller(1)
		fmt.Printf("%s:%d: got %s, want [%s]\n", file, line, got, want)
	}
}

// outcome is "called" or "refused" if the errors of all calls agree.
func outcome(a, b error) string {
	_, refusedA := errors.AsType[*cuda.VersionError](a)
	_, refusedB := errors.AsType[*cuda.VersionError](b)
	switch {
	case a == nil && b == nil:
		return "called"
	case refusedA && refusedB:
		return "refused"
	}
	return show(a, b)
}

func main() {
	ok(cuda.Load(os.Args[1]))
	fmt.Printf("old %s, new %s\n",
		outcome(cuda.MemFree(64), cuda.MemAdviseV2(0, 0, 0, cuda.MemLocation{Type: 1, ID: 5})),
		outcome(cuda.MemFreeCUDA13_5(64, 9), cuda.MemAdviseV2CUDA13_5(0, 0, 0, cuda.MemLocationCUDA13_5{Type: 1, ID: 5})))
	if os.Getenv("RELEASE") != "13050" {
		return
	}
	same(show(cuda.CallCount()), "2 <nil>")
	succeeded = 0
	byValue()
	fmt.Println(succeeded, "by value")
	scalars()
	records()
	pointers()
	fmt.Println("raw")
	reviewed()
}

func scalars() {
	ok(cuda.CtxSynchronizeV3(3))
	same(show(cuda.CtxSynchronizeV3(4)), "cuda: cuCtxSynchronize_v3: CUDA_ERROR_INVALID_VALUE")
	same(show(cuda.CtxSynchronize()), "cuda: the driver of CUDA 13.5 does not export cuCtxSynchronize")
	ok(cuda.StreamFunc(cuda.MemAllocConst))
	ok(cuda.Scalars(true, -3, 65535, 0.1, cuda.WideHigh, 2.5, cuda.StreamTop))
	same(show(cuda.Integers(0, -1, -2, -3, -4, -5, -6, -7, -8, -9, -10, -11, -12, -13, -14, -15, -16, -17, -18, -19, -20, -21, -22, 1<<40)), "1099511627776 <nil>")
	same(show(cuda.Reals(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13)), "-0.1 <nil>")
	ok(cuda.ReturnNothing(-7))
	same(show(cuda.ReturnInt()), "-7 <nil>")
	same(show(cuda.ReturnTiny(0x1fe)), "-2 <nil>")
	same(show(cuda.ReturnBool(256)), "true <nil>")
	same(show(cuda.ReturnBool(512)), "false <nil>")
	same(show(cuda.ReturnFloat(5)), "2.5 <nil>")
	same(show(cuda.ReturnWide()), "CU_WIDE_HIGH <nil>")
}

func someBits() cuda.Bits {
	bits := cuda.Bits{After: 11}
	bits.SetA(5)
	bits.SetB(-9)
	bits.SetC(0xabcde)
	bits.SetTilt(cuda.TiltDown)
	return bits
}

func records() {
	bits := someBits()
	ok(cuda.BitsPass(bits))
	ok(cuda.BitsTurnRaw(&bits))
	same(show(bits.A(), bits.B(), bits.C(), bits.Tilt(), bits.After), "2 -64 1048575 CU_TILT_DOWN 11")

	packed := cuda.Packed{A: 3}
	*packed.B(), *packed.C() = 1.5, 8
	ok(cuda.PackedTurnRaw(&packed))
	same(show(unsafe.Sizeof(packed), *packed.B(), *packed.C()), "11 4.5 9")

	aligned := cuda.NewAligned()
	aligned.A = 6
	ok(cuda.AlignedTurnRaw(aligned))
	same(show(unsafe.Sizeof(*aligned), aligned.B), "64 6")

	list := (*cuda.Flexible)(unsafe.Pointer(new([4]int32)))
	list.Count = int32(copy(unsafe.Slice(list.Items(), 3), []int16{1, 20, 300}))
	same(show(cuda.FlexibleSumRaw(list)), "321 <nil>")
	ok(cuda.OddFrame(cuda.Four{A: [4]byte([]byte("abcd"))}, cuda.Three{A: [3]byte([]byte("efg"))}))
	var ticket cuda.Ticket
	for i := range ticket.A {
		ticket.A[i] = byte(i + 1)
	}
	ok(cuda.TicketPass(7, ticket, 9))

	var doubled uint64
	tight := cuda.Tight{Tag: 2}
	tight.SetWide(1 << 39)
	errLong, errTight := cuda.LongRaw(-1<<40, &doubled), cuda.TightTurnRaw(&tight)
	if runtime.GOOS == "windows" {
		same(show(errors.Is(errLong, errors.ErrUnsupported), errors.Is(errTight, errors.ErrUnsupported)), "true true")
	} else {
		same(show(errLong, doubled, errTight, tight.Tag, tight.Wide(), tight.On()), "<nil> 2199023255552 <nil> 2 549755813890 true")
	}
}

func pointers() {
	kept, err := cuda.ReturnPointerRaw()
	same(show(*kept, err), "-7 <nil>")
	name, err := cuda.ReturnStringRaw(1)
	same(show(unsafe.String(name, 6), err), "widget <nil>")

	var n int32
	ok(cuda.WidgetFindRaw(&n, unsafe.StringData("gear\x00")))
	same(show(n), "4")
	visitor := cuda.WidgetVisitorRaw(purego.NewCallback(func(name *byte, _ bool, data *int32) uintptr { return uintptr(*data) + uintptr(*name) }))
	ok(cuda.WidgetVisitRaw(visitor, unsafe.Pointer(new(int32(1000))), &n))
	same(show(n), fmt.Sprint(2000+'o'+'t'))
}
