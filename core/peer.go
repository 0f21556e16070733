package core

import (
	"context"
	"errors"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/generated/cuda"
)

// CanAccess reports whether this device's kernels can be given access to the memory of another.
// Copies between devices work without that.
func (d *Device) CanAccess(other *Device) (bool, error) {
	for _, device := range []*Device{d, other} {
		if err := device.use(); err != nil {
			return false, err
		}
		defer device.ctx.Drop()
	}
	return d.canAccess(other)
}

func (d *Device) canAccess(other *Device) (bool, error) {
	if d.is(other) {
		return true, nil
	}
	can, err := cuda.DeviceCanAccessPeer(d.handle, other.handle)
	return can != 0, driver.Explain(err)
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
	defer peer.ctx.Drop()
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
	return p.raw.Access(d.info.Ordinal)
}

// SetPeerAccess grants or revokes another device's access to all the pool's memory, now and in future.
// Revoking it first waits for the work that has been submitted to peer. Closing the pool revokes it too, though the access to a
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
		if p.hasPeers.Store(true); !granted {
			if err := peer.order.Wait(context.Background()); err != nil {
				return err
			}
		}
		return p.raw.SetAccess(ordinal, granted)
	})
}
