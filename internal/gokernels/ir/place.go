package ir

import (
	"go/token"
)

// Place is a position in the source, and the calls that lead to it.
type Place struct {
	token.Position
	Source  string // the file, by a name that is the same on every machine
	Func    string
	Library bool // it is in Go's own packages or in gpu, where a user has nothing to change
	Caller  *Place
}

// User returns the innermost place that is not in a library.
func (p *Place) User() *Place {
	for p.Library && p.Caller != nil {
		p = p.Caller
	}
	return p
}

// Problem is why a kernel is refused.
type Problem struct {
	At      *Place
	Message string
}
