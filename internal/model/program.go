package model

// Program is what files of CUDA C++ offer to the host: kernels, variables, and the types that those use.
type Program struct {
	Types     []DeviceType // a type comes after those that it holds
	Kernels   []Kernel
	Variables []Variable
	Constants []Number
}

// The bases of a Program's types that are neither primitives nor among its Types.
const (
	DevicePointer = "__device_pointer" // any pointer that is stored in the device's memory, or in a struct
	Half          = "__half"
	BFloat16      = "__nv_bfloat16"
	TexObject     = "CUtexObject"
	SurfObject    = "CUsurfObject"
	TensorMap     = "CUtensorMap_st"
)

// Origin is where something in a Program comes from.
type Origin struct {
	Name    string // as C++ spells it: ns::scale<float>
	Source  string // the file that is compiled, which may get it from a header
	Comment string // the one above it
}

// DeviceType is a struct, a union or an enum. Its Decl has a name that only identical types share, and its enumerators are
// named as C++ spells them. The Target of an enum is its integer type.
type DeviceType struct {
	Origin Origin
	Decl
	Pointees map[string]Pointee // of each member that points to data, or is an array of such pointers
	// Span says that it is a pointer and a length. The length is its second member, unless Length is not negative.
	Span   bool
	Length int64
}

// Pointee is what a pointer leads to.
type Pointee struct {
	Type  Type
	Align int64
}

// AnyPointee stands for void, and for a type that Go does not have.
var AnyPointee = Pointee{"uint8_t", 1}

// Number is a macro, a constant variable or an enumerator of an unnamed enum.
type Number struct {
	Origin
	Type  Type   // float or double; an integer or a bool has none
	Value string // as Go writes it
}

// Kernel is a __global__ function.
type Kernel struct {
	Origin
	Symbol    string
	Signature string // its parameters' types as C++ spells them, which tell overloads apart; empty with C linkage
	Params    []KernelParam
}

// KernelParam is a parameter of a kernel. Its Name is empty if it has none.
type KernelParam struct {
	Param
	Align int64 // of what it points to
}

// Variable is a __device__, __constant__ or __managed__ variable.
type Variable struct {
	Origin
	Symbol string
	Type   Type
}
