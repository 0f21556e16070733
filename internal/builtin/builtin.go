// Package builtin reads what cudagen embeds about an API: its releases, its overrides and its ledger.
package builtin

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/spec"
)

// Versions lists the built-in releases of an API, "cuda" or "nvrtc", oldest first.
func Versions(api string) ([]model.Version, error) {
	entries, err := spec.Files.ReadDir(api)
	var versions []model.Version
	for _, entry := range entries {
		if version, err := model.ParseVersion(strings.TrimSuffix(entry.Name(), ".json")); err == nil {
			versions = append(versions, version)
		}
	}
	if err != nil || len(versions) == 0 {
		return nil, fmt.Errorf("unknown API %q; cudagen knows cuda and nvrtc", api)
	}
	slices.Sort(versions)
	return versions, nil
}

// Release returns one built-in release.
func Release(api string, version model.Version) (*model.Release, error) {
	versions, err := Versions(api)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(versions, version) {
		return nil, fmt.Errorf("release %v is not built in; give the path of its %s.h, or one of %s",
			version, api, strings.Trim(fmt.Sprint(versions), "[]"))
	}
	name := fmt.Sprintf("%s/%v.json", api, version)
	data, err := spec.Files.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return model.Decode("spec/"+name, data)
}

// Releases returns the built-in releases of an API, oldest first.
func Releases(api string) ([]*model.Release, error) {
	versions, err := Versions(api)
	if err != nil {
		return nil, err
	}
	releases := make([]*model.Release, len(versions))
	for i, version := range versions {
		if releases[i], err = Release(api, version); err != nil {
			return nil, err
		}
	}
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
