package model

// Program is what files of CUDA C++ offer to the host: kernels, variables, and the types that those use.
type Program struct {
	Types     []DeviceType // a type comes after those that it holds
	Kernels   []Kernel
	Variables []Variable
}

// The bases of a Program's types that are neither primitives nor among its Types.
const (
	DevicePointer = "__device_pointer" // any pointer that is stored in the device's memory, or in a struct
	Half          = "__half"
	BFloat16      = "__nv_bfloat16"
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
