package doctor

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// WriteText writes the report for a terminal: what there is, and then each problem with its cure.
func (r *Report) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(f Finding) {
		cells := []string{"  " + f.Name, string(f.Status), cmp.Or(f.Version, "-"), cmp.Or(f.File, "-")}
		if f.Build != "" {
			cells[2] += " (" + f.Build + ")"
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	fmt.Fprintln(table, "Driver")
	row(r.Driver)
	fmt.Fprintln(table, "\nDevices")
	for _, d := range r.Devices {
		fmt.Fprintf(table, "  %d\t%s\t%d MiB\tcompute %s\t%s\t%s\n", d.Ordinal, d.Name, d.Memory>>20, d.Capability, d.PCI, d.UUID)
	}
	if len(r.Devices) == 0 {
		fmt.Fprintln(table, "  none")
	}
	fmt.Fprintln(table, "\nLibraries (a program needs only those that it calls)")
	for _, f := range r.Libraries {
		row(f)
	}
	for _, f := range append([]Finding{r.Driver}, r.Libraries...) {
		if f.Status != OK {
			fmt.Fprintf(table, "\n%s: %s\n  To fix it, %s.\n", f.Name, strings.TrimPrefix(f.Problem, f.Name+": "), f.Advice)
		}
	}
	return table.Flush()
}
