// Package builtin reads what cudagen embeds about an API: its releases, its overrides and its ledger.
package builtin

import (
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/spec"
)

// Releases returns the built-in releases of an API, "cuda" or "nvrtc", oldest first.
func Releases(api string) ([]*model.Release, error) {
	names, err := fs.Glob(spec.Files, api+"/*.json")
	if err != nil || len(names) == 0 {
		return nil, fmt.Errorf("unknown API %q; cudagen knows cuda and nvrtc", api)
	}
	releases := make([]*model.Release, len(names))
	for i, name := range names {
		data, err := spec.Files.ReadFile(name)
		if err != nil {
			return nil, err
		}
		if releases[i], err = model.Decode("spec/"+name, data); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(releases, func(a, b *model.Release) int { return int(a.Version - b.Version) })
	return releases, nil
}

// File returns an API's "overrides.toml" or "api.txt", with the name that it has in the repository.
func File(api, name string) (string, []byte, error) {
	if api != "cuda" {
		name = path.Join(api, name)
	}
	data, err := spec.Files.ReadFile(name)
	return "spec/" + name, data, err
}
