package core

import (
	"errors"

	"github.com/cudagen/cudagen/core/internal/outcome"
	"github.com/cudagen/cudagen/generated/cuda"
)

// CanAccess reports whether this device's kernels can be given access to the memory of another.
// Copies between devices work without that.
func (d *Device) CanAccess(other *Device) (bool, error) {
	for _, device := range []*Device{d, other} {
		if err := device.use(); err != nil {
			return false, err
		}
		defer device.drop()
	}
	return d.canAccess(other)
}

func (d *Device) canAccess(other *Device) (bool, error) {
	if d.is(other) {
		return true, nil
	}
	can, err := cuda.DeviceCanAccessPeer(d.handle, other.handle)
	return can != 0, explain(err)
}

// withPeer holds a pool and a device around f.
func (p *Pool) withPeer(peer *Device, f func() error) error {
	if err := p.use(); err != nil {
		return err
	}
	defer p.drop()
	if err := peer.use(); err != nil {
		return err
	}
	defer peer.drop()
	return f()
}

// PeerAccess reports whether work on a device can read and write the pool's memory.
func (p *Pool) PeerAccess(peer *Device) (granted bool, err error) {
	err = p.withPeer(peer, func() (err error) {
		granted, err = p.accessibleFrom(peer)
		return err
	})
	return granted, err
}

func (p *Pool) accessibleFrom(d *Device) (bool, error) {
	if p.device.is(d) || p.kind == ManagedMemory {
		return true, nil
	}
	flags, err := create(p.device, func() (cuda.MemAccessFlags, error) {
		return cuda.MemPoolGetAccess(p.handle, new(OnDevice(d.info.Ordinal)))
	})
	return flags == cuda.MemAccessFlagsProtReadWrite, err
}

// SetPeerAccess grants or revokes another device's access to all the pool's memory, now and in future.
// Wait for that device's work on the memory before revoking it. Closing the pool does both, though the access to a
// borrowed or imported pool is put back only by the last Pool that changed it.
func (p *Pool) SetPeerAccess(peer *Device, granted bool) error {
	return p.withPeer(peer, func() error {
		ordinal := peer.info.Ordinal
		if p.device.is(peer) || p.kind == ManagedMemory {
			return errorf(ErrArgument, "device %d always has access to this %v pool", ordinal, p.kind)
		}
		if p.kind == DeviceMemory && granted {
			if can, err := peer.canAccess(p.device); err != nil {
				return err
			} else if !can {
				return errorf(errors.ErrUnsupported, "device %d cannot access device %d; copy between them with CopyFrom", ordinal, p.device.info.Ordinal)
			}
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.peerWork.Load() == nil {
			handle, err := p.device.createStream(0)
			if err != nil {
				return err
			}
			p.device.refs.Retain()
			p.peerWork.Store(&Stream{device: p.device, handle: handle, history: new(outcome.History)})
		}
		configuring.Lock()
		defer configuring.Unlock()
		before, err := p.accessibleFrom(peer)
		if err == nil {
			err = p.device.do(func() error { return p.setAccess(ordinal, granted) })
		}
		if _, changed := p.peers[ordinal]; err == nil && !changed {
			key := accessKey{p.handle, ordinal}
			if accessChanges[key] == nil {
				accessChanges[key] = &accessChange{found: before}
			}
			accessChanges[key].changers++
			p.peers[ordinal] = struct{}{}
		}
		return err
	})
}

// accessChange is a device's access to a pool, which has been changed. Every Pool with that handle shares it, as a loan is shared.
type accessChange struct {
	found    bool
	changers int
}

type accessKey struct {
	pool    cuda.MemoryPool
	ordinal int
}

var accessChanges = map[accessKey]*accessChange{}

// restoreAccess puts a device's access back, if p is the last of those that changed it.
func (p *Pool) restoreAccess(ordinal int) error {
	configuring.Lock()
	defer configuring.Unlock()
	key := accessKey{p.handle, ordinal}
	change := accessChanges[key]
	if change.changers--; change.changers > 0 {
		return nil
	}
	delete(accessChanges, key)
	return twice(func() error { return p.device.do(func() error { return p.setAccess(ordinal, change.found) }) })
}

// grantOwnAccess gives the pool's device access that the close of another Pool with this handle does not take away.
func (p *Pool) grantOwnAccess() error {
	configuring.Lock()
	defer configuring.Unlock()
	ordinal := p.device.info.Ordinal
	err := p.setAccess(ordinal, true)
	if change := accessChanges[accessKey{p.handle, ordinal}]; err == nil && change != nil {
		change.found = true
	}
	return err
}

// followPeers notes the stream of a free that other streams were ordered before. Access is revoked at once, not in the order
// of a stream, so the pool waits for them all before it does that.
func (p *Pool) followPeers(s *Stream) error {
	if work := p.peerWork.Load(); work != nil {
		return work.follow(s, nil)
	}
	return nil
}

func (p *Pool) setAccess(ordinal int, granted bool) error {
	access := cuda.MemAccessDesc{Location: OnDevice(ordinal)}
	if granted {
		access.Flags = cuda.MemAccessFlagsProtReadWrite
	}
	return cuda.MemPoolSetAccess(p.handle, []cuda.MemAccessDesc{access})
}
