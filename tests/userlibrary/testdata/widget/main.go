package main

import (
	"errors"
	"fmt"
	"testing"

	"example.com/user/widget"
	"github.com/cudagen/cudagen/generated/cuda"
)

func main() {
	_, version, err := widget.Loaded()
	fmt.Println("version", version, err)
	plan, err := widget.Create(widget.NewConfig())
	fmt.Println("stamped", plan, err)
	_, err = widget.Create(&widget.Config{})
	fmt.Println("not stamped", errors.Is(err, widget.ErrBadValue), err)
	sum, err := widget.Echo(plan, cuda.Stream(20), cuda.DevicePtr(3))
	fmt.Println("shared types", sum, err)
	size, err := widget.GetSizes()
	fmt.Println("room", size, err)
	sum, err = widget.Read([]byte("abcdef")[:3])
	fmt.Println("terminated", sum, err)

	alpha, result := 1+2i, 10i
	err = widget.Add(widget.ModeHost, 1, 2, 3, 4, 5, 2, widget.OnHost(&alpha), widget.OnHost(&result))
	fmt.Println("host", alpha, result, err)
	fmt.Println("device", widget.Add(widget.ModeDevice, 1, 2, 3, 4, 5, 2, widget.OnDevice[complex128](4096), widget.OnDevice[complex128](8192)))
	fmt.Println(widget.Add(widget.ModeDevice, 1, 2, 3, 4, 5, 2, widget.OnDevice[complex128](4096), widget.OnHost(&result)))
	small := [3]int16{4, 30, 9}
	err = widget.AddEx(widget.ModeHost, widget.OnHost(&small[0]).Untyped(), widget.OnHost(&small[1]).Untyped())
	fmt.Println("untyped host", small, err)
	fmt.Println("untyped device", widget.AddEx(widget.ModeDevice, widget.OnDevice[int16](4096).Untyped(), widget.OnDevice[int16](8192).Untyped()))
	fmt.Println(widget.AddEx(widget.ModeHost, widget.UntypedScalar{}, widget.OnHost(&alpha).Untyped()))
	fmt.Println(widget.AddEx(widget.ModeHost, widget.OnHost(new([49]byte)).Untyped(), widget.OnHost(&alpha).Untyped()))
	fmt.Println("allocations", testing.AllocsPerRun(100, func() {
		var x, y complex128
		var i, j int16
		_ = widget.Add(widget.ModeHost, 1, 2, 3, 4, 5, 2, widget.OnHost(&x), widget.OnHost(&y))
		_ = widget.AddEx(widget.ModeHost, widget.OnHost(&i).Untyped(), widget.OnHost(&j).Untyped())
		_, _ = widget.Create(widget.NewConfig())
	}))

	count := int32(1)
	err = widget.UnclearRaw(&count)
	fmt.Println("raw", count, err)
	err = widget.Unexported()
	fmt.Println(errors.Is(err, errors.ErrUnsupported), err)
}
