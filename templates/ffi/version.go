package ffi

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unsafe"
)

// Release is a library's own version without its patch level, encoded as the driver does: 13020 for 13.2.
type Release int32

// releaseOf caps the minor at what the encoding holds. A guard then passes, and leaves it to the symbol to be there or not.
func releaseOf(major, minor int32) Release { return Release(major*1000 + min(minor, 99)*10) }

func (r Release) major() Release { return r / 1000 }

// fill puts r's numbers in place of {major} and {minor}.
func (r Release) fill(pattern string) string {
	pattern = strings.ReplaceAll(pattern, "{major}", strconv.Itoa(int(r.major())))
	return strings.ReplaceAll(pattern, "{minor}", strconv.Itoa(int(r%1000/10)))
}

// VersionCall is how a library tells its version. The generator has checked each signature against the header.
type VersionCall struct {
	Symbol       string   // empty if there is none: the release is then 0, and so is every function's
	Form         string   // see ask
	Major, Minor int32    // what each counts in a single number
	Marker       string   // a symbol with {major} and {minor}, for releases without the function
	Start, Stop  string   // functions of no arguments to call around it, if it fails without
	Status       Argument // the struct that holds the status, if one does
}

func (l *Library) askVersion(handle uintptr) (Release, error) {
	v := &l.Version
	if v.Symbol == "" {
		return 0, nil
	}
	fn := findSymbol(handle, v.Symbol)
	if fn == 0 {
		if release := v.marked(handle); release != 0 {
			return release, nil
		}
		return 0, errors.New("does not export " + v.Symbol)
	}
	release, status := v.ask(fn)
	if status != 0 && v.Start != "" {
		if start, stop := findSymbol(handle, v.Start), findSymbol(handle, v.Stop); start != 0 && stop != 0 {
			if status = v.call(start, new(answer), 0); status == 0 {
				release, status = v.ask(fn)
				v.call(stop, new(answer), 0)
			}
		}
	}
	if status != 0 { // as it is for the stub that a toolkit ships for linking
		return 0, fmt.Errorf("answers %w", errors.Unwrap(l.Failure(v.Symbol, status)))
	}
	return release, nil
}

// answer is the frame of a call about the version.
type answer struct {
	numbers [32]int32 // or text
	status  [256]byte
}

func (v *VersionCall) call(fn uintptr, a *answer, refs uint64, args ...Word) (status int32) {
	if !v.Status.Result {
		return int32(direct(fn, a, refs, args...))
	}
	p := Proc{Signature: &Signature{Args: append([]Argument{v.Status}, make([]Argument, len(args))...)}}
	args = append([]Word{At(unsafe.Offsetof(a.status))}, args...)
	r := request{fn: fn, args: args, refs: refs << 1, frame: unsafe.Pointer(a), size: unsafe.Sizeof(*a)}
	_ = p.sendLowered(&r) // every path carries so few words
	return int32(r.result)
}

func (v *VersionCall) ask(fn uintptr) (_ Release, status int32) {
	var a answer
	n := &a.numbers
	switch v.Form {
	case "parts": // status f(int *major, int *minor)
		status = v.call(fn, &a, 0b11, At(0), At(4))
		return releaseOf(n[0], n[1]), status
	case "property": // status f(enum which, int *value), where 0 is the major and 1 the minor
		if status = v.call(fn, &a, 0b10, 0, At(0)); status == 0 {
			status = v.call(fn, &a, 0b10, 1, At(4))
		}
		return releaseOf(n[0], n[1]), status
	case "text": // status f(char *buffer, unsigned length), which writes "major.minor" and perhaps more
		status = v.call(fn, &a, 0b1, At(0), Word(unsafe.Sizeof(*n)-1))
		parts := strings.Split(GoString((*byte)(unsafe.Pointer(n)))+".", ".")
		major, _ := strconv.ParseInt(parts[0], 10, 16)
		minor, _ := strconv.ParseInt(parts[1], 10, 16)
		return releaseOf(int32(major), int32(minor)), status
	case "result": // integer f(void)
		n[0] = int32(direct(fn, n, 0))
	case "handle": // status f(handle, int *number), with a null handle
		status = v.call(fn, &a, 0b10, 0, At(0))
	case "number": // status f(int *number)
		status = v.call(fn, &a, 0b1, At(0))
	}
	return releaseOf(n[0]/v.Major, n[0]%v.Major/v.Minor), status
}

// marked returns the newest release whose marker the library exports, or 0.
func (v *VersionCall) marked(handle uintptr) Release {
	const limit = 20 // only releases from before the function was added are found in this way
	for i := limit*limit - 1; i > 0 && v.Marker != ""; i-- {
		if release := releaseOf(int32(i/limit), int32(i%limit)); findSymbol(handle, release.fill(v.Marker)) != 0 {
			return release
		}
	}
	return 0
}
