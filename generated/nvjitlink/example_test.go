package nvjitlink_test

import (
	"fmt"
	"log"

	"github.com/cudagen/cudagen/generated/nvjitlink"
)

// This links two files of PTX into machine code, which needs no GPU.
func Example() {
	linker, err := nvjitlink.Create([]string{"-arch=sm_90"})
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"kernel.ptx", "helper.ptx"} {
		if err := nvjitlink.AddFile(linker, nvjitlink.InputPTX, name); err != nil {
			log.Fatal(err)
		}
	}
	if err := nvjitlink.Complete(linker); err != nil {
		log.Fatal(nvjitlink.GetErrorLog(linker))
	}
	cubin, err := nvjitlink.GetLinkedCubin(linker)
	fmt.Println(len(cubin), err, nvjitlink.Destroy(&linker))
}
