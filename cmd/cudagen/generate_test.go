package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGenerateCheckExitsWithOneAndWritesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	args := strings.Fields("generate --api nvrtc -o out")
	assert.Equal(t, 1, invoke(append(args, "--check")...).code)
	assert.NoDirExists(t, "out")
	assert.Equal(t, invocation{}, invoke(args...))
	assert.Equal(t, invocation{}, invoke(append(args, "--check")...))

	got := invoke(append(args, "--check", "--max-version", "12.4")...)
	assert.Equal(t, 1, got.code)
	assert.Contains(t, got.stderr, "precompiledheader.gen.go")
	assert.Equal(t, invocation{}, invoke(append(args, "--check")...))
}

func TestGenerateExitsWithTwoAndKeepsItsOutputOnBadInput(t *testing.T) {
	t.Chdir(t.TempDir())
	args := strings.Fields("generate --api nvrtc -o out")
	require.NoError(t, os.WriteFile("api.txt", []byte("# format 1\n"), 0o666))
	require.Equal(t, invocation{}, invoke(append(args, "--ledger", "api.txt")...))
	for name, text := range map[string]string{
		"syntax.toml": "format = 1\n[func\n",
		"typo.toml":   "format = 1\n\n[func.nvrtcGetPTXSize]\nout = [\"size\"]\n",
		"rename.toml": "format = 1\nconst.NVRTC_SUCCESS.name = \"OK\"\n",
		"retype.toml": "format = 1\nfunc.nvrtcDestroyProgram.in = [\"prog\"]\n",
		"spec.json":   "{\n\"format\": 1,\n",
		"nvrtc.h":     "",
	} {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o666))
	}
	for more, want := range map[string]string{
		"--overrides syntax.toml":                  "syntax.toml:2: ",
		"--overrides typo.toml":                    `typo.toml:3: nvrtcGetPTXSize: it has no parameter "size"`,
		"--overrides missing.toml":                 "missing.toml",
		"--overrides rename.toml --ledger api.txt": "api.txt: Success (NVRTC_SUCCESS) would vanish",
		"--overrides retype.toml --ledger api.txt": "would change from `func(*Program) error` to `func(Program) error`",
		"--ledger missing.txt":                     "a new ledger is a file with the line",
		"--ledger typo.toml":                       "typo.toml:1: a ledger",
		"spec.json":                                "spec.json:3: the spec is truncated",
		"nvrtc.h --release 13.3":                   "nvrtc.h: the header is empty",
		"--max-version 11.0":                       "11.0 is older than 12.1",
		"--max-version 12":                         `"12" is not a release`,
		"--docs":                                   "--docs takes its text from your own nvrtc.h",
		"--package a-b":                            `--package "a-b" is not the name of a Go package`,
		"--api gl":                                 `unknown API "gl"`,
		"--output=":                                "name the folder to write to",
		"-o api.txt":                               "api.txt",
	} {
		got := invoke(append(args, strings.Fields(more)...)...)
		assert.Equal(t, 2, got.code, more)
		assert.Contains(t, got.stderr, want, more)
		require.Equal(t, invocation{}, invoke(append(args, "--check", "--ledger", "api.txt")...), more)
	}
}
