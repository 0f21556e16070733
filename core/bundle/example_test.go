package bundle_test

import (
	"errors"
	"log"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/examples/cpp/vector"
)

// A program reaches a bundle through a package that `cudagen kernels` wrote, here for a kernel called add.
func Example() {
	device, err := core.OpenDevice(0)
	if err != nil {
		log.Fatal(err)
	}
	defer device.Close()

	kernels, err := vector.Load(device)
	if errors.Is(err, errors.ErrUnsupported) {
		log.Print("staying on the CPU: ", err) // it says what the package has, and what this GPU needs
		return
	} else if err == nil {
		defer kernels.Close()
		err = kernels.Preload() // so that no launch waits for a load
	}
	if err != nil {
		log.Print(err)
	}
}
