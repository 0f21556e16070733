package main

import (
	"slices"
	"testing"

	"github.com/cudagen/cudagen/core/coretest"
)

func TestRun(t *testing.T) {
	if got, err := run(coretest.Device(t)); err != nil || !slices.Equal(got, []int32{1125, 1125}) {
		t.Fatal(got, err)
	}
}
