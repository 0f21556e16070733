package nccl_test

import (
	"fmt"
	"log"

	"github.com/cudagen/cudagen/generated/nccl"
)

// A config starts from its constructor, since zero is not what NCCL takes for unset.
// The thread's current device is the rank's.
func ExampleCommInitRankConfig() {
	id, err := nccl.GetUniqueID() // one rank makes it, and sends it to the others
	if err != nil {
		log.Fatal(err)
	}
	config := nccl.NewConfig()
	config.MaxCTAs = 8
	comm, err := nccl.CommInitRankConfig(1, id, 0, config)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(nccl.CommCount(comm))
	fmt.Println(nccl.CommDestroy(comm))
}
