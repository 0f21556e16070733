//go:build linux && cgo

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"
)

// results is one run. It keeps every sample, so that a report can be made again from its JSON form.
type results struct {
	Date                 time.Time
	GPU, CPU, Driver, Go string
	Peers                []string // each with its version
	Rounds               int
	Groups               []group
}

type group struct {
	Name, Title string
	Error       string `json:",omitempty"`
	RatiosOnly  bool   `json:",omitempty"` // it has too many cases to list or to draw
	Memory      bool   `json:",omitempty"` // its samples are bytes, not nanoseconds
	Cases       []series
	Targets     []target
}

// series is what was measured of one case.
type series struct {
	Name      string
	Samples   []float64 // for one operation, in each round
	Bytes     int       `json:",omitempty"` // that one operation moves
	Allocs    *float64  `json:",omitempty"` // nil unless the case is Go
	MaxAllocs *float64  `json:",omitempty"`
	Note      string    `json:",omitempty"` // what else a load measured
	Missing   string    `json:",omitempty"` // why a peer has no samples
}

// target bounds the ratio of two cases. With neither bound, the ratio is only shown.
type target struct {
	Of, To          string
	AtLeast, AtMost float64 `json:",omitempty"`
}

func (t target) met(ratio float64) bool {
	return ratio >= t.AtLeast && (t.AtMost == 0 || ratio <= t.AtMost)
}

func (g *group) samples(name string) []float64 {
	for _, c := range g.Cases {
		if c.Name == name {
			return c.Samples
		}
	}
	return nil
}

// ratios returns one ratio for each round that both cases ran in.
func (g *group) ratios(t target) (ratios []float64) {
	of, to := g.samples(t.Of), g.samples(t.To)
	for i := range min(len(of), len(to)) {
		ratios = append(ratios, of[i]/to[i])
	}
	return ratios
}

// quantile interpolates between the two nearest of at least one value.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	at := q * float64(len(sorted)-1)
	i := int(at)
	return sorted[i] + (at-float64(i))*(sorted[min(i+1, len(sorted)-1)]-sorted[i])
}

func median(values []float64) float64 { return quantile(values, 0.5) }

func readResults(path string) (*results, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r := new(results)
	if err := json.Unmarshal(text, r); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(r.Groups) == 0 {
		return nil, fmt.Errorf("%s has no results; write them with -json", path)
	}
	return r, nil
}
