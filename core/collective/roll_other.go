//go:build !linux

package collective

import "errors"

// NCCL exists only for Linux, so no join gets this far elsewhere.
type roll struct{}

func openRoll(ID, int, int) (*roll, error) { return nil, errors.ErrUnsupported }
func (*roll) seal()                        {}
func (*roll) check() error                 { return nil }
func (*roll) announceFailure()             {}
func (*roll) spoilt() bool                 { return false }
func (*roll) close() error                 { return nil }
func yield()                               {}
