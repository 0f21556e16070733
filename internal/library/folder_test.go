package library

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/spec"
)

func TestEverySpecIsValidCanonicalAndNamedForItsRelease(t *testing.T) {
	for _, api := range Shipped() {
		l, err := Open(api)
		require.NoError(t, err)
		require.Equal(t, api, l.Name)
		releases, err := l.Releases()
		require.NoError(t, err)
		names, err := fs.Glob(spec.Files, api+"/*.json")
		require.NoError(t, err)
		require.Len(t, releases, len(names))
		for i, release := range releases {
			name, stored, err := l.File(release.Version.String() + ".json")
			require.NoError(t, err)
			assert.Equal(t, "spec/"+api+"/"+release.Version.String()+".json", name)
			assert.Equal(t, string(stored), string(model.Encode(release)))
			if i > 0 {
				assert.Less(t, releases[i-1].Version, release.Version)
			}
		}
	}
}

func TestWhatIsNotBuiltInIsNamed(t *testing.T) {
	_, err := Open("gl")
	require.ErrorContains(t, err, `unknown API "gl"; give one of `)
	_, err = Default().Release(12030)
	assert.ErrorContains(t, err, "release 12.3 is not built in; give the path of its cuda.h, or one of 12.0 12.1 12.2 12.4")
}

func TestADescriptionFindsItsSpecsInItsFolder(t *testing.T) {
	const text = `{"format":1,"api":"widget","version":"2.1","functions":[{"symbol":"widgetInit","result":"int"}]}`
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("widget", 0o755))
	require.NoError(t, os.WriteFile("widget/2.1.json", []byte(text), 0o644))
	for _, name := range []string{"any.toml", "widget/library.toml"} {
		require.NoError(t, os.WriteFile(name, []byte(widget), 0o644))
		l, err := Open(filepath.FromSlash(name))
		require.NoError(t, err)
		assert.Equal(t, "widget", l.Folder())
		releases, err := l.Releases()
		require.NoError(t, err)
		require.Len(t, releases, 1)
		assert.Equal(t, model.Version(2010), releases[0].Version)
	}

	require.NoError(t, os.Rename("widget/2.1.json", "widget/2.2.json"))
	l, err := Open("any.toml")
	require.NoError(t, err)
	_, err = l.Releases()
	assert.EqualError(t, err, "widget/2.2.json: this is a spec of widget 2.1; move it out of the folder of widget")
}
