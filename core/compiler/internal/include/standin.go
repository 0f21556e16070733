package include

import (
	"embed"
	"io/fs"
	"regexp"
	"strings"
	"sync"
)

//go:embed standin
var standInFiles embed.FS

// The stand-ins that declare what nvcc gives a source that includes nothing.
const (
	Prelude         = "cudagen/nvcc.h"
	StdPrelude      = "cudagen/nvcc_std.h"
	DeviceLaunch    = "cudagen/device_launch.h"
	DependentLaunch = "cudagen/dependent_launch.h"
)

// replaced are the toolkit's headers that NVRTC refuses, each with the stand-in that includes its usable parts.
var replaced = map[string]string{"cub/cub.cuh": "cudagen/cub.cuh"}

// yielding are the stand-ins for headers of the toolkit, which give way to the real ones.
var yielding = map[string]bool{
	"cuda.h": true, "cuda_runtime.h": true, "cuda_runtime_api.h": true, "device_launch_parameters.h": true,
	"vector_types.h": true, "vector_functions.h": true,
}

// standIns is the text of each header that we supply, by the name that includes it.
var standIns = sync.OnceValue(func() map[string]string {
	texts := map[string]string{"stdbool.h": "", "stdalign.h": "", "initializer_list": "", "new": ""} // NVRTC has them built in
	for name := range yielding {
		texts[name] = ""
	}
	_ = fs.WalkDir(standInFiles, "standin", func(path string, _ fs.DirEntry, _ error) error {
		if text, err := standInFiles.ReadFile(path); err == nil {
			texts[strings.TrimPrefix(path, "standin/")] = string(text)
		}
		return nil
	})
	for name := range strings.FieldsSeq("assert float inttypes limits math stdarg stdbool stddef stdint stdio stdlib string time") {
		texts["c"+name] = "#include <" + name + ".h>\n"
	}
	texts["memory.h"], texts["malloc.h"] = texts["cstring"], texts["cstdlib"]
	return texts
})

var (
	redefinition   = regexp.MustCompile(`(?m)^.*cuda[/\\]std[/\\].*: warning #47-D: .* of (limits|stdint|float|math|stddef)\.h\)\n( .*\n)*\n*`)
	deprecation    = regexp.MustCompile(`(?m)^.*[/\\](cuda_fp\d\.hpp|cccl[/\\].*)\(\d+\): warning #1444-D: class "\w+4" .*\n( .*\n)*\n*`)
	closingBracket = regexp.MustCompile(`(?m)^.*: warning #14-D: .*\n( .*\n)*\n*`)
	onlyARemark    = regexp.MustCompile(`^\s*Remark: .*\s*$`)
)

// Quieten takes out of a log the warnings that libcu++ causes by defining the macros of a stand-in again, in other words;
// those about deprecated vectors in NVIDIA's own headers; and those about the bracket that is left over where a macro names <a header>.
func (p *Plan) Quieten(log string) string {
	if len(p.askers) > 0 {
		log = closingBracket.ReplaceAllString(log, "")
	}
	return onlyARemark.ReplaceAllString(deprecation.ReplaceAllString(redefinition.ReplaceAllString(log, ""), ""), "")
}
