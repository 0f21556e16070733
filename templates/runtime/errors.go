package bindings

// Error implements error, so that a result code can be the target of [errors.Is].
func (r Result) Error() string { return r.String() }

// StatusCode returns the name of the C type that r is a value of, and its number.
func (r Result) StatusCode() (cType string, code int64) { return statusType, int64(r) }

// Is reports whether target is the same code in any package that cudagen has generated, so that [errors.Is] matches the
// errors of one with the constants of another.
func (r Result) Is(target error) bool {
	other, ok := target.(interface{ StatusCode() (string, int64) })
	if !ok {
		return false
	}
	cType, code := other.StatusCode()
	return cType == statusType && code == int64(r)
}

// Error is a call that reached the library and failed. One value may be returned many times, so do not change it.
type Error struct {
	Func   string // the C symbol
	Result Result
}

func (e *Error) Error() string { return library.Package + ": " + e.Func + ": " + e.Result.String() }

// Is reports whether target is the result code, so that [errors.Is] finds it without allocating.
func (e *Error) Is(target error) bool { return e.Result.Is(target) }

// Unwrap returns the result code.
func (e *Error) Unwrap() error { return e.Result }

func newError(symbol string, status int32) error { return &Error{Func: symbol, Result: Result(status)} }
