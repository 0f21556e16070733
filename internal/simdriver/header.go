package simdriver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/spec"
)

// header returns the cuda.h that the library is compiled against, so that no file of NVIDIA's is needed.
func header() ([]byte, error) {
	var release model.Release
	if err := json.Unmarshal(spec.Driver, &release); err != nil {
		return nil, err
	}
	return Header(&release), nil
}

// Header writes a C header from a spec. It asserts the layouts that the spec gives.
func Header(release *model.Release) []byte {
	out := bytes.NewBufferString("#pragma once\n#include <stddef.h>\n#include <stdint.h>\n#define CUDAAPI\n#define CUDA_CB\n")
	for _, d := range release.Types { // a pointer may come before its type
		switch name := identifier(d.Name); d.Kind {
		case model.Struct, model.Union:
			fmt.Fprintf(out, "typedef %s %s %[2]s;\n", d.Kind, name)
		case model.Opaque:
			fmt.Fprintf(out, "typedef struct %s %[1]s;\n", name)
		case model.Handle:
			fmt.Fprintf(out, "typedef struct %s_st *%[1]s;\n", name)
		}
	}
	for _, d := range release.Types {
		declare(out, &d)
	}
	for _, c := range release.Constants {
		if c.Type == "" {
			fmt.Fprintf(out, "#define %s (%s)\n", c.Name, c.Value)
		} else {
			fmt.Fprintf(out, "#define %s ((%s)%s)\n", c.Name, c.Type, c.Value)
		}
	}
	for _, f := range release.Functions {
		fmt.Fprintf(out, "%s;\n", identifier(f.Prototype(f.Symbol)))
	}
	return out.Bytes()
}

// identifier gives a name to a type that is defined inside another.
func identifier(name string) string { return strings.ReplaceAll(name, ".", "_") }

// declaration puts the lengths of an array after the name.
func declaration(t model.Type, name string) string {
	element, _, _ := strings.Cut(string(t), "[")
	return identifier(element) + " " + name + string(t[len(element):])
}

func declare(out *bytes.Buffer, d *model.Decl) {
	name := identifier(d.Name)
	switch d.Kind {
	case model.Typedef:
		fmt.Fprintf(out, "typedef %s;\n", declaration(d.Target, name))
	case model.Callback:
		fmt.Fprintf(out, "typedef %s;\n", d.Prototype("(*"+name+")"))
	case model.Enum:
		fmt.Fprintf(out, "typedef enum %s {\n", name)
		for _, v := range d.Values {
			fmt.Fprintf(out, "  %s = %s,\n", v.Name, v.Value)
		}
		fmt.Fprintf(out, "} %s;\n", name)
	case model.Struct, model.Union:
		fmt.Fprintf(out, "%s __attribute__((aligned(%d))) %s {\n", d.Kind, cmp.Or(d.Align, 1), name)
		declareFields(out, d.Fields)
		fmt.Fprintf(out, "};\n_Static_assert(sizeof(%s) == %d, \"size\");\n", name, d.Size)
		for _, f := range d.Fields {
			fmt.Fprintf(out, "_Static_assert(offsetof(%s, %s) == %d, \"offset\");\n", name, f.Name, f.Offset)
		}
	}
	for _, alias := range d.Aliases {
		fmt.Fprintf(out, "typedef %s %s;\n", name, identifier(alias))
	}
}

// declareFields puts fields that start at one offset into a union without a name, which is how the spec came to list them.
func declareFields(out *bytes.Buffer, fields []model.Field) {
	for i, f := range fields {
		follows := i > 0 && fields[i-1].Offset == f.Offset
		leads := i+1 < len(fields) && fields[i+1].Offset == f.Offset
		if leads && !follows {
			fmt.Fprintln(out, "  union {")
		}
		fmt.Fprintf(out, "  %s;\n", declaration(f.Type, f.Name))
		if follows && !leads {
			fmt.Fprintln(out, "  };")
		}
	}
}
