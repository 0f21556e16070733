package builtin

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/spec"
)

func TestEverySpecIsValidCanonicalAndNamedForItsRelease(t *testing.T) {
	for _, api := range []string{"cuda", "nvrtc"} {
		releases, err := Releases(api)
		require.NoError(t, err)
		names, err := fs.Glob(spec.Files, api+"/*.json")
		require.NoError(t, err)
		require.Len(t, releases, len(names))
		for i, release := range releases {
			stored, err := spec.Files.ReadFile(release.API + "/" + release.Version.String() + ".json")
			require.NoError(t, err)
			assert.Equal(t, string(stored), string(model.Encode(release)))
			if i > 0 {
				assert.Less(t, releases[i-1].Version, release.Version)
			}
		}
	}
}

func TestWhatIsNotBuiltInIsNamed(t *testing.T) {
	_, err := Releases("cublas")
	require.EqualError(t, err, `unknown API "cublas"; cudagen knows cuda and nvrtc`)
	_, err = Release("cuda", 12030)
	assert.ErrorContains(t, err, "release 12.3 is not built in; give the path of its cuda.h, or one of 12.0 12.1 12.2 12.4")
}

func TestFilesHaveTheirRepositoryNames(t *testing.T) {
	for api, want := range map[string]string{"cuda": "spec/api.txt", "nvrtc": "spec/nvrtc/api.txt"} {
		name, _, err := File(api, "api.txt")
		require.NoError(t, err)
		assert.Equal(t, want, name)
	}
}
