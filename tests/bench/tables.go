//go:build linux && cgo

package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
)

func writeTables(w io.Writer, r *results) {
	fmt.Fprintf(w, "- Date: %s\n- GPU: %s\n- Driver: %s\n- CPU: %s\n- Go: %s\n- Peers: %s\n- Rounds: %d\n",
		r.Date.Format(time.DateOnly), r.GPU, r.Driver, r.CPU, r.Go, cmp.Or(strings.Join(r.Peers, ", "), "none"), r.Rounds)
	for _, g := range r.Groups {
		fmt.Fprintf(w, "\n### %s\n", g.Title)
		if g.Error != "" {
			fmt.Fprintf(w, "\nFailed: %s\n", cell(g.Error))
			continue
		}
		if !g.RatiosOnly {
			g.writeCases(w)
		}
		g.writeRatios(w)
	}
}

func (g *group) writeCases(w io.Writer) {
	fmt.Fprint(w, "\n| Case | Median | Quartiles | Go allocations, or the load |\n|---|--:|--:|---|\n")
	for _, c := range g.Cases {
		if len(c.Samples) == 0 {
			row(w, c.Name, "missing: "+c.Missing, "", "")
			continue
		}
		allocs := c.Note
		if c.Allocs != nil {
			allocs = fmt.Sprint(*c.Allocs)
			if c.MaxAllocs != nil {
				allocs += fmt.Sprintf(" (≤ %g: %s)", *c.MaxAllocs, verdict(*c.Allocs <= *c.MaxAllocs))
			}
		}
		row(w, c.Name, g.headline(c), quartiles(c.Samples, g.amount), allocs)
	}
}

func (g *group) writeRatios(w io.Writer) {
	fmt.Fprint(w, "\n| Cases | Medians | Ratio by round | Quartiles | Target |\n|---|--:|--:|--:|---|\n")
	for _, t := range g.Targets {
		name, ratios := t.Of+" ÷ "+t.To, g.ratios(t)
		outcome := "not measured"
		if len(ratios) > 0 {
			outcome = verdict(t.met(median(ratios)))
		}
		goal := ""
		if t.AtMost != 0 {
			goal = fmt.Sprintf("≤ %g: %s", t.AtMost, outcome)
		} else if t.AtLeast != 0 {
			goal = fmt.Sprintf("≥ %g: %s", t.AtLeast, outcome)
		}
		if len(ratios) == 0 {
			row(w, name, "", "", "", goal)
			continue
		}
		medians := g.amount(median(g.samples(t.Of))) + " ÷ " + g.amount(median(g.samples(t.To)))
		row(w, name, medians, fmt.Sprintf("%.3f", median(ratios)), quartiles(ratios, figure), goal)
	}
}

func row(w io.Writer, cells ...string) {
	for _, c := range cells {
		fmt.Fprintf(w, "| %s ", cell(c))
	}
	fmt.Fprintln(w, "|")
}

var cell = strings.NewReplacer("\n", " ", "|", `\|`).Replace

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func quartiles(values []float64, format func(float64) string) string {
	return format(quantile(values, 0.25)) + " to " + format(quantile(values, 0.75))
}

// headline is a case's median, with the bandwidth that it amounts to.
func (g *group) headline(c series) string {
	m := median(c.Samples)
	if c.Bytes == 0 {
		return g.amount(m)
	}
	return fmt.Sprintf("%s (%s GB/s)", g.amount(m), figure(float64(c.Bytes)/m))
}

func (g *group) amount(v float64) string {
	switch {
	case g.Memory:
		return figure(v/(1<<20)) + " MiB"
	case v >= 1e6:
		return figure(v/1e6) + " ms"
	case v >= 1e3:
		return figure(v/1e3) + " µs"
	}
	return figure(v) + " ns"
}

// figure gives about three digits, and never an exponent.
func figure(v float64) string {
	switch {
	case v >= 100:
		return fmt.Sprintf("%.0f", v)
	case v >= 10:
		return fmt.Sprintf("%.1f", v)
	}
	return fmt.Sprintf("%.2f", v)
}

func sizeName(bytes int) string {
	if bytes >= 1<<20 {
		return fmt.Sprintf("%.4g MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%.4g KiB", float64(bytes)/(1<<10))
}
