package emit

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/model"
)

func FuzzOverridesGiveAnErrorOrValidGo(f *testing.F) {
	release, overrides := parseHeader(f, testdata(f, "cuda.h")), testdata(f, "overrides.toml")
	f.Add(overrides)
	for _, edit := range [][2]string{
		{`noun = "driver"`, `noun = "*/\nvar X"`}, {`missing = "ErrNoDriver"`, `missing = "Load"`}, {`"CUaddress"`, `"CUwidget *"`},
		{`"rank-1"`, `"rank-9223372036854775807"`}, {`"PaintFlags *"`, `"char[999999999][999999999] *"`},
	} {
		f.Add(strings.Replace(overrides, edit[0], edit[1], 1))
	}
	f.Fuzz(func(t *testing.T, overrides string) {
		if p, err := bindReleases(overrides, release); err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "overrides.toml:"), err.Error())
		} else {
			compiled(t, p, true)
		}
	})
}

func FuzzSpecGivesAnErrorOrValidGo(f *testing.F) {
	known, overrides := parseHeader(f, testdata(f, "cuda.h")), testdata(f, "overrides.toml")
	spec := strings.Replace(string(model.Encode(known)), "13.3", "13.4", 1)
	f.Add(spec)
	for _, edit := range [][2]string{
		{`"result":"float"`, `"result":"const void"`}, {`"type":"int *"`, `"type":"char[999999999][999999999] *"`},
		{`"CU_COLOR_RED","value":1`, `"CU_COLOR_RED","value":-0`}, {`"level","type":"int"`, `"level","type":"CUpoint"`}, {`"CUnotify"`, `"CUof"`},
	} {
		require.Contains(f, spec, edit[0])
		f.Add(strings.ReplaceAll(spec, edit[0], edit[1]))
	}
	f.Fuzz(func(t *testing.T, spec string) {
		if release, err := model.Decode("spec.json", []byte(spec)); err == nil {
			if p, err := bindReleases(overrides, known, release); err == nil {
				compiled(t, p, true)
			}
		}
	})
}
