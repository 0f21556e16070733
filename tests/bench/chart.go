//go:build linux && cgo

package main

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// chart draws the medians, each group to its own scale. It brings its own background, to be legible on any page.
func chart(r *results) string {
	const width, margin, barsAt, longest, line = 760, 16, 220, 370, 19
	var body strings.Builder
	y := 26
	text := func(x int, attributes, s string) {
		fmt.Fprintf(&body, `<text x="%d" y="%d"%s>%s</text>`+"\n", x, y, attributes, html.EscapeString(s))
	}
	text(margin, "", r.GPU+". Medians; shorter is better; cudagen is blue.")
	for _, g := range r.Groups {
		cases := slices.DeleteFunc(slices.Clone(g.Cases), func(c series) bool { return len(c.Samples) == 0 })
		if g.RatiosOnly || g.Error != "" || len(cases) == 0 {
			continue
		}
		y += line + 12
		text(margin, ` font-weight="bold"`, g.Title)
		most := 0.0
		for _, c := range cases {
			most = max(most, median(c.Samples))
		}
		for _, c := range cases {
			y += line
			length, colour := max(int(longest*median(c.Samples)/most), 1), "#9aa4af"
			if strings.HasPrefix(c.Name, "core") || c.Name == "bindings" {
				colour = "#0969da"
			}
			text(barsAt-8, ` text-anchor="end"`, c.Name)
			fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%d" height="13" fill="%s"/>`+"\n", barsAt, y-11, length, colour)
			text(barsAt+length+6, "", g.headline(c))
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d">
<rect width="%[1]d" height="%[2]d" rx="8" fill="#f6f8fa"/>
<g font-family="sans-serif" font-size="13" fill="#1f2328">
%s</g>
</svg>
`, width, y+margin, body.String())
}
