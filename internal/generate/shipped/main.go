// Shipped writes this module's own packages into the working folder, which is generated/. It imports none of them, so it
// runs when they are all missing.
package main

import (
	"log"
	"os"

	"github.com/cudagen/cudagen/internal/emit"
	"github.com/cudagen/cudagen/internal/generate"
)

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	shared, err := emit.SharedFiles()
	if err != nil {
		return err
	}
	if err := generate.NewOutput("internal/ffi", shared).Write(); err != nil {
		return err
	}
	for api, ledger := range map[string]string{"cuda": "../spec/api.txt", "nvrtc": "../spec/nvrtc/api.txt"} {
		output, err := generate.Plan(generate.Options{API: api, Dir: api, Ledger: ledger, Shared: true, Notes: os.Stderr})
		if err != nil {
			return err
		}
		if err := output.Write(); err != nil {
			return err
		}
	}
	return nil
}
