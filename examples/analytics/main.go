// Command analytics answers a query on the GPU, and checks the answer on the CPU: which shops earn most from goods above a price?
//
//	analytics [-above CENTS] [-top N] [FILE]
//
// FILE is like sales.csv, which is used without one.
package main

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/cudagen/cudagen/core"
)

//go:embed sales.csv
var sample []byte

func main() {
	above := flag.Int("above", 1000, "count only goods that cost more than so many `cents`")
	top := flag.Uint("top", 5, "how many shops to list")
	flag.Parse()
	if err := run(flag.Args(), *above, int(min(*top, 1<<30))); err != nil {
		fmt.Fprintln(os.Stderr, "analytics:", err)
		os.Exit(1)
	}
}

func run(files []string, above, top int) (err error) {
	content := sample
	if len(files) > 1 {
		return errors.New("give one file, after the flags")
	} else if len(files) == 1 {
		if content, err = os.ReadFile(files[0]); err != nil {
			return err
		}
	}
	sales, err := readSales(bytes.TrimPrefix(content, []byte("\ufeff")))
	if err != nil {
		return err
	}
	device, err := core.OpenDevice(0)
	if err != nil {
		return err
	}
	defer device.Close()
	return report(context.Background(), os.Stdout, device, sales, above, top)
}

func report(ctx context.Context, w io.Writer, device *core.Device, sales []sale, above, top int) error {
	best, err := bestShops(ctx, device, sales, above, top)
	if err != nil {
		return err
	}
	if want := bestShopsOnCPU(sales, above, top); !slices.Equal(best, want) {
		return fmt.Errorf("the GPU gives %v, and the CPU %v", best, want)
	}
	for _, b := range best {
		fmt.Fprintf(w, "shop %d: %d cents\n", b.shop, b.cents)
	}
	fmt.Fprintln(w, "ok: the CPU agrees")
	return nil
}

func bestShopsOnCPU(sales []sale, above, top int) (best []total) {
	earned := map[int32]int64{}
	for _, s := range sales {
		if int(s.cents) > above {
			earned[s.shop] += int64(s.quantity) * int64(s.cents)
		}
	}
	for shop, cents := range earned {
		best = append(best, total{shop, cents})
	}
	slices.SortFunc(best, func(a, b total) int { return cmp.Or(cmp.Compare(b.cents, a.cents), cmp.Compare(a.shop, b.shop)) })
	return best[:min(top, len(best))]
}
