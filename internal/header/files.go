package header

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"
	"testing/fstest"
)

// MaxSize is the size of the largest header that is read.
const MaxSize = 32 << 20

const (
	maxExpansion = 5_000_000 // tokens; cuda.h needs under a fiftieth of it
	userDir      = "include"
	systemDir    = "system"
)

// standard stands in for every standard header that NVIDIA's may include.
const standard = `#ifndef __cudagen_standard
#define __cudagen_standard
typedef unsigned long long size_t, uintptr_t, uint64_t;
typedef long long ptrdiff_t, intptr_t, int64_t;
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef struct __va_list { long double __state[2]; } va_list;
#define bool _Bool
#define alignas _Alignas
#define NULL ((void *)0)
#define INT_MAX 2147483647
#define INT32_MAX 2147483647
#define UINT_MAX 4294967295U
#define UINT32_MAX 4294967295U
#define INT64_MAX 9223372036854775807LL
#define UINT64_MAX 18446744073709551615ULL
#define SIZE_MAX UINT64_MAX
#define UINT32_C(n) n##U
#define UINT64_C(n) n##ULL
#endif
`

var standardHeaders = strings.Fields("stdlib.h stdint.h stddef.h stdbool.h stdarg.h stdalign.h inttypes.h limits.h string.h")

// files is the file system that the parser sees: the user's folder, read as text, and the standard headers.
type files struct {
	source fs.FS
	dir    string
	texts  map[string][]byte
	err    error // the first refusal, which the parser would report as a missing file
}

func newFiles(in Input) *files { return &files{source: in.FS, dir: in.Dir, texts: map[string][]byte{}} }

func (f *files) display(name string) string { return filepath.Join(f.dir, name) }

// alias makes name read as the file target, which has been read.
func (f *files) alias(name, target string) { f.texts[name] = f.texts[target] }

func (f *files) read(name string) ([]byte, error) {
	if text, ok := f.texts[name]; ok {
		return text, nil
	}
	file, err := f.source.Open(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.display(name), cause(err))
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.display(name), cause(err))
	}
	if len(text) > MaxSize {
		f.err = fmt.Errorf("%s: the header is larger than the limit of %d MiB", f.display(name), MaxSize>>20)
		return nil, f.err
	}
	text = bytes.ToValidUTF8(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\ufffd"))
	text = append(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), '\n')
	f.texts[name] = text
	return text, nil
}

// cause strips the path from a file error, since the caller knows a better one.
func cause(err error) error {
	if pathErr, ok := err.(*fs.PathError); ok { //nolint:errorlint // only the outermost layer is to go
		return pathErr.Err
	}
	return err
}

// Open implements fs.FS.
func (f *files) Open(path string) (fs.File, error) {
	dir, name, _ := strings.Cut(filepath.ToSlash(path), "/")
	var text []byte
	for _, known := range standardHeaders {
		if dir == systemDir && name == known {
			text = []byte(standard)
		}
	}
	if dir == userDir {
		var err error
		if text, err = f.read(name); err != nil {
			return nil, err
		}
	}
	if text == nil {
		return nil, fs.ErrNotExist
	}
	return fstest.MapFS{"header": {Data: text}}.Open("header")
}
