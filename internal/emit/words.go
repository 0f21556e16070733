package emit

import (
	"github.com/dave/jennifer/jen"

	"github.com/cudagen/cudagen/internal/bind"
)

// toWord converts a value to the word that C gets it in.
func toWord(v bind.Value, x *jen.Statement) *jen.Statement {
	switch v.Kind {
	case bind.Bool:
		return call("truth", convert("bool", v.Type, x))
	case bind.Float32:
		return call("word", jen.Qual("math", "Float32bits").Call(convert("float32", v.Type, x)))
	case bind.Float64:
		return call("word", jen.Qual("math", "Float64bits").Call(convert("float64", v.Type, x)))
	case bind.Pointer:
		return call("pointer", convert(bind.UnsafePointer, v.Type, x))
	}
	if v.Through != "" {
		x = convert(v.Through, v.Type, x)
	}
	return call("word", x)
}

// fromWord converts the word that C returned a value in. The bits above the value's own are undefined.
func fromWord(v bind.Value, x *jen.Statement) *jen.Statement {
	switch v.Kind {
	case bind.Bool:
		return convert(v.Type, "bool", call("uint8", x).Op("!=").Lit(0))
	case bind.Float32:
		return convert(v.Type, "float32", jen.Qual("math", "Float32frombits").Call(call("uint32", x)))
	case bind.Float64:
		return convert(v.Type, "float64", jen.Qual("math", "Float64frombits").Call(call("uint64", x)))
	case bind.Pointer:
		return convert(v.Type, bind.UnsafePointer, call("address", x))
	case bind.CString:
		return call(byWidth(v, "goString", "wideGoString"), convert(byWidth[bind.GoType](v, "*byte", "*WChar"), bind.UnsafePointer, call("address", x)))
	}
	return goType(v.Type).Call(x)
}

// byWidth chooses between what goes with a string of char and with one of wchar_t.
func byWidth[T ~string](v bind.Value, narrow, wide T) T {
	if v.Wide {
		return wide
	}
	return narrow
}

func convert(to, from bind.GoType, x *jen.Statement) *jen.Statement {
	switch {
	case to == from:
		return x
	case to[0] == '*':
		return jen.Parens(goType(to)).Call(x)
	}
	return goType(to).Call(x)
}
