package source

import (
	"archive/tar"
	"archive/zip"
	"bufio"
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
	"time"

	"github.com/ulikunitz/xz"

	"github.com/cudagen/cudagen/internal/header"
	"github.com/cudagen/cudagen/internal/model"
)

const (
	maxUnpacked   = 128 << 20
	maxEntries    = 100_000
	maxUnpackTime = 4 * time.Second // xz unpacks some data at only a few MB a second
)

// unpacked holds the headers of an archive by their cleaned names. Links and other files are passed over.
type unpacked struct {
	headers map[string][]byte
	entries int
	size    uint64
}

func (o Options) archive(name string) (*model.Release, error) {
	folder, dir, err := o.unpack(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return o.parse(folder, filepath.Join(name, dir), o.header())
}

// unpack returns the folder of an archive that holds the header, in memory, and its name in the archive.
func (o Options) unpack(name string) (fstest.MapFS, string, error) {
	u := unpacked{headers: map[string][]byte{}}
	read := u.readTarXZ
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

func (u *unpacked) readTarXZ(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	decompressed, err := xz.NewReader(bufio.NewReader(timedReader{file, time.Now().Add(maxUnpackTime)}))
	if err != nil {
		return fmt.Errorf("this is not an xz archive: %w", err)
	}
	// Extended tar headers are not entries, so the stream has a limit of its own.
	stream := timedReader{decompressed, time.Now().Add(maxUnpackTime)}
	archive := tar.NewReader(stream)
	for {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, stream) // xz's checksum comes last
			return err
		} else if err != nil {
			return err
		}
		clean, err := u.count(entry.Name, uint64(entry.Size))
		if err == nil && entry.Typeflag == tar.TypeReg && isHeader(clean, entry.FileInfo().Mode()) {
			u.headers[clean], err = io.ReadAll(archive)
		}
		if err != nil {
			return err
		}
	}
}

type timedReader struct {
	io.Reader
	deadline time.Time
}

func (r timedReader) Read(p []byte) (int, error) {
	if time.Now().After(r.deadline) {
		return 0, fmt.Errorf("unpacking takes longer than the limit of %v; unpack the headers and give their folder", maxUnpackTime)
	}
	return r.Reader.Read(p)
}
