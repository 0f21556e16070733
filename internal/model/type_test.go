package model_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/model"
)

func TestTypesComeApartAndGoBackTogether(t *testing.T) {
	for _, c := range []struct {
		t, elem, renamed model.Type
		base             string
		length           int64
	}{
		{"const T *", "const T", "const X *", "T", 0},
		{"char *const *", "char *const", "X *const *", "char", 0},
		{"unsigned int **", "unsigned int *", "X **", "unsigned int", 0},
		{"int[3][4]", "int[4]", "X[3][4]", "int", 3},
		{"void *[2]", "void *", "X *[2]", "void", 2},
		{"int[3] *", "int[3]", "X[3] *", "int", 0},
		{"T.u@13.3 *", "T.u@13.3", "X *", "T.u@13.3", 0},
	} {
		t.Run(string(c.t), func(t *testing.T) {
			assert.True(t, c.t.Valid())
			assert.Equal(t, c.elem, c.t.Elem())
			assert.Equal(t, c.base, c.t.Base())
			assert.Equal(t, c.renamed, c.t.WithBase("X"))
			assert.Equal(t, c.length == 0, c.t.IsPointer())
			if c.length == 0 {
				assert.Equal(t, c.t, c.elem.Pointer())
			} else {
				assert.Equal(t, c.length, c.t.Len())
				assert.Equal(t, c.t, c.elem.Array(c.length))
			}
		})
	}
}

func TestConstIsOfTheOutermostType(t *testing.T) {
	for spelled, want := range map[model.Type]bool{"const int": true, "const int *": false, "int *const": true, "int": false} {
		assert.Equal(t, want, spelled.IsConst(), spelled)
	}
}

func TestMalformedTypesAreInvalid(t *testing.T) {
	for _, spelled := range []model.Type{"", "*", "int[", "int[-1]", "int\n", "int /* */", "1st"} {
		assert.False(t, spelled.Valid(), spelled)
	}
}

func TestVersionsAreWrittenMajorDotMinor(t *testing.T) {
	for text, want := range map[string]model.Version{"13.2": 13020, "12.10": 12100, "2.0": 2000} {
		version, err := model.ParseVersion(text)
		require.NoError(t, err)
		assert.Equal(t, want, version)
		assert.Equal(t, text, version.String())
	}
	for _, text := range []string{"", "13", "13.2.0", "v13.2", "0.1", "13.100"} {
		_, err := model.ParseVersion(text)
		assert.ErrorContains(t, err, "write it as in 13.2")
	}
}
