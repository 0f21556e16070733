// This program prints which calls reach the driver.
package main

import (
	"errors"
	"fmt"
	"os"

	"example.com/user/cuda"
)

func outcome[T any](_ T, err error) string {
	if errors.Is(err, errors.ErrUnsupported) {
		return "refused"
	} else if err != nil {
		return err.Error()
	}
	return "called"
}

func main() {
	if err := cuda.Load(os.Args[1]); err != nil {
		panic(err)
	}
	fmt.Printf("alloc=%s create=%s oldCreate=%s instantiate=%s oldInstantiate=%s\n",
		outcome(cuda.MemAlloc(8)),
		outcome(cuda.MemCreate(8, &cuda.MemAllocationProp{}, 0)),
		outcome(0, cuda.MemCreateCUDA10_2Raw(nil, 8, &cuda.MemAllocationPropCUDA10_2{}, 0)),
		outcome(cuda.GraphInstantiate(0, 1)),
		outcome(0, cuda.GraphInstantiateV1Raw(nil, 0, nil, nil, 5)))
}
