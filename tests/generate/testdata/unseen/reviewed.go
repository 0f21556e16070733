package main

import (
	"errors"
	"fmt"

	"example.com/user/cuda"
)

func init() {
	reviewed = func() {
		same(show(cuda.ReturnString(1)), "widget <nil>")
		same(show(cuda.ReturnString(0)), " <nil>")
		same(show(cuda.WidgetFind("gear")), "4 <nil>")
		_, err := cuda.WidgetFind("cog")
		same(show(errors.Is(err, cuda.ErrNoWidget)), "true")
		same(show(cuda.WidgetList(1)), "[1 2] CU_TILT_UP <nil>")
		same(show(cuda.WidgetList(3)), "[] CU_TILT_UP <nil>")
		same(show(cuda.WidgetScale([]float64{1, 2, 3}, 1.5)), "[1.5 3 4.5] <nil>")

		var seen string
		same(show(cuda.WidgetVisit(func(name string, last bool) int32 {
			seen += show(name, last)
			return -int32(len(name))
		})), "-8 <nil>")
		same(show(seen), "[one false][three true]")

		bits, aligned := someBits(), cuda.Aligned{A: 6} // the wrapper aligns its copy
		ok(cuda.BitsTurn(&bits))
		ok(cuda.AlignedTurn(&aligned))
		same(show(bits.B(), aligned.B), "-64 6")
		fmt.Println("reviewed")
	}
}
