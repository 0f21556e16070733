package libraries

import (
	"bytes"
	"debug/elf"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/generated/curand"
	"github.com/cudagen/cudagen/generated/nvjitlink"
	"github.com/cudagen/cudagen/tests/fixture"
)

func seeded(t *testing.T, create func(curand.RNGType) (curand.Generator, error)) curand.Generator {
	generator, err := create(curand.RNGPseudoDefault)
	require.NoError(t, err)
	require.NoError(t, curand.SetPseudoRandomGeneratorSeed(generator, 1234))
	return generator
}

func TestTheHostGeneratorGivesTheKnownNumbers(t *testing.T) {
	if !onGPU {
		require.NoError(t, curand.Load(fixture.Library(t, "curand")))
	}
	first, second := seeded(t, curand.CreateGeneratorHost), seeded(t, curand.CreateGeneratorHost)
	uniform, normal := make([]float32, 4), make([]float64, 2)
	require.NoError(t, curand.GenerateUniformRaw(first, &uniform[0], 4))
	assert.InDeltaSlice(t, []float32{0.145468, 0.820181, 0.550399, 0.294830}, uniform, 1e-6)
	require.NoError(t, curand.GenerateNormalDoubleRaw(second, &normal[0], 2, 10, 2))
	assert.InDeltaSlice(t, []float64{10.717480, 7.520815}, normal, 1e-6)
	require.ErrorIs(t, curand.GenerateNormalDoubleRaw(second, &normal[0], 1, 10, 2), curand.ErrLengthNotMultiple)
	require.NoError(t, curand.DestroyGenerator(first))
	require.NoError(t, curand.DestroyGenerator(second))
}

const (
	ptxHeader = ".version 8.0\n.target sm_80\n.address_size 64\n"
	caller    = ptxHeader + ".extern .func helper();\n.visible .entry kernel() { call.uni helper; ret; }\n\x00"
	callee    = ptxHeader + ".visible .func helper() { ret; }\n\x00"
)

func TestNvJitLinkLinksACubin(t *testing.T) {
	if path := os.Getenv("NVJITLINK"); path != "" {
		require.NoError(t, nvjitlink.Load(path))
	} else if !onGPU {
		require.NoError(t, nvjitlink.Load(fixture.Library(t, "nvjitlink")))
	}
	_, version, err := nvjitlink.Loaded()
	require.NoError(t, err)
	t.Log("release", version)
	link := func(inputs ...string) (cubin []byte, log string, err error) {
		h, err := nvjitlink.Create([]string{"-arch=sm_90"})
		require.NoError(t, err)
		defer func() { require.NoError(t, nvjitlink.Destroy(&h)) }()
		for _, ptx := range inputs {
			require.NoError(t, nvjitlink.AddData(h, nvjitlink.InputPTX, []byte(ptx), "input"))
		}
		if err := nvjitlink.Complete(h); err != nil {
			log, _ = nvjitlink.GetErrorLog(h)
			return nil, log, err
		}
		cubin, err = nvjitlink.GetLinkedCubin(h)
		return cubin, "", err
	}
	_, log, err := link(caller)
	require.ErrorAs(t, err, new(*nvjitlink.Error))
	assert.Regexp(t, "(?i)error", log)

	cubin, _, err := link(caller, callee)
	require.NoError(t, err)
	copy(cubin[20:], []byte{1, 0, 0, 0}) // some releases write a version that debug/elf refuses
	file, err := elf.NewFile(bytes.NewReader(cubin))
	require.NoError(t, err)
	symbols, err := file.Symbols()
	require.NoError(t, err)
	for _, name := range []string{"kernel", "helper"} {
		assert.True(t, slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == name && s.Section != elf.SHN_UNDEF }), name)
	}
}

func TestTheOldestNvJitLinkIsCalledThroughItsVersionedSymbols(t *testing.T) {
	if onGPU {
		t.Skip("this needs the fixtures")
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^TestNvJitLinkLinksACubin$")
	cmd.Env = append(os.Environ(), "NVJITLINK="+fixture.OldestNvJitLink(t))
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Contains(t, string(out), "release 12.0")
}
