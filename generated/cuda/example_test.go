package cuda_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/cudagen/cudagen/generated/cuda"
)

func Example() {
	if err := cuda.Init(0); errors.Is(err, cuda.ErrNoDriver) || errors.Is(err, cuda.ErrNoDevice) {
		fmt.Println("no GPU:", err)
		return
	} else if err != nil {
		log.Fatal(err)
	}
	device, err := cuda.DeviceGet(0)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cuda.DeviceGetName(device))
}

func ExampleRequire() {
	err := cuda.Require("cuMemcpyWithAttributesAsync")
	if old, ok := errors.AsType[*cuda.VersionError](err); ok {
		fmt.Println("using plain copies, since the driver is older than", old.Need)
	}
}

func ExampleError() {
	var err error = &cuda.Error{Func: "cuMemAlloc_v2", Result: cuda.ErrOutOfMemory} // as MemAlloc returns it
	fmt.Println(errors.Is(err, cuda.ErrOutOfMemory))
	fmt.Println(err)
	// Output:
	// true
	// cuda: cuMemAlloc_v2: CUDA_ERROR_OUT_OF_MEMORY
}

// The members of a union are methods that point into it.
func ExampleLaunchAttributeValue() {
	attribute := cuda.LaunchAttribute{ID: cuda.LaunchAttributeClusterDimension}
	cluster := attribute.Value.ClusterDim()
	cluster.X, cluster.Y, cluster.Z = 2, 1, 1
	fmt.Println(attribute.ID, attribute.Value.ClusterDim().X)
	// Output: CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION 2
}
