package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// Format is the version of the spec files that Encode writes.
const Format = 1

// MaxSpecSize is the size of the largest spec file that is read.
const MaxSpecSize = 32 << 20

// Encode returns the spec file of r. It has one declaration, field or enumerator a line, so that it reads well in a diff.
func Encode(r *Release) []byte {
	out := fmt.Appendf(nil, "{\n\"format\": %d,\n\"api\": %s,\n\"version\": %s,\n", Format, marshal(r.API), marshal(r.Version))
	out = fmt.Appendf(out, "\"functions\": %s,\n", list(r.Functions, "  ", marshal))
	out = fmt.Appendf(out, "\"types\": %s,\n", list(r.Types, "  ", encodeDecl))
	if r.LeftOut != nil {
		out = fmt.Appendf(out, "\"left_out\": %s,\n", list(r.LeftOut, "  ", marshal))
	}
	return fmt.Appendf(out, "\"constants\": %s\n}\n", list(r.Constants, "  ", marshal))
}

func encodeDecl(d Decl) []byte {
	fields, values := d.Fields, d.Values
	d.Fields, d.Values = nil, nil
	out := bytes.TrimSuffix(marshal(d), []byte("}"))
	if len(fields) > 0 {
		out = fmt.Appendf(out, `,"fields":%s`, list(fields, "    ", marshal))
	}
	if len(values) > 0 {
		out = fmt.Appendf(out, `,"values":%s`, list(values, "    ", marshal))
	}
	return append(out, '}')
}

func list[T any](items []T, indent string, encode func(T) []byte) []byte {
	out := []byte("[")
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		out = fmt.Appendf(out, "\n%s%s", indent, encode(item))
	}
	return fmt.Appendf(out, "\n%s]", indent[2:])
}

func marshal[T any](value T) []byte {
	out, err := json.Marshal(value)
	if err != nil {
		panic(err) // the model holds only strings, numbers and lists of them
	}
	return out
}

// Decode reads and validates a spec file. Errors start with name and, where it is known, the line.
func Decode(name string, data []byte) (*Release, error) {
	if len(data) > MaxSpecSize {
		return nil, fmt.Errorf("%s: the spec is larger than the limit of %d MiB", name, MaxSpecSize>>20)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	fail := func(offset int64, err error) error {
		if offset < 0 {
			return fmt.Errorf("%s: %w", name, err)
		}
		return fmt.Errorf("%s:%d: %w", name, 1+bytes.Count(data[:min(offset, int64(len(data)))], []byte("\n")), err)
	}

	// Decoding takes a hundred times the memory of a list such as [{},{},{}].
	if bytes.Count(data, []byte(",")) > 5*maxEntries {
		return nil, fail(-1, fmt.Errorf("the spec has more than the limit of %d values", 5*maxEntries))
	}

	var r Release
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&r)
	var syntax *json.SyntaxError
	var mistyped *json.UnmarshalTypeError
	switch {
	case r.Format > Format:
		return nil, fail(-1, fmt.Errorf("the spec has format %d and this cudagen reads format %d; upgrade cudagen", r.Format, Format))
	case errors.Is(err, io.EOF):
		return nil, fail(-1, errors.New("the spec is empty"))
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, fail(int64(len(data)), errors.New("the spec is truncated"))
	case errors.As(err, &syntax):
		return nil, fail(syntax.Offset-1, fmt.Errorf("the spec is not valid JSON: %w", err))
	case r.Format != Format && (err == nil || !bytes.Contains(data, []byte(`"format"`))):
		return nil, fail(-1, errors.New(`not a cudagen spec: it lacks "format": 1`))
	case errors.As(err, &mistyped):
		return nil, fail(mistyped.Offset, fmt.Errorf("%q cannot be the JSON %.100s found here", mistyped.Field, mistyped.Value))
	case err != nil: // an unknown key or a bad version, which comes with no offset but is quoted
		message := strings.TrimPrefix(err.Error(), "json: ")
		offset := -1
		if quoted := quotedPattern.FindString(message); quoted != "" {
			offset = bytes.Index(data, []byte(quoted))
		}
		return nil, fail(int64(offset), fmt.Errorf("%.300s", message))
	case len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0:
		return nil, fail(decoder.InputOffset(), errors.New("text follows the end of the spec"))
	}
	if err := r.Validate(); err != nil {
		offset := -1
		if bad, ok := errors.AsType[*declError](err); ok {
			offset = bad.offset(data)
		}
		return nil, fail(int64(offset), err)
	}
	return &r, nil
}

var quotedPattern = regexp.MustCompile(`"[^"]*"`)

// offset returns where the declaration is in a spec, however that is indented, or -1.
func (e *declError) offset(spec []byte) int {
	name, key := marshal(e.name), marshal(e.key)
	for at := 0; ; at++ {
		found := bytes.Index(spec[at:], name)
		if found < 0 {
			return -1
		}
		if at += found; bytes.HasSuffix(bytes.TrimRight(spec[:at], ": \t"), key) {
			return at
		}
	}
}
