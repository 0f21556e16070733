package emit

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// multiplied returns a release with that many copies of everything in 13.2, under other names.
func multiplied(b *testing.B, copies int) *model.Release {
	original, err := library.Default().Release(13020)
	require.NoError(b, err)
	spec, all := model.Encode(original), &model.Release{API: "cuda", Version: 13030}
	for i := range copies {
		renamed := regexp.MustCompile(`("|const )(cu|CU|cl_|NVCL|CIG|STREAM|RESOURCE)(\w\w\w)`).ReplaceAll(spec, fmt.Appendf(nil, "${1}${2}Copy%d_${3}", i))
		r, err := model.Decode("copy", renamed)
		require.NoError(b, err)
		all.Functions, all.Types = append(all.Functions, r.Functions...), append(all.Types, r.Types...)
		all.Constants = append(all.Constants, r.Constants...)
	}
	return all
}

// BenchmarkScale binds and emits a release of the size of 13.2, and of ten times that size.
func BenchmarkScale(b *testing.B) {
	overrides, err := bind.ParseOverrides("overrides.toml", []byte(testdata(b, "overrides.toml")))
	require.NoError(b, err)
	for _, copies := range []int{1, 10} {
		history := model.Merge([]*model.Release{parseHeader(b, testdata(b, "cuda.h")), multiplied(b, copies)})
		p, err := bind.Bind(history, overrides, nil, bind.Options{})
		require.NoError(b, err)
		require.Greater(b, len(p.Funcs), 470*copies)
		b.Run(fmt.Sprintf("bind/x%d", copies), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := bind.Bind(history, overrides, nil, bind.Options{})
				require.NoError(b, err)
			}
		})
		b.Run(fmt.Sprintf("emit/x%d", copies), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := Files(p, Options{Package: "cuda"})
				require.NoError(b, err)
			}
		})
	}
}
