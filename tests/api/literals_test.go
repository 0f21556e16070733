package api

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/cudagen/cudagen/core"
)

// api.txt lets a struct gain a field, which would break a literal without keys, such as LaunchConfig{grid, block, 0}.
func TestStructsThatAreWrittenWithoutKeysKeepTheirFieldsInOrder(t *testing.T) {
	for structure, want := range map[reflect.Type][]string{
		reflect.TypeFor[core.LaunchConfig](): {"Grid", "Block", "SharedMemory"},
		reflect.TypeFor[core.Dim3]():         {"X", "Y", "Z"},
	} {
		var names []string
		for field := range structure.Fields() {
			names = append(names, field.Name)
		}
		assert.Equal(t, want, names, structure)
	}
}
