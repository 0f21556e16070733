package bindings

import "errors"

// ErrInvalidArgument matches the error of a call that was not made, because an argument cannot be passed to C.
var ErrInvalidArgument = errors.New("invalid argument")
