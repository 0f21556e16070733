package nvml_test

import (
	"fmt"
	"log"

	"github.com/cudagen/cudagen/generated/nvml"
)

// A struct that carries its version comes from its constructor.
func Example() {
	if err := nvml.Init(); err != nil {
		log.Fatal(err)
	}
	device, err := nvml.DeviceGetHandleByIndex(0)
	if err != nil {
		log.Fatal(err)
	}
	memory := nvml.NewMemoryV2()
	if err := nvml.DeviceGetMemoryInfoV2(device, memory); err != nil {
		log.Fatal(err)
	}
	fmt.Println(memory.Free>>20, "MiB are free", nvml.Shutdown())
}
