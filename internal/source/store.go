package source

import (
	"os"
	"path/filepath"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/internal/replace"
)

// Store writes the spec of a release to dir/X.Y.json and returns that path. The file is replaced whole or not at all.
func Store(dir string, release *model.Release) (string, error) {
	name := filepath.Join(dir, release.Version.String()+".json")
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return "", err
	}
	unlock, err := replace.Lock(filepath.Dir(replace.Target(name)))
	if err != nil {
		return "", err
	}
	defer unlock()
	if err := replace.SweepFor(name); err != nil {
		return "", err
	}
	return name, replace.Files(map[string][]byte{name: model.Encode(release)})
}
