package include

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestScanFindsWhatTheCompilerCouldObey(t *testing.T) {
	for text, want := range map[string]string{
		"#include <a>\n  #  include\"b/*c\" // d":                            "a b/*c",
		"/* x\n */ # /**/ inc\\\nlude /* y */ <a\\\nb>\n%:include <c>":       "ab c",
		"#if 0\nit's prose\n#include <a>\n#endif":                            "a",
		"int n = 1'000; /* \n#include <no>\n */ char c = '\"';\n#import <a>": "a",
		"// \\\n#include <no>\nx #include <no>\n\"\\\n#include <no>\"":       "",
		"R\"x(\n#include <no>\n)\"\n#include <no>\n)x\"\n#include <a>":       "a",
		"\"/*\"\n#include <a>\n\"\\\"/*\"\n#include_next <b>":                "a b",
		"#if __has_include( <a> ) && MY_HAS_INCLUDE(\"b\")":                  "a b",
		"#ifndef __has_include\n#define __has_include(x) 0\n#endif":          "",
		"#include NAME\n#if __has_include(OTHER)":                            "?NAME ?OTHER)",
	} {
		var names []string
		for _, d := range scan(text) {
			if d.computed {
				d.name = "?" + d.name
			}
			names = append(names, d.name)
		}
		assert.Equal(t, want, strings.Join(names, " "), text)
	}
}

func TestRewritingKeepsTheLinesOfAnyText(t *testing.T) {
	pieces := []string{"\n#", "include", "<cmath>", `"cmath"`, "\\\n", "\\", "\n", "/*", "*/", "//", `"`, "'", `R"(`, `)"`, " __has_include(", ")", "1", "\x00"}
	random, plan := rand.New(rand.NewPCG(1, 2)), New(Request{})
	for range 20_000 {
		var text string
		for range random.IntN(12) {
			text += pieces[random.IntN(len(pieces))]
		}
		require.Equal(t, strings.Count(text, "\n"), strings.Count(plan.rewrite(&file{text: text, folder: -1}), "\n"), "%q", text)
	}
}
