package compiler

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/cudagen/cudagen/core/compiler/internal/bigstack"
	"github.com/cudagen/cudagen/core/compiler/internal/flight"
	"github.com/cudagen/cudagen/core/compiler/internal/include"
	"github.com/cudagen/cudagen/internal/diskcache"
)

const (
	cacheFolder = "compiled-1" // the number is the version of the keys and of the entries
	cacheBytes  = 1 << 30
)

// job is a compile or a link.
type job struct {
	key    diskcache.Key // covers all that decides the result, but for the stamps
	opaque bool          // it does not, so the result is neither kept nor shared
	stamps func() ([]include.Stamp, bool)
	build  func(context.Context) (*Image, error)
}

// entry is what the cache holds.
type entry struct {
	Image  Image
	Stamps []include.Stamp
}

type flightKey struct {
	job      diskcache.Key
	cacheDir string
	alone    *job
}

var (
	flights flight.Group[flightKey, *Image]
	// builders bounds the builds that run at once, as each keeps a core busy and can take gigabytes.
	builders = make(chan struct{}, max(runtime.GOMAXPROCS(0), 2))
)

// cacheIn returns the cache's own folder, or nothing if there is to be none.
func cacheIn(dir string) string {
	if dir = diskcache.Root(dir); dir == "" {
		return ""
	}
	return filepath.Join(dir, cacheFolder)
}

// do returns an image of the caller's own.
func (j job) do(ctx context.Context, cacheDir string) (*Image, error) {
	key := flightKey{job: j.key, cacheDir: cacheIn(cacheDir)}
	if j.opaque {
		key = flightKey{alone: &j}
	}
	shared, err := flights.Do(ctx, key, func(ctx context.Context) (*Image, error) {
		if key.cacheDir == "" {
			return j.run(ctx)
		}
		return j.cached(ctx, diskcache.Cache{Dir: key.cacheDir, MaxBytes: cacheBytes})
	})
	if err != nil {
		return nil, err
	}
	image := *shared
	image.Code, image.Symbols, image.Includes = slices.Clone(image.Code), maps.Clone(image.Symbols), slices.Clone(image.Includes)
	return &image, nil
}

func (j job) cached(ctx context.Context, cache diskcache.Cache) (*Image, error) {
	if data, ok := cache.Get(j.key); ok {
		var e entry
		if gob.NewDecoder(bytes.NewReader(data)).Decode(&e) == nil && include.Unchanged(e.Stamps) {
			e.Image.Cached = true
			return &e.Image, nil
		}
	}
	stamps, determined := j.stamps()
	image, err := j.run(ctx)
	if err == nil && determined && include.Unchanged(stamps) {
		var data bytes.Buffer
		if gob.NewEncoder(&data).Encode(entry{*image, stamps}) == nil {
			cache.Put(j.key, data.Bytes())
		}
	}
	return image, err
}

func (j job) run(ctx context.Context) (image *Image, err error) {
	select {
	case builders <- struct{}{}:
		defer func() { <-builders }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := bigstack.Run(func() { image, err = j.build(ctx) }); err != nil {
		return nil, fmt.Errorf("compiler: %w", err)
	}
	return image, err
}
