package compiler_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/cudagen/cudagen/core/compiler"
)

func ExampleCompile() {
	image, err := compiler.Compile(context.Background(), `
		#include <cuda_fp16.h>
		template <class T> __global__ void square(T *x) { x[threadIdx.x] *= x[threadIdx.x]; }`,
		"sm_90", &compiler.Options{Names: []string{"square<__half>"}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(image.Kind, image.Symbols["square<__half>"]) // cubin _Z6squareI6__halfEvPT_
}

func ExampleLink() {
	ctx, options := context.Background(), &compiler.Options{FS: os.DirFS("testdata")} // or an embed.FS
	var parts []*compiler.Image
	for _, name := range []string{"caller.cu", "callee.cu"} {
		part, err := compiler.CompileFile(ctx, name, "lto_90", options)
		if err != nil {
			log.Fatal(err)
		}
		parts = append(parts, part)
	}
	image, err := compiler.Link(ctx, parts, "sm_90", nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(parts[0].Kind, image.Kind) // LTO-IR cubin
}
