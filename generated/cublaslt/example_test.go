package cublaslt_test

import (
	"encoding/binary"
	"log"

	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cublaslt"
)

// An attribute's value is its bytes.
func ExampleMatmulDescSetAttribute() {
	desc, err := cublaslt.MatmulDescCreate(cublas.Compute32F, cublas.R32F)
	if err != nil {
		log.Fatal(err)
	}
	transposed := binary.NativeEndian.AppendUint32(nil, uint32(cublas.OpT))
	log.Println(cublaslt.MatmulDescSetAttribute(desc, cublaslt.MatmulDescTransA, transposed), cublaslt.MatmulDescDestroy(desc))
}
