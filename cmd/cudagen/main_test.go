package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHelpVersionAndCompletionGoToStdout(t *testing.T) {
	for want, args := range map[string][]string{
		"cudagen diff 13.1 13.2":  {"--help"},
		"cudagen version ":        {"--version"},
		"__start_cudagen":         {"completion", "bash"},
		"13.0\n13.1\n13.2\n":      {"__complete", "import", "13"},
		"installed\n:0\n":         {"__complete", "import", "in"},
		"cuda\ncufft\n":           {"__complete", "import", "--api", ""},
		"cudagen fetch 13.2.0":    {"fetch", "--help"},
		"cudagen import /usr/loc": {"help", "import"},
	} {
		got := invoke(args...)
		assert.Equal(t, 0, got.code, args)
		assert.Contains(t, got.stdout, want)
	}
}

func TestMisuseExitsWithTwoAndSaysWhy(t *testing.T) {
	for want, args := range map[string][]string{
		`unknown command "imprt"`:          {"imprt"},
		`unknown command "bogus"`:          {"help", "bogus"},
		`unknown command "tcsh"`:           {"completion", "tcsh"},
		"see `cudagen import --help`":      {"import", "--sepc", "x"},
		"import takes one SOURCE":          {"import"},
		`--release: "13" is not a release`: {"import", "x.h", "--release", "13"},
		`"mirror" is not an http or htt`:   {"fetch", "13.2.0", "--mirror", "mirror"},
	} {
		got := invoke(args...)
		assert.Equal(t, 2, got.code, args)
		assert.Empty(t, got.stdout)
		assert.Contains(t, got.stderr, want)
	}
}
