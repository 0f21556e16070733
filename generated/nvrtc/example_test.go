package nvrtc_test

import (
	"fmt"
	"log"

	"github.com/cudagen/cudagen/generated/nvrtc"
)

// This compiles a kernel to PTX, which needs no GPU.
func Example() {
	program, err := nvrtc.CreateProgram("__global__ void empty() {}", "empty.cu", nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	if err := nvrtc.CompileProgram(program, nil); err != nil {
		log.Fatal(nvrtc.GetProgramLog(program))
	}
	fmt.Println(nvrtc.GetPTX(program))
}
