// Programs runs kernels as Go's own compiler built them. It reads what host_main.h does, and writes each run's memory and panic.
package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cudagen/cudagen/core/gpu"
)

var kernels []func(t gpu.Thread, a, b int, x []int32, out []uint64)

func main() {
	in, out := bufio.NewReader(os.Stdin), bufio.NewWriter(os.Stdout)
	defer out.Flush()
	for {
		var head [4]int64
		var x [256]int32
		var results [16]uint64
		if errors.Join(binary.Read(in, binary.LittleEndian, head[:]), binary.Read(in, binary.LittleEndian, x[:]),
			binary.Read(in, binary.LittleEndian, results[:])) != nil {
			return
		}
		end := 16 + head[3]
		err := gpu.Run(gpu.Dim3{X: 1}, gpu.Dim3{X: 1}, func(t gpu.Thread) { kernels[head[0]](t, int(head[1]), int(head[2]), x[16:end:end], results[:]) })
		binary.Write(out, binary.LittleEndian, x[:])
		binary.Write(out, binary.LittleEndian, results[:])
		if p, ok := errors.AsType[*gpu.Panic](err); ok {
			fmt.Fprintf(out, "%s:%d: %s", filepath.Base(p.File), p.Line, p.Message)
		} else if err != nil {
			panic(err)
		}
		fmt.Fprintln(out)
	}
}
