package reports

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/coverage"
	"github.com/cudagen/cudagen/internal/diff"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/requires"
	"github.com/cudagen/cudagen/tests/fixture"
)

func TestEveryLibraryIsReportedOnAndExportsWhatItDeclares(t *testing.T) {
	notExported := map[string][]string{
		"cublaslt": {"cublasLtDisableCpuInstructionsSetMask"},
		"curand":   {"curandGenerateBinomial", "curandGenerateBinomialMethod"},
	}
	for _, api := range slices.DeleteFunc(library.Shipped(), func(api string) bool { return api == "cuda" }) {
		t.Run(api, func(t *testing.T) {
			versions := fixture.LibraryVersions(api)
			newest := versions[len(versions)-1]
			t.Setenv("CUDA_HOME", filepath.Dir(fixture.LibraryInclude(t, api, newest)))

			measured := report[coverage.Report](t, "coverage", "installed", "--api", api, "--release", newest, "--driver", fixture.Library(t, api))
			last := measured.Releases[slices.IndexFunc(measured.Releases, func(r *coverage.Release) bool { return r.Version.String() == newest })]
			assert.Equal(t, "installed", last.Source)
			assert.Positive(t, last.Declared)
			var absent []string
			for _, s := range measured.Symbols {
				if s.DeclaredIn(last.Version) && !s.IsExported() {
					absent = append(absent, s.Name)
				}
			}
			assert.Equal(t, notExported[api], absent)
			for _, release := range measured.Releases {
				assert.Empty(t, release.Missing, "of %v", release.Version)
			}

			changes := report[diff.Report](t, "diff", measured.Releases[0].Version.String(), "installed", "--api", api, "--release", newest).Changes
			assert.NotEmpty(t, changes)
			for _, c := range changes {
				assert.NotEmpty(t, c.Go, c.Name)
			}
		})
	}
}

func TestRequiresNamesEachLibraryThatIsUsed(t *testing.T) {
	t.Parallel()
	needs, err := requires.Analyze(fixture.Root(t), "./tests/reports/testdata/libraries")
	require.NoError(t, err)
	got := []string{"CUDA " + needs.Version.String()}
	for _, l := range needs.Libraries {
		got = append(got, l.Product+" "+l.Version.String())
	}
	assert.Equal(t, []string{"CUDA 12.0", "cuBLAS 12.0", "NCCL 2.27"}, got)
}
