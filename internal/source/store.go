package source

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/cudagen/cudagen/internal/model"
)

// Store writes the spec of a release to dir/X.Y.json and returns that path. The file is replaced whole or not at all.
func Store(dir string, release *model.Release) (string, error) {
	name := filepath.Join(dir, release.Version.String()+".json")
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(filepath.Dir(name), ".import-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(model.Encode(release))
	if err = errors.Join(err, file.Chmod(0o644), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), name)
	}
	if err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return name, nil
}
