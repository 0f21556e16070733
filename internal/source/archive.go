package source

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/ulikunitz/xz"

	"github.com/cudagen/cudagen/internal/header"
	"github.com/cudagen/cudagen/internal/model"
)

const (
	maxUnpacked = 128 << 20
	maxEntries  = 100_000
	maxStream   = 8 << 30 // all that a tar archive unpacks to, with what is passed over
)

// unpacked holds the headers of an archive by their cleaned names. Links and other files are passed over.
type unpacked struct {
	headers map[string][]byte
	entries int
	size    uint64
	// needed is set for an archive whose checksum is known. Its other files may then have any size, and reading stops
	// at the first large one that comes after these headers.
	needed []string
}

func (o Options) archive(name string) (*model.Release, error) {
	var dir string
	folder, err := header.Spend(o.budget, name, func() (folder fstest.MapFS, err error) {
		if folder, dir, err = o.unpack(context.Background(), name, nil); err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
		return folder, err
	})
	if err != nil {
		return nil, err
	}
	return o.parse(folder, filepath.Join(name, dir), o.header())
}

// unpack returns the folder of an archive that holds the header, in memory, and its name in the archive.
func (o Options) unpack(ctx context.Context, name string, needed []string) (fstest.MapFS, string, error) {
	u := unpacked{headers: map[string][]byte{}, needed: needed}
	read := func(name string) error { return u.readTarXZ(ctx, name) }
	if hasSuffix(name, ".zip", ".whl") {
		read = u.readZip
	}
	if err := read(name); errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, "", errors.New("the archive is truncated")
	} else if err != nil {
		return nil, "", err
	}

	var dirs, complete []string
	for _, entry := range slices.Sorted(maps.Keys(u.headers)) {
		if dir, file := path.Split(entry); file == o.header() {
			dirs = append(dirs, dir)
			if u.headers[dir+o.Library.Typedefs.Header] != nil { // other libraries may have a header of the same name
				complete = append(complete, dir)
			}
		}
	}
	if len(complete) > 0 {
		dirs = complete
	}
	if len(dirs) == 0 {
		return nil, "", fmt.Errorf("the archive has no %s", o.header())
	}
	for _, dir := range dirs[1:] {
		if !slices.Equal(u.headers[dir+o.header()], u.headers[dirs[0]+o.header()]) {
			return nil, "", fmt.Errorf("the archive has both %.200q and %.200q, which differ; unpack it and name one", dirs[0]+o.header(), dir+o.header())
		}
	}
	folder := fstest.MapFS{}
	for entry, text := range u.headers {
		if rest, ok := strings.CutPrefix(entry, dirs[0]); ok {
			folder[rest] = &fstest.MapFile{Data: text}
		}
	}
	return folder, dirs[0], nil
}

// count admits one entry, of which size bytes will be unpacked, and returns its cleaned name.
func (u *unpacked) count(name string, size uint64) (string, error) {
	const maxName = 1024
	clean := path.Clean(strings.ReplaceAll(name, `\`, "/"))
	u.entries++
	u.size += size
	switch {
	case len(name) > maxName:
		return "", fmt.Errorf("the name of entry %.60q is longer than the limit of %d bytes", name, maxName)
	case !filepath.IsLocal(clean):
		return "", fmt.Errorf("entry %q lies outside the archive", name)
	case size > header.MaxSize:
		return "", fmt.Errorf("entry %q unpacks to more than the limit of %d MiB; unpack the headers and give their folder", name, header.MaxSize>>20)
	case u.size > maxUnpacked:
		return "", fmt.Errorf("the archive unpacks to more than the limit of %d MiB; unpack the headers and give their folder", maxUnpacked>>20)
	case u.entries > maxEntries:
		return "", fmt.Errorf("the archive has more than the limit of %d entries", maxEntries)
	}
	return clean, nil
}

func isHeader(name string, mode fs.FileMode) bool { return mode.IsRegular() && path.Ext(name) == ".h" }

func (u *unpacked) readZip(name string) error {
	archive, err := zip.OpenReader(name)
	if errors.Is(err, zip.ErrFormat) {
		return errors.New("this is not a zip archive, or it is truncated")
	} else if err != nil {
		return err
	}
	defer archive.Close()
	for _, entry := range archive.File {
		if !isHeader(entry.Name, entry.Mode()) {
			continue
		}
		clean, err := u.count(entry.Name, entry.UncompressedSize64)
		if err != nil {
			return err
		}
		file, err := entry.Open() // it fails if it yields more than the declared size
		if err == nil {
			u.headers[clean], err = io.ReadAll(file)
			err = errors.Join(err, file.Close())
		}
		if err != nil {
			return fmt.Errorf("entry %q is damaged: %w", entry.Name, err)
		}
	}
	return nil
}

func (u *unpacked) readTarXZ(ctx context.Context, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	decompressed, err := xz.NewReader(bufio.NewReader(file))
	if err != nil {
		return fmt.Errorf("this is not an xz archive: %w", err)
	}
	stream := io.LimitReader(decompressed, maxStream)
	archive := tar.NewReader(stream)
	for {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, stream) // xz's checksum comes last
			return err
		} else if err != nil {
			return cmp.Or(ctx.Err(), err)
		}
		wanted, size := entry.Typeflag == tar.TypeReg && isHeader(entry.Name, entry.FileInfo().Mode()), uint64(entry.Size)
		if u.needed != nil && !wanted {
			if size > header.MaxSize && u.hasNeeded() {
				return nil
			}
			size = 0
		}
		clean, err := u.count(entry.Name, size)
		if err == nil && wanted {
			u.headers[clean], err = io.ReadAll(archive)
		}
		if err != nil {
			return err
		}
	}
}

func (u *unpacked) hasNeeded() bool {
	have := map[string]bool{}
	for name := range u.headers {
		have[path.Base(name)] = true
	}
	return !slices.ContainsFunc(u.needed, func(name string) bool { return !have[name] })
}
