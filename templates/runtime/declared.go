// Package bindings is the source of the files that cudagen copies into every package that it generates: its own
// errors and callbacks, and the conversions of its values.
// This file is not copied: it stands in for what the generator declares from the header and the overrides.
package bindings

import "strconv"

// Result is what the library's functions return.
type Result int32

func (r Result) String() string { return strconv.Itoa(int(r)) }

// Status is the struct that holds a Result, in a library whose functions return one.
type Status struct{ Result Result }

func statusMembers(*Status) []statusMember { return nil }

const statusType = "result"

var library = description{Failure: newError, Refusal: newVersionError}

func procsOf(string) []*proc { return nil }

// What generated code uses. Anything that cannot be reached from here or from an exported name is dead.
var _ = []any{
	neighbourhood{}, driverNeed{}, versionCall{}, missing{}, span{}, signature{}, argument{},
	first[byte], in[byte], back[byte], truth, address, hasNUL, cStrings, terminated, goString, text, borrowed[byte],
	register[func()], lookup[func()], Callback.releaseWith, Callback.releaseAfterStream, releaseHandle,
	(*slot[func()]).enter, (*slot[func()]).catch, (*slot[func()]).leave, &new(slot[func()]).entry,
	Scalar[byte].isZero, Scalar[byte].ref, Scalar[byte].in, Scalar[byte].back,
	UntypedScalar.isZero, UntypedScalar.isTooLarge, UntypedScalar.ref, UntypedScalar.in, UntypedScalar.back,
	withStatus, wideString, wideText, wideGoString,
	Scalar[byte].checkPlace, UntypedScalar.checkPlace, UntypedScalar.checkType, scalarType.complexIf, scalarType.orReal,
	kindInt8, kindInt16, kindInt32, kindUint32, ask, widen[byte], narrow[byte], lockThread, unlockThread,
	member[byte, byte], aligned[byte], bitField.signed, bitField.set,
}
