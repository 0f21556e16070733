package curand_test

import (
	"fmt"
	"log"

	"github.com/cudagen/cudagen/generated/curand"
)

// A host generator needs no GPU. It fills Go's memory, so it takes the Raw forms.
func ExampleCreateGeneratorHost() {
	generator, err := curand.CreateGeneratorHost(curand.RNGPseudoDefault)
	if err != nil {
		log.Fatal(err)
	}
	numbers := make([]float32, 4)
	if err := curand.GenerateUniformRaw(generator, &numbers[0], uint64(len(numbers))); err != nil {
		log.Fatal(err)
	}
	fmt.Println(numbers, curand.DestroyGenerator(generator))
}
