package bindings

import (
	"errors"
	"fmt"
)

// StatusError is an [*Error] with the whole struct that the function returned. [errors.Is] matches its [Result], and any
// other member that is a failure of another library.
type StatusError struct {
	Status Status

	cause *Error
}

// statusMember is a member of a Status other than its Result.
type statusMember struct {
	name  string
	value any
	isSet bool
}

func (e *StatusError) Error() string {
	message := e.cause.Error()
	for _, m := range statusMembers(&e.Status) {
		if m.isSet {
			message = fmt.Sprintf("%s, with %s = %v", message, m.name, m.value)
		}
	}
	return message
}

// Unwrap returns the [*Error], and then the members that are errors.
func (e *StatusError) Unwrap() []error {
	all := []error{e.cause}
	for _, m := range statusMembers(&e.Status) {
		if err, ok := m.value.(error); ok && m.isSet {
			all = append(all, err)
		}
	}
	return all
}

// withStatus adds to the failure of a call the struct that it returned.
func withStatus(err *error, status *Status) {
	if *err == nil || errors.As(*err, new(*StatusError)) { // which is the failure of a call that came first
		return
	}
	if cause, ok := errors.AsType[*Error](*err); ok {
		*err = &StatusError{*status, cause}
	}
}
