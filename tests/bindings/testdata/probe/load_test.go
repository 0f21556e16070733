package probe

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/tests/bindings/plan"
)

func (l *library) callWithZeros(f plan.Func) error {
	fn := reflect.ValueOf(l.names[f.Go])
	var args []reflect.Value
	for t := range fn.Type().Ins() {
		args = append(args, reflect.Zero(t))
	}
	out := fn.Call(args)
	err, _ := reflect.TypeAssert[error](out[len(out)-1])
	return err
}

func TestLoadWorksAfterAFailure(t *testing.T) {
	l := readPlan(t, "cuda")
	for path, cause := range map[string]string{
		"./absent.so":    "absent.so",
		"./cuda.json":    "cuda.json",
		"./nvrtc.mirror": "does not export cuDriverGetVersion",
		"":               "empty",
		"./a\x00b":       "NUL",
	} {
		err := cuda.Load(path)
		require.ErrorIs(t, err, cuda.ErrNoDriver, path)
		require.ErrorContains(t, err, cause)
	}
	require.ErrorIs(t, nvrtc.Load("./absent.so"), nvrtc.ErrNoLibrary)

	require.NoError(t, cuda.Load(l.path))
	version, err := cuda.DriverGetVersion()
	require.NoError(t, err)
	assert.EqualValues(t, cuda.HeaderVersion, version)
	require.NoError(t, cuda.Load(l.path), "the same library again")
	require.ErrorContains(t, cuda.Load("./nvrtc.mirror"), "in use already")
	require.ErrorContains(t, cuda.Require("cuNothing"), "cuNothing")
}

// The search must find nothing, or only what PROBE_CAUSE describes.
func TestEveryFunctionReportsNoDriver(t *testing.T) {
	l := readPlan(t, "cuda")
	for _, f := range l.Funcs {
		require.ErrorIs(t, l.callWithZeros(f), cuda.ErrNoDriver, f.Go)
	}
	err := cuda.Require("cuInit")
	require.ErrorIs(t, err, cuda.ErrNoDriver)
	require.ErrorContains(t, err, os.Getenv("PROBE_CAUSE"))
	require.ErrorContains(t, err, "install NVIDIA's driver")
	t.Log(err)

	require.NoError(t, cuda.Load(l.path), "after the search has failed")
	_, err = cuda.DriverGetVersion()
	require.NoError(t, err)
}

func TestFunctionsOfAnotherLayoutAreRefused(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l *library) {
		require.Equal(t, l.name == "nvml", len(l.Refused) > 0)
		for _, f := range l.Refused {
			require.ErrorIs(t, newCall(t, l, f).run(), errors.ErrUnsupported, f.Go)
			assert.Zero(t, l.state.calls)
		}
	})
}

func TestSearchFindsADriver(t *testing.T) {
	before, _ := os.ReadFile("/proc/self/maps") // on Linux
	require.NotContains(t, string(before), "libcuda", "importing the package loaded the driver")
	version, err := cuda.DriverGetVersion()
	require.NoError(t, err)
	assert.GreaterOrEqual(t, int(version), 13020)
}

// PROBE_API and PROBE_LIBRARY name a real library, and PROBE_VERSION is its release.
func TestRealLibraryGuardsWhatItLacks(t *testing.T) {
	l, path := readPlan(t, os.Getenv("PROBE_API")), os.Getenv("PROBE_LIBRARY")
	have, err := strconv.Atoi(os.Getenv("PROBE_VERSION"))
	require.NoError(t, err)
	require.NoError(t, l.load(path))

	available := map[string]bool{}
	for _, f := range l.Funcs {
		_, absent := symbolAddress(path, f.Symbol)
		required := l.names["Require"].(func(string) error)(f.Symbol)
		if absent == nil && f.First <= have {
			require.NoError(t, required)
			available[f.Symbol] = true
			continue
		}
		err := l.callWithZeros(f)
		require.ErrorIs(t, err, errors.ErrUnsupported, f.Go)
		require.Equal(t, err, required)
		if l.name == "cuda" {
			require.Equal(t, &cuda.VersionError{Func: f.Symbol, Need: cuda.Version(f.First), Have: cuda.Version(have)}, err)
			require.EqualError(t, err, fmt.Sprintf("cuda: %s needs CUDA %d.%d, the driver provides %d.%d", f.Symbol, f.First/1000, f.First%1000/10, have/1000, have%1000/10))
			continue
		}
		require.Equal(t, reflect.TypeOf(l.names["VersionError"]), reflect.TypeOf(err))
		refusal := reflect.ValueOf(err).Elem()
		assert.Equal(t, f.Symbol, refusal.FieldByName("Func").String())
		assert.EqualValues(t, have, refusal.FieldByName("Have").Int())
		assert.True(t, f.First <= have || int(refusal.FieldByName("Need").Int()) == f.First, err)
	}
	t.Logf("%d symbols are available", len(available))
}
