package launcher

import (
	"go/build"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// buildConstraint returns what the files of the kernels need in order to be built, by their //go:build lines and their names.
func (f *File) buildConstraint(kernels []Kernel) string {
	var all []string
	for _, k := range kernels {
		all = append(all, tagsInName(filepath.Base(f.program.Position(k.Func.Pos()).Filename))...)
		for _, group := range k.File.Comments {
			for _, c := range group.List {
				if needs, ok := strings.CutPrefix(c.Text, "//go:build "); ok && c.Pos() < k.File.File.Package {
					all = append(all, "("+needs+")")
				}
			}
		}
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(all))), " && ")
}

// tagsInName returns linux and amd64 for sum_linux_amd64.go. Only go/build knows which words count, so it is asked with more and more of them.
func tagsInName(name string) []string {
	stem, _, _ := strings.Cut(name, ".")
	words := strings.Split(stem, "_")
	nowhere := build.Context{OpenFile: func(string) (io.ReadCloser, error) { return io.NopCloser(strings.NewReader("package p")), nil }}
	for i := len(words); i > 0; i-- {
		nowhere.BuildTags = words[i:]
		if built, _ := nowhere.MatchFile("", name); built {
			return nowhere.BuildTags
		}
	}
	return nil
}
