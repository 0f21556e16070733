package model

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
)

// Header writes a C header that declares what r does. It asserts the layouts that the spec gives.
func (r *Release) Header() []byte {
	out := bytes.NewBufferString("#pragma once\n#include <stddef.h>\n#include <stdint.h>\n")
	for _, d := range r.Types { // a pointer may come before its type
		switch name := cName(d.Name); d.Kind {
		case Struct, Union:
			fmt.Fprintf(out, "typedef %s %s %[2]s;\n", d.Kind, name)
		case Opaque:
			fmt.Fprintf(out, "typedef struct %s %[1]s;\n", name)
		case Handle:
			fmt.Fprintf(out, "typedef struct %s_st *%[1]s;\n", name)
		}
	}
	for _, d := range r.Types {
		declareType(out, &d)
	}
	for _, c := range r.Constants {
		if c.Type == "" {
			fmt.Fprintf(out, "#define %s (%s)\n", c.Name, c.Value)
		} else {
			fmt.Fprintf(out, "#define %s ((%s)%s)\n", c.Name, c.Type, c.Value)
		}
	}
	for _, f := range r.Functions {
		fmt.Fprintf(out, "%s;\n", cName(f.Prototype(f.Symbol)))
	}
	return out.Bytes()
}

// cName gives a name to a type that is defined inside another.
func cName(name string) string { return strings.ReplaceAll(name, ".", "_") }

// declaration puts the lengths of an array after the name.
func declaration(t Type, name string) string {
	element, _, _ := strings.Cut(string(t), "[")
	return cName(element) + " " + name + string(t[len(element):])
}

func declareType(out *bytes.Buffer, d *Decl) {
	name := cName(d.Name)
	switch d.Kind {
	case Typedef:
		fmt.Fprintf(out, "typedef %s;\n", declaration(d.Target, name))
	case Callback:
		fmt.Fprintf(out, "typedef %s;\n", d.Prototype("(*"+name+")"))
	case Enum:
		fmt.Fprintf(out, "typedef enum %s {\n", name)
		for _, v := range d.Values {
			fmt.Fprintf(out, "  %s = %s,\n", v.Name, v.Value)
		}
		fmt.Fprintf(out, "} %s;\n", name)
	case Struct, Union:
		fmt.Fprintf(out, "%s __attribute__((aligned(%d))) %s {\n", d.Kind, cmp.Or(d.Align, 1), name)
		declareFields(out, d.Fields)
		fmt.Fprintf(out, "};\n_Static_assert(sizeof(%s) == %d, \"size\");\n", name, d.Size)
		for _, f := range d.Fields {
			fmt.Fprintf(out, "_Static_assert(offsetof(%s, %s) == %d, \"offset\");\n", name, f.Name, f.Offset)
		}
	}
	for _, alias := range d.Aliases {
		fmt.Fprintf(out, "typedef %s %s;\n", name, cName(alias))
	}
}

// declareFields puts fields that start at one offset into a union without a name, which is how the spec came to list them.
func declareFields(out *bytes.Buffer, fields []Field) {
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
