package coretest_test

import "testing"

var t *testing.T // of the example that is running

func TestExamples(parent *testing.T) {
	for _, example := range []func(){ExampleDevice, ExampleStandIn, ExampleStall, ExampleFailNextAlloc, ExampleLimitMemory} {
		parent.Run("", func(own *testing.T) {
			t = own
			example()
		})
	}
}
