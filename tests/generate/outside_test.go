package generate

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	gomodule "golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/cudagen/cudagen/tests/fixture"
)

const (
	modulePath = "github.com/cudagen/cudagen"
	tool       = modulePath + "/cmd/cudagen"
)

// snapshot copies the files of the working tree that git would commit.
func snapshot(t *testing.T) module {
	checkout, copied := module{t: t, dir: fixture.Root(t)}, module{t: t, dir: t.TempDir()}
	names, err := checkout.try(fixture.Tool(t, "git"), "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	if err != nil {
		fixture.Missing(t, "this is not a git checkout")
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00") {
		if text, err := os.ReadFile(filepath.Join(checkout.dir, name)); !errors.Is(err, fs.ErrNotExist) {
			require.NoError(t, err)
			copied.write(name, string(text))
		}
	}
	return copied
}

func TestAnOutsideModuleGeneratesWithTheTool(t *testing.T) {
	t.Parallel()
	tree, checkout := snapshot(t), module{t: t, dir: fixture.Root(t)}
	checkout.run("go", "list", "-deps", "./cmd/cudagen", "./generated/cuda") // so that the module cache has what they need
	cache := "file://" + filepath.ToSlash(strings.TrimSpace(checkout.run("go", "env", "GOMODCACHE"))) + "/cache/download"

	proxy := module{t: t, dir: t.TempDir()}
	var archive bytes.Buffer
	require.NoError(t, zip.CreateFromDir(&archive, gomodule.Version{Path: modulePath, Version: "v0.1.0"}, tree.dir))
	for name, text := range map[string]string{
		"list": "v0.1.0\n", "v0.1.0.info": `{"Version":"v0.1.0"}`, "v0.1.0.mod": tree.read("go.mod"), "v0.1.0.zip": archive.String(),
	} {
		proxy.write(modulePath+"/@v/"+name, text)
	}

	proxy.write("gitconfig", "[user]\nname = Test\nemail = test@example.com\n[url \"file://"+tree.dir+"\"]\ninsteadOf = https://"+modulePath+"\n")
	git := []string{"GIT_CONFIG_GLOBAL=" + filepath.Join(proxy.dir, "gitconfig"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file"}
	for _, args := range []string{"init", "add .", "commit -m snapshot", "tag v0.2.0"} {
		tree.with(git...).run("git", strings.Fields(args)...)
	}

	// This keeps the invented versions out of the real module cache. Each is to be had from one place.
	modules, bin := t.TempDir(), t.TempDir()
	get := func(version string, env ...string) (m module, folder string) {
		m = emptyModule(t).with(env...).with("GOMODCACHE="+modules, "GOBIN="+bin, "GOSUMDB=off", "GONOPROXY=", fixture.GoFlags()+" -modcacherw")
		m.run("go", "get", "-tool", tool+"@"+version)
		return m, strings.TrimSpace(m.run("go", "list", "-m", "-f", "{{.Dir}}", modulePath))
	}
	m, zipped := get("v0.1.0", "GOPROXY=file://"+proxy.dir+","+cache, "GOPRIVATE=")
	_, cloned := get("v0.2.0", append(git, "GOPROXY="+cache, "GOPRIVATE="+modulePath)...)
	m.run("diff", "-rq", zipped, cloned) // so what follows holds for both

	m = m.with("CUDA_HOME=" + filepath.Join(m.dir, "toolkit"))
	m.write("toolkit/include/cuda.h", read(t, "testdata/unseen/cuda.h"))
	// The directive does not start a line here, or generating this module would run it.
	m.write("main.go", "package main\n\n//go:generate go tool cudagen generate installed -o cuda\n"+`
import "example.com/user/cuda"

func main() { println(cuda.WideHigh.String()) }
`)
	assert.Contains(t, m.run("go", "generate"), "Scalars (cuScalars)")
	assert.Equal(t, "CU_WIDE_HIGH\n", m.run("go", "run", "."))
	assert.NotContains(t, m.run("go", "list", "-deps", "."), modulePath)

	m.run("go", "install", tool+"@v0.1.0")
	installed := filepath.Join(bin, "cudagen")
	assert.Contains(t, m.run(installed, "--version"), "v0.1.0")
	m.run(installed, "generate", "installed", "-o", "cuda", "--check")
}
