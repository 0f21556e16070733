package collective

import (
	"fmt"
	"slices"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/generated/nccl"
)

// kind is the function that made an operation. Its values travel between ranks.
type kind uint8

const (
	allReduce kind = iota + 1
	reduce
	reduceScatter
	broadcast
	allGather
	allToAll
	sendTo
	recvFrom
)

func (k kind) String() string {
	return nameOf(int(k), "none", "AllReduce", "Reduce", "ReduceScatter", "Broadcast", "AllGather", "AllToAll", "Send", "Recv")
}

func nameOf(i int, names ...string) string {
	if i < len(names) {
		return names[i]
	}
	return fmt.Sprint(i)
}

// paired reports whether only two ranks take part.
func (k kind) paired() bool { return k == sendTo || k == recvFrom }

// operation is one call, without its type. One that has a single buffer has it on both sides.
type operation struct {
	kind       kind
	group      *Group
	stream     *core.Stream
	work       core.Work // while it is being submitted
	element    element
	send, recv side
	peer       int // or root
	op         Op
	dataType   nccl.DataType // of a reduction
}

type side struct {
	bytes  core.Buffer[byte]
	ptr    cuda.DevicePtr // taken before the buffer is held, since a Close would make it 0 even then
	length int            // in elements
}

func sideOf[T any](b core.Buffer[T]) side { return side{b.Bytes(), b.Ptr(), b.Len()} }

func (s *side) size() uint64 { return s.bytes.Size() }

// prepare gives the operation to a group, and checks what NCCL would not, or would fail the group for.
func (o *operation) prepare(g *Group) error {
	if err := g.check(); err != nil {
		return err
	}
	o.group = g
	if o.kind == reduce && o.peer != g.rank {
		o.recv = o.send // NCCL does not write it
	}
	switch {
	case o.stream == nil || o.stream.Device() == nil:
		return o.errorf(core.ErrArgument, "the stream is nil")
	case o.stream.Device().Handle() != g.device.Handle():
		return o.errorf(core.ErrMismatch, "the stream is on GPU %d, and the rank on GPU %d", o.stream.Device().Info().Ordinal, g.device.Info().Ordinal)
	case o.peer < 0 || o.peer >= g.size:
		return o.errorf(core.ErrRange, "there is no rank %d among %d", o.peer, g.size)
	case int(o.op) >= len(reductions):
		return o.errorf(core.ErrArgument, "there is no Op %d", o.op)
	case o.op == Average && slices.Contains(integers, o.dataType):
		return o.errorf(core.ErrArgument, "an Average of %v would overflow, as NCCL adds in that type; Sum a wider type and divide, or use floats", o.element)
	}
	if err := o.checkLengths(); err != nil {
		return err
	}
	return o.checkOverlap()
}

func (o *operation) errorf(kind error, format string, args ...any) error {
	return errorf(kind, "%s: %s", o.kind, fmt.Sprintf(format, args...))
}

func (o *operation) checkLengths() error {
	send, recv, ranks := o.send.length, o.recv.length, o.group.size
	switch o.kind {
	case allGather:
		if recv%ranks != 0 || recv/ranks != send {
			return o.errorf(core.ErrMismatch, "recv has %d elements, not %d from each of %d ranks", recv, send, ranks)
		}
	case reduceScatter:
		if send%ranks != 0 || send/ranks != recv {
			return o.errorf(core.ErrMismatch, "send has %d elements, not %d for each of %d ranks", send, recv, ranks)
		}
	default:
		if send != recv {
			return o.errorf(core.ErrMismatch, "send has %d elements, and recv %d", send, recv)
		}
		if o.kind == allToAll && send%ranks != 0 {
			return o.errorf(core.ErrMismatch, "%d elements do not divide among %d ranks", send, ranks)
		}
	}
	return nil
}

func (o *operation) checkOverlap() error {
	send, recv, rank := uint64(o.send.ptr), uint64(o.recv.ptr), uint64(o.group.rank)
	if send == 0 || recv == 0 || send+o.send.size() <= recv || recv+o.recv.size() <= send { // core refuses a closed buffer
		return nil
	}
	inPlace, allowed := send == recv, "they may be the same buffer"
	switch o.kind {
	case allGather:
		inPlace, allowed = send == recv+rank*o.send.size(), "send may be this rank's part of recv"
	case reduceScatter:
		inPlace, allowed = recv == send+rank*o.recv.size(), "recv may be this rank's part of send"
	case allToAll:
		inPlace, allowed = false, "it does not work in place"
	}
	if inPlace {
		return nil
	}
	return o.errorf(core.ErrArgument, "recv overlaps send, starting %d bytes after it; %s", int64(recv-send), allowed)
}

// issue makes the operation's calls, between the start and the end of a group of NCCL's.
func (o *operation) issue() error {
	comm, s, send, recv, peer := o.group.comms[forData], o.work.Handle(), o.send.ptr, o.recv.ptr, int32(o.peer)
	switch o.kind {
	case allReduce:
		return nccl.AllReduce(send, recv, uint64(o.send.length), o.dataType, reductions[o.op], comm, s)
	case reduce:
		return nccl.Reduce(send, recv, uint64(o.send.length), o.dataType, reductions[o.op], peer, comm, s)
	case reduceScatter:
		return nccl.ReduceScatter(send, recv, uint64(o.recv.length), o.dataType, reductions[o.op], comm, s)
	case broadcast:
		return nccl.Broadcast(send, recv, o.send.size(), nccl.Uint8, peer, comm, s)
	case allGather:
		return nccl.AllGather(send, recv, o.send.size(), nccl.Uint8, comm, s)
	case sendTo:
		return nccl.Send(send, o.send.size(), nccl.Uint8, peer, comm, s)
	case recvFrom:
		return nccl.Recv(recv, o.recv.size(), nccl.Uint8, peer, comm, s)
	}
	// ncclAlltoAll is in none but the latest releases.
	part := o.send.size() / uint64(o.group.size)
	for peer := range int32(o.group.size) {
		offset := cuda.DevicePtr(uint64(peer) * part)
		if err := nccl.Send(send+offset, part, nccl.Uint8, peer, comm, s); err != nil {
			return err
		}
		if err := nccl.Recv(recv+offset, part, nccl.Uint8, peer, comm, s); err != nil {
			return err
		}
	}
	return nil
}
