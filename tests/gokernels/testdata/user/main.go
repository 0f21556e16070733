package main

import (
	"errors"
	"fmt"

	cudagen "github.com/cudagen/cudagen/core"

	"user/shapes"
)

// server names what does not exist before the first run.
type server struct{ *Kernels }

func run(device *cudagen.Device) ([]int32, error) {
	kernels, err := Load(device)
	if err != nil {
		return nil, err
	}
	defer kernels.Close()
	s, stream, one := server{kernels}, device.DefaultStream(), cudagen.Linear(1, 1)
	all, err := cudagen.Alloc[shapes.Square](device.PlainResource(cudagen.DeviceMemory), stream, 2)
	if err != nil {
		return nil, err
	}
	defer all.Close()
	numbers, _ := cudagen.Reinterpret[int32](all)
	second, _ := all.Slice(1, 2)
	result := make([]int32, 2)
	_, _ = s.MoveFloat16, s.Move2Uint8
	return result, errors.Join(
		all.Fill(stream, shapes.Square{Side: 5}),
		s.Perimeters(stream, one, all, numbers, 100, 1000, true, numbers),
		s.Größe(stream, one, pairSquareArg{from: all, to: second}),
		numbers.Download(stream, result),
	)
}

func main() {
	device, err := cudagen.OpenDevice(0)
	if err == nil {
		_, err = run(device)
	}
	fmt.Println(err, core, bundle)
}
