package collective

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/cudagen/cudagen/core"
)

// Batch is operations that are submitted as one, which NCCL calls a group call. They make progress together, so a rank can
// send and receive at once, and one goroutine can drive several ranks. They run in no order among themselves, and the streams
// that one rank uses in a batch wait for each other. Apart from [Send] and [Recv], every rank batches the same operations.
// Those two count as submitted after the rest, wherever they stand.
//
// The zero Batch is empty. One goroutine at a time may use it.
type Batch struct {
	operations []operation
	err        error // of the first operation that was refused
}

// For returns the target that keeps a group's operations for [Batch.Submit].
func (b *Batch) For(g *Group) Target { return batched{b, g} }

type batched struct {
	batch *Batch
	group *Group
}

func (t batched) take(o operation) error {
	b := t.batch
	if b == nil {
		return errorf(core.ErrArgument, "the batch is nil")
	}
	err := o.prepare(t.group)
	if err == nil {
		b.operations = append(b.operations, o)
	}
	b.err = cmp.Or(b.err, err)
	return err
}

// Submit submits the operations, whose buffers must still be open, and empties the batch. If one was refused it returns that
// error and submits none, so their own errors need no checking. If NCCL fails, so do all of the batch's groups.
func (b *Batch) Submit() error {
	if b == nil {
		return errorf(core.ErrArgument, "the batch is nil")
	}
	defer func() {
		clear(b.operations)
		b.operations, b.err = b.operations[:0], nil
	}()
	if b.err != nil || len(b.operations) == 0 {
		return b.err
	}
	groups := make([]*Group, len(b.operations))
	for i := range groups {
		groups[i] = b.operations[i].group
	}
	slices.SortFunc(groups, func(a, b *Group) int { return cmp.Compare(a.serial, b.serial) })
	slices.SortStableFunc(b.operations, func(a, b operation) int { return a.stage() - b.stage() })
	return submit(slices.Compact(groups), b.operations)
}

// stage orders a batch. NCCL matches sends with receives in their order, and an AllToAll is made of those, so a Send ahead of one
// would be taken for its part. A foreign rank expects the order that was written.
func (o *operation) stage() int {
	if o.kind.paired() && (!o.group.foreign || o.peer == o.group.rank) {
		return 1
	}
	return 0
}

func (g *Group) take(o operation) error {
	if err := o.prepare(g); err != nil {
		return err
	}
	return submit([]*Group{g}, []operation{o})
}

// submit holds all that the operations use before it calls NCCL, so that misuse submits nothing, and until NCCL has put the work
// on the streams. It all happens on one thread, which is what NCCL's group calls belong to.
func submit(groups []*Group, operations []operation) error {
	for _, g := range groups {
		if err := checkSelf(g, operations); err != nil {
			return err
		}
	}
	for _, g := range groups {
		g.turn.Lock()
		g.calling.Store(true)
	}
	defer func() {
		for _, g := range groups {
			g.calling.Store(false)
			g.turn.Unlock()
		}
	}()
	for _, g := range groups {
		if g.closed.Load() {
			return errors.Join(errorf(core.ErrClosed, "the group is closed"), g.dependency.Err())
		}
	}
	first := &operations[0]
	return first.stream.Do(func(w core.Work) error {
		if err := first.enter(w); err != nil {
			return err
		}
		for i := range operations[1:] {
			o := &operations[1+i]
			if err := w.Do(o.stream, o.enter, o.send.bytes, o.recv.bytes); err != nil {
				return err
			}
		}
		return issueChecked(groups, operations)
	}, first.send.bytes, first.recv.bytes)
}

func (o *operation) enter(w core.Work) error {
	o.work = w
	return w.DependOn(o.group.dependency)
}

// checkSelf matches what a rank sends to itself with what it receives from itself. NCCL would copy by the length of one side.
func checkSelf(g *Group, operations []operation) error {
	var sent, received []part
	for i := range operations {
		switch o := &operations[i]; {
		case o.group != g:
		case o.kind == allToAll:
			own := part{o.send.length / g.size, o.element}
			sent, received = append(sent, own), append(received, own)
		case o.peer != g.rank:
		case o.kind == sendTo:
			sent = append(sent, part{o.send.length, o.element})
		case o.kind == recvFrom:
			received = append(received, part{o.recv.length, o.element})
		}
	}
	if !slices.Equal(sent, received) {
		return errorf(core.ErrMismatch, "rank %d sends itself %v, and receives %v; put each Send in one Batch with its Recv", g.rank, sent, received)
	}
	return nil
}

type part struct {
	length  int
	element element
}

func (p part) String() string { return fmt.Sprint(p.length, " of ", p.element) }
