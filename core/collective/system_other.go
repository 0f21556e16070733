//go:build !linux

package collective

import (
	"errors"
	"net"
	"net/netip"
)

// NCCL exists only for Linux, so no join gets this far elsewhere.
type presence struct{}

func openPresence(ID, int, int) (*presence, error) { return nil, errors.ErrUnsupported }
func (*presence) seal()                            {}
func (*presence) check() error                     { return nil }
func (*presence) announceFailure(disagreement)     {}
func (*presence) spoilt() bool                     { return false }
func (*presence) close() error                     { return nil }

func presenceIdentity() string                 { return "" }
func thisMachine() string                      { return "" }
func thisNetwork() string                      { return "" }
func hydraJob() string                         { return "" }
func stopListening(netip.AddrPort) error       { return errors.ErrUnsupported }
func readNow(*net.TCPConn, []byte) (int, bool) { return 0, false }
func yield()                                   {}
