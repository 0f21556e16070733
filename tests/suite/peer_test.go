//go:build linux || windows

package suite

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// peerRigs returns a rig on each of the two simulated devices.
func peerRigs(t *testing.T) (near, far *rig) {
	needSim(t)
	near = newRig(t)
	device := keep(core.OpenDevice(1))(t)
	return near, &rig{device, keep(device.NewStream(nil))(t), keep(device.NewPool(capped(core.DeviceMemory, 1<<30)))(t)}
}

func TestPeerAccessIsGrantedAndRevoked(t *testing.T) {
	for _, kind := range []core.MemoryKind{core.DeviceMemory, core.PinnedMemory} {
		t.Run(kind.String(), func(t *testing.T) {
			if kind == core.PinnedMemory {
				needVersion(t, 12020)
			}
			near, far := peerRigs(t)
			pool := keep(near.device.NewPool(capped(kind, 1<<30)))(t)
			b, a := upload(t, pool, near.stream, sequence(1, 10)), newAdder(t, far.device)
			assert.True(t, must(far.device.CanAccess(near.device))(t))
			for _, granted := range []bool{false, true, false} {
				require.NoError(t, pool.SetPeerAccess(far.device, granted))
				assert.Equal(t, granted, must(pool.PeerAccess(far.device))(t))
				if err := a.add(far.stream, b, 5); granted {
					require.NoError(t, err)
					wait(t, far.stream)
				} else {
					checkRefusals(t, []refusal{{"launch", err, core.ErrMismatch, "SetPeerAccess"}})
				}
			}
			assert.Equal(t, sequence(6, 10), download(t, near.stream, b))
		})
	}
}

func TestPeerAccessEndsWithThePool(t *testing.T) {
	for name, open := range map[string]func(*core.Device) (*core.Pool, error){
		"a recycled handle": func(d *core.Device) (*core.Pool, error) { return d.NewPool(capped(core.DeviceMemory, 1<<30)) },
		"the default pool":  func(d *core.Device) (*core.Pool, error) { return d.DefaultPool(core.DeviceMemory) },
	} {
		t.Run(name, func(t *testing.T) {
			near, far := peerRigs(t)
			first := must(open(near.device))(t)
			handle := first.Handle()
			require.NoError(t, errors.Join(first.SetPeerAccess(far.device, true), first.SetPeerAccess(far.device, true), first.Close()))
			second := keep(open(near.device))(t)
			require.Equal(t, handle, second.Handle())
			assert.False(t, must(second.PeerAccess(far.device))(t))
		})
	}
}

func TestRevokingAccessWaitsForThePeersWork(t *testing.T) {
	near, far := peerRigs(t)
	b := upload(t, near.pool, near.stream, []uint32{1})
	require.NoError(t, errors.Join(near.stream.Sync(t.Context()), near.pool.SetPeerAccess(far.device, true)))
	a := newAdder(t, far.device)
	stallBriefly(t, far.stream)
	require.NoError(t, errors.Join(a.add(far.stream, b, 5), near.pool.SetPeerAccess(far.device, false), far.stream.Sync(t.Context())))
	assert.Equal(t, []uint32{6}, download(t, near.stream, b))
}

func TestAClosedPoolLastsForItsPeersWork(t *testing.T) {
	near, far := peerRigs(t)
	pool := must(near.device.NewPool(capped(core.DeviceMemory, 1<<30)))(t)
	b, result := upload(t, pool, near.stream, sequence(1, 10)), upload(t, far.pool, far.stream, sequence(0, 10))
	require.NoError(t, pool.SetPeerAccess(far.device, true))
	a, resume := newAdder(t, far.device), stall(t, far.stream)
	require.NoError(t, errors.Join(a.add(far.stream, b, 5), result.CopyFrom(far.stream, b, nil)))
	require.NoError(t, errors.Join(b.Close(), pool.Close()))
	resume()
	assert.Equal(t, sequence(6, 10), download(t, far.stream, result))
}

func TestCopiesBetweenDevicesNeedNoAccess(t *testing.T) {
	near, far := peerRigs(t)
	captureLogs(t)
	for name, submit := range map[string]func(s *core.Stream, dst, src core.Buffer[uint32]) error{
		"plain": func(s *core.Stream, dst, src core.Buffer[uint32]) error { return dst.CopyFrom(s, src, nil) },
		"with options": func(s *core.Stream, dst, src core.Buffer[uint32]) error {
			return src.CopyTo(s, dst, &core.CopyOptions{PreferOverlap: true})
		},
		"batch": func(s *core.Stream, dst, src core.Buffer[uint32]) error {
			return core.CopyBatch(s, []core.Copy[uint32]{{Dst: dst, Src: src}, {Dst: upload(t, far.pool, far.stream, sequence(0, 10)), Src: src}})
		},
	} {
		for _, s := range []*core.Stream{near.stream, far.stream} {
			src, dst := upload(t, near.pool, near.stream, sequence(1, 10)), upload(t, far.pool, far.stream, sequence(50, 10))
			resume := stall(t, near.stream)
			require.NoError(t, src.Fill(near.stream, 7))
			require.NoError(t, errors.Join(submit(s, dst, src), src.Close()), name)
			resume()
			wait(t, s)
			assert.Equal(t, slices.Repeat([]uint32{7}, 10), download(t, far.stream, dst), name)
		}
	}
}

