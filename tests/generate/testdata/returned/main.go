package main

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"unsafe"

	shape "example.com/user/cuda"
)

var checked int

// check compares a result with the pattern that C gave it. One that holds a status has that at an offset, and fails if it is not 0.
func check[T any](salt, statusAt int, fails bool, call func() (T, error)) {
	v, err := call()
	if fails != errors.Is(err, shape.ErrBusy) || !fails && err != nil {
		fmt.Printf("%T: the error is %v\n", v, err)
	}
	first, _ := shape.Mask()
	mask := unsafe.Slice(first, unsafe.Sizeof(v))
	for i, b := range unsafe.Slice((*byte)(unsafe.Pointer(&v)), unsafe.Sizeof(v)) {
		if want := byte(salt + 7*i); mask[i] != 0 && b != want && (statusAt < 0 || i < statusAt || i >= statusAt+4) {
			fmt.Printf("%T: byte %d is %d, and not %d\n", v, i, b, want)
			break
		}
	}
	checked++
}

func main() {
	if err := shape.Load(os.Args[1]); err != nil {
		panic(err)
	}
	_, version, _ := shape.Loaded()
	fmt.Println("version", version)
	random()
	fmt.Println(checked, "structs")

	fmt.Println(shape.Halve(8))
	half, err := shape.Halve(9)
	status, _ := errors.AsType[*shape.StatusError](err)
	plain, _ := errors.AsType[*shape.Error](err)
	fmt.Println(half, errors.Is(err, shape.ErrBadValue), status.Status.Line, plain.Func, err)
	fmt.Println(shape.List(0))
	fmt.Println(shape.List(1))

	units, _ := shape.Units("aé😀")
	greeting, _ := shape.Greeting()
	copied, _ := shape.Copy("é😀z")
	next, _ := shape.Next('é')
	fmt.Printf("%d %+q %+q %+q\n", units, greeting, copied, rune(next))
	last, err := shape.Read(shape.Label{Name: [3]shape.WChar{1, 2, 3}})
	nanoseconds, other := shape.Nanoseconds(shape.Timespec{TvSec: 2, TvNsec: 5})
	fmt.Println(last, errors.Is(err, errors.ErrUnsupported), nanoseconds, errors.Is(other, errors.ErrUnsupported))
	fmt.Println("allocations", testing.AllocsPerRun(100, func() { _, _ = shape.Halve(8) }))
}
