// Package kernelpack is the format of the archive that a package of kernels embeds: `cudagen kernels` writes it, and
// core/bundle reads it. After one line of text it is a zip file, with the manifest and then an image for each source and target.
package kernelpack

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
)

// Format is the version of the format. Users commit archives, so every later release has to read every earlier one.
const Format = 1

// Manifest says what an archive holds. Versions are written as the driver gives them: 13020 for 13.2.
type Manifest struct {
	Format    int      `json:"format"`
	ID        string   `json:"id"` // the Go source has it too, so that the two cannot come from different runs
	Compiler  int      `json:"compiler"`
	Driver    int      `json:"driver"`  // the oldest that loads any of the images
	Targets   []Target `json:"targets"` // oldest first
	Sources   []string `json:"sources"`
	Kernels   []Symbol `json:"kernels"`
	Variables []Symbol `json:"variables"`
}

// Symbol is a kernel or a variable.
type Symbol struct {
	Method string `json:"method"`
	Source int    `json:"source"`
	Symbol string `json:"symbol"`
}

// Write returns an archive, given the images by source and then by target.
func Write(firstLine string, m *Manifest, images [][][]byte) ([]byte, error) {
	out := bytes.NewBufferString(firstLine + "\n")
	w := zip.NewWriter(out)
	w.SetOffset(int64(out.Len()))
	add := func(name string, content []byte) error {
		entry, err := w.Create(name)
		if err == nil {
			_, err = entry.Write(content)
		}
		return err
	}
	manifest, err := json.MarshalIndent(m, "", "\t")
	if err != nil {
		return nil, err
	}
	errs := []error{add("manifest.json", manifest)}
	for i, source := range m.Sources {
		for j, target := range m.Targets {
			errs = append(errs, add(source+"/"+target.String(), images[i][j]))
		}
	}
	err = errors.Join(append(errs, w.Close())...)
	return out.Bytes(), err
}

// Archive is an archive that is open. It is safe for concurrent use.
type Archive struct {
	Manifest
	images []*zip.File
}

// Open reads the manifest of an archive, and none of its images.
func Open(content string) (*Archive, error) {
	r, err := zip.NewReader(strings.NewReader(content), int64(len(content)))
	if err != nil || len(r.File) == 0 {
		return nil, damaged(zip.ErrFormat)
	}
	manifest, err := read(r.File[0])
	if err != nil {
		return nil, err
	}
	a := &Archive{images: r.File[1:]}
	err = json.Unmarshal(manifest, &a.Manifest)
	switch {
	case a.Format > Format:
		return nil, fmt.Errorf("the archive has format %d, and this release of cudagen reads up to %d; upgrade it", a.Format, Format)
	case err != nil:
		return nil, damaged(err)
	case len(a.images) != len(a.Sources)*len(a.Targets):
		return nil, damaged(errors.New("it lacks images"))
	}
	return a, nil
}

// Image returns the code of a source for a target, each given by its index.
func (a *Archive) Image(source, target int) ([]byte, error) {
	return read(a.images[source*len(a.Targets)+target])
}

// Holds reports whether content is an archive of just these images, however they are compressed.
func Holds(content string, m *Manifest, images [][][]byte) bool {
	a, err := Open(content)
	return err == nil && reflect.DeepEqual(&a.Manifest, m) && slices.EqualFunc(a.images, slices.Concat(images...), func(file *zip.File, want []byte) bool {
		have, err := read(file)
		return err == nil && bytes.Equal(have, want)
	})
}

// Intact reports whether content is an archive with this manifest, whose images all have their checksums.
func Intact(content string, m *Manifest) bool {
	a, err := Open(content)
	return err == nil && reflect.DeepEqual(&a.Manifest, m) && !slices.ContainsFunc(a.images, func(file *zip.File) bool {
		_, err := read(file)
		return err != nil
	})
}

func read(file *zip.File) ([]byte, error) {
	r, err := file.Open()
	if err != nil {
		return nil, damaged(err)
	}
	defer r.Close()
	content, err := io.ReadAll(r)
	if err != nil {
		return nil, damaged(err)
	}
	return content, nil
}

func damaged(cause error) error {
	return fmt.Errorf("the archive is damaged (%w); generate the package again", cause)
}