func TestWhatCannotCrossDevices(t *testing.T) {
	near, far := peerRigs(t)
	here, other, there := upload(t, near.pool, near.stream, []byte{1}), upload(t, near.pool, near.stream, []byte{2}), upload(t, far.pool, far.stream, []byte{3})
	var captured error
	keep(near.stream.Capture(func() error {
		captured = here.CopyFrom(near.stream, there, nil)
		return nil
	}))(t)
	withoutAttribute(t, 1, cuda.DeviceAttributeUnifiedAddressing)
	assert.False(t, must(far.device.CanAccess(near.device))(t))
	one := core.Rect{Width: 1, Height: 1}
	checkRefusals(t, []refusal{
		{"a device that is no peer", near.pool.SetPeerAccess(far.device, true), errors.ErrUnsupported, "CopyFrom"},
		{"a captured copy", captured, core.ErrCapturing, "between devices"},
		{"a copy on a third party's stream", here.CopyFrom(far.stream, other, nil), core.ErrMismatch, "SetPeerAccess"},
		{"a rectangle", here.CopyRectFrom(near.stream, there, one), core.ErrMismatch, "SetPeerAccess"},
		{"a download", there.Download(near.stream, make([]byte, 1)), core.ErrMismatch, "device 1"},
	})
	require.NoError(t, errors.Join(far.pool.SetPeerAccess(near.device, true), here.CopyRectFrom(near.stream, there, one)))
	assert.Equal(t, []byte{3}, download(t, near.stream, here))
}

func TestADeviceIsNotItsOwnPeer(t *testing.T) {
	r := newRig(t)
	again, closed, closedPool := keep(core.OpenDevice(0))(t), must(core.OpenDevice(0))(t), must(r.device.NewPool(capped(core.DeviceMemory, 1)))(t)
	require.NoError(t, errors.Join(closed.Close(), closedPool.Close()))
	assert.True(t, must(r.device.CanAccess(again))(t))
	assert.True(t, must(r.pool.PeerAccess(again))(t))
	checkRefusals(t, []refusal{
		{"revoking its own access", r.pool.SetPeerAccess(again, false), core.ErrArgument, "always has access"},
		{"a nil peer", r.pool.SetPeerAccess(nil, true), core.ErrArgument, "device"},
		{"a closed peer", errOf(r.pool.PeerAccess(closed)), core.ErrClosed, "device"},
		{"a nil pool", (*core.Pool)(nil).SetPeerAccess(again, true), core.ErrArgument, "pool"},
		{"a closed pool", errOf(closedPool.PeerAccess(again)), core.ErrClosed, "pool"},
		{"access to nil", errOf(r.device.CanAccess(nil)), core.ErrArgument, "device"},
		{"access from a closed device", errOf(closed.CanAccess(again)), core.ErrClosed, "device"},
	})
}

func TestPeerAccessToABorrowedPoolEndsWithItsLastBorrower(t *testing.T) {
	near, far := peerRigs(t)
	borrow := func() *core.Pool { return keep(near.device.DefaultPool(core.DeviceMemory))(t) }
	first, second, witness := borrow(), borrow(), borrow()
	require.NoError(t, errors.Join(first.SetPeerAccess(far.device, true), second.SetPeerAccess(far.device, true), first.Close()))
	assert.True(t, must(witness.PeerAccess(far.device))(t))
	require.NoError(t, second.Close())
	assert.False(t, must(witness.PeerAccess(far.device))(t))
}

func TestADeviceKeepsItsAccessToAPinnedPoolThatItBorrowed(t *testing.T) {
	needVersion(t, 12020)
	near, far := peerRigs(t)
	handle := keep(near.device.NewPool(capped(core.PinnedMemory, 32<<20)))(t).Handle()
	lender := keep(near.device.WrapPool(handle, core.PinnedMemory))(t)
	require.NoError(t, lender.SetPeerAccess(far.device, true))
	b := upload(t, keep(far.device.WrapPool(handle, core.PinnedMemory))(t), far.stream, []uint32{1})
	require.NoError(t, errors.Join(lender.Close(), newAdder(t, far.device).add(far.stream, b, 1)))
	assert.Equal(t, []uint32{2}, download(t, far.stream, b))
}
