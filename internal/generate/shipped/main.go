// Shipped writes this module's own packages into the working folder, which is generated/. It imports none of them, so it
// runs when they are all missing.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"sync"

	"github.com/cudagen/cudagen/internal/emit"
	"github.com/cudagen/cudagen/internal/generate"
	"github.com/cudagen/cudagen/internal/library"
)

// workers bounds the packages that are in memory at once.
const workers = 2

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
	names := library.Shipped()
	errs, free := make([]error, len(names)), make(chan struct{}, workers)
	var all sync.WaitGroup
	for i, api := range names {
		free <- struct{}{}
		all.Go(func() {
			errs[i] = write(api)
			<-free
		})
	}
	all.Wait()
	return errors.Join(errs...)
}

func write(api string) error {
	ledger := filepath.Join("..", "spec", api, library.LedgerFile)
	output, err := generate.Plan(generate.Options{API: api, Dir: api, Ledger: ledger, Shared: true, Notes: os.Stderr})
	if err != nil {
		return err
	}
	return output.Write()
}
