package main

import (
	"slices"
	"testing"

	"github.com/cudagen/cudagen/core/coretest"
)

// The generated file must find another name for its import, though only this file has this one.
var bundle2 int

func TestRun(t *testing.T) {
	if got, err := run(coretest.Device(t)); err != nil || !slices.Equal(got, []int32{1125, 1125}) {
		t.Fatal(got, err)
	}
}
