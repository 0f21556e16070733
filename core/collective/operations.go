package collective

import (
	"reflect"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/nccl"
)

// Number is a type that can be reduced. The operations that only move data take any type.
type Number interface {
	int8 | uint8 | int32 | uint32 | int64 | uint64 | half.Float16 | half.BFloat16 | float32 | float64
}

// Op is how the ranks' elements are combined.
type Op uint8

// The ways to reduce. Average is for floats: NCCL would let the sum of integers overflow, so they are refused.
const (
	Sum Op = iota
	Product
	Max
	Min
	Average
)

var reductions = [...]nccl.RedOp{Sum: nccl.Sum, Product: nccl.Prod, Max: nccl.Max, Min: nccl.Min, Average: nccl.Avg}

var integers = []nccl.DataType{nccl.Int8, nccl.Uint8, nccl.Int32, nccl.Uint32, nccl.Int64, nccl.Uint64}

// String returns the constant's name.
func (op Op) String() string { return nameOf(int(op), "Sum", "Product", "Max", "Min", "Average") }

// Target is where an operation goes: a *[Group] submits it at once, and the result of [Batch.For] keeps it for the batch.
type Target interface {
	take(operation) error
}

// AllReduce combines the ranks' send buffers, element by element, into every rank's recv. The two have one length, and are
// the same buffer or do not overlap.
func AllReduce[T Number](to Target, s *core.Stream, send, recv core.Buffer[T], op Op) error {
	return give(to, reducing(allReduce, s, send, recv, op, 0))
}

// Reduce is [AllReduce] into the recv of the rank root alone. The other ranks' recv is ignored, and may be the zero Buffer.
func Reduce[T Number](to Target, s *core.Stream, send, recv core.Buffer[T], op Op, root int) error {
	return give(to, reducing(reduce, s, send, recv, op, root))
}

// ReduceScatter combines the ranks' send buffers, and gives part i of the result to the recv of rank i. send is as many times
// as long as recv as there are ranks. recv may be this rank's part of send, and otherwise does not overlap it.
func ReduceScatter[T Number](to Target, s *core.Stream, send, recv core.Buffer[T], op Op) error {
	return give(to, reducing(reduceScatter, s, send, recv, op, 0))
}

// Broadcast copies the buffer of the rank root to that of every other.
func Broadcast[T any](to Target, s *core.Stream, buffer core.Buffer[T], root int) error {
	return give(to, moving(broadcast, s, buffer, buffer, root))
}

// AllGather copies the send of rank i to part i of every rank's recv, which is as many times as long as there are ranks.
// send may be this rank's part of recv, and otherwise does not overlap it.
func AllGather[T any](to Target, s *core.Stream, send, recv core.Buffer[T]) error {
	return give(to, moving(allGather, s, send, recv, 0))
}

// AllToAll copies part j of the send of rank i to part i of the recv of rank j. The two have one length, which is a multiple
// of the number of ranks, and do not overlap.
func AllToAll[T any](to Target, s *core.Stream, send, recv core.Buffer[T]) error {
	return give(to, moving(allToAll, s, send, recv, 0))
}

// Send copies a buffer to the rank peer, which calls [Recv] with one of the same type and length. It holds the stream up until
// then, so ranks that send to each other, or to themselves, put both in a [Batch].
func Send[T any](to Target, s *core.Stream, buffer core.Buffer[T], peer int) error {
	return give(to, moving(sendTo, s, buffer, buffer, peer))
}

// Recv fills a buffer with what the rank peer gives to [Send].
func Recv[T any](to Target, s *core.Stream, buffer core.Buffer[T], peer int) error {
	return give(to, moving(recvFrom, s, buffer, buffer, peer))
}

func give(to Target, o operation) error {
	if to == nil {
		return errorf(core.ErrArgument, "the group is nil")
	}
	return to.take(o)
}

func moving[T any](k kind, s *core.Stream, send, recv core.Buffer[T], peer int) operation {
	return operation{kind: k, stream: s, send: sideOf(send), recv: sideOf(recv), peer: peer, element: elementOf(reflect.TypeFor[T]())}
}

func reducing[T Number](k kind, s *core.Stream, send, recv core.Buffer[T], op Op, root int) operation {
	o := moving(k, s, send, recv, root)
	o.op, o.dataType = op, dataType[T]()
	return o
}

func dataType[T Number]() nccl.DataType {
	switch any((*T)(nil)).(type) {
	case *int8:
		return nccl.Int8
	case *uint8:
		return nccl.Uint8
	case *int32:
		return nccl.Int32
	case *uint32:
		return nccl.Uint32
	case *int64:
		return nccl.Int64
	case *uint64:
		return nccl.Uint64
	case *half.Float16:
		return nccl.Float16
	case *half.BFloat16:
		return nccl.BFloat16
	case *float32:
		return nccl.Float32
	}
	return nccl.Float64
}
