// Package bindings is the source of the files that cudagen copies into every package that it generates.
// This file is not copied: it stands in for what the generator declares from the header and the overrides.
package bindings

import "strconv"

// Result is what the library's functions return.
type Result int32

func (r Result) String() string { return strconv.Itoa(int(r)) }

var library description

func procsOf(string) []*proc { return nil }
