package collective

import (
	"cmp"
	"slices"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/generated/nccl"
)

// check compares one submission of a group with the other ranks'. The operations' streams do not get past it before it has ended.
//
// The ranks reduce the summaries of collective operations. The summary of a Send travels just ahead of its data, and that of
// the Recv comes back on the checker's communicator: so each has a queue of its own, however the two ranks batch their calls.
type check struct {
	*checker
	group   *Group
	work    core.Work     // of the first operation
	streams []cuda.Stream // of the operations
	side    cuda.Stream   // of the checker

	collectives []exchange
	pairs       []*operation
	issued      bool // the collectives' exchanges, ahead of the operations
}

// exchange is a summary, the slot that it is posted to, and the slot that the other ranks' arrive in.
type exchange struct {
	summary summary
	out, in cuda.DevicePtr
}

func newCheck(g *Group, operations []operation) *check {
	c := &check{checker: g.checker, group: g}
	var collectives []*operation
	for i := range operations {
		o := &operations[i]
		if o.group != g {
			continue
		}
		if c.streams == nil {
			c.work = o.work
		}
		if s := o.work.Handle(); !slices.Contains(c.streams, s) {
			c.streams = append(c.streams, s)
		}
		if !o.kind.paired() {
			collectives = append(collectives, o)
		} else if o.peer != g.rank {
			o.exchange = &exchange{summary: summarize([]*operation{o}, 0, 0)}
			c.pairs = append(c.pairs, o)
		}
	}
	for some := range slices.Chunk(collectives, summaryOperations) {
		c.collectives = append(c.collectives, exchange{summary: summarize(some, len(c.collectives)*summaryOperations, len(collectives))})
	}
	return c
}

// isNew reports whether NCCL may have to connect the ranks for the operations. If the ranks disagree, that call can hang.
func (c *check) isNew() bool {
	return slices.ContainsFunc(c.collectives, func(e exchange) bool { return !c.known[e.summary] })
}

// reserve chooses the checker's stream and slots.
func (c *check) reserve() (slots []cuda.DevicePtr, err error) {
	n := len(c.collectives) + 2*len(c.pairs)
	status, capture, _, _, err := cuda.StreamGetCaptureInfo(c.streams[0])
	if err != nil {
		return nil, err
	}
	if status == cuda.StreamCaptureStatusNone {
		c.side = c.checker.streams[0]
		return c.realSlots(n)
	}
	if c.side, err = c.streamIn(capture); err != nil {
		return nil, err
	}
	return c.capturedSlots(n, c.work, c.group.dependency)
}

// begin posts the summaries, once the first operation's stream gets to them.
func (c *check) begin() error {
	slots, err := c.reserve()
	if err == nil {
		err = c.order(c.streams[0], c.side)
	}
	for i := 0; i < len(c.collectives) && err == nil; i++ {
		e := &c.collectives[i]
		e.out, e.in, slots = slots[0], slots[0], slots[1:]
		err = c.launch(c.post, c.side, &e.summary, e.out, &c.report.begun)
	}
	for i := 0; i < len(c.pairs) && err == nil; i++ {
		e := c.pairs[i].exchange
		e.out, e.in, slots = slots[0], slots[1], slots[2:]
		err = c.launch(c.post, c.side, &e.summary, e.out, &c.report.paired)
	}
	if err != nil || len(c.pairs) == 0 {
		return err
	}
	return c.order(c.side, c.streams[0])
}

// issueCollectives and issueAnswers make their calls between the start and the end of a group of NCCL's.
func (c *check) issueCollectives() (err error) {
	for i := 0; i < len(c.collectives) && err == nil && !c.issued; i++ {
		e := &c.collectives[i]
		err = started(nccl.AllReduce(e.out, e.in, slotBytes/8, nccl.Uint64, nccl.Max, c.group.comms[forChecks], c.side))
	}
	return err
}

func (c *check) issueAnswers() (err error) {
	comm := c.group.comms[forChecks]
	for i := 0; i < len(c.pairs) && err == nil; i++ {
		if o := c.pairs[i]; o.kind == sendTo {
			err = started(nccl.Recv(o.exchange.in, slotBytes, nccl.Uint8, int32(o.peer), comm, c.side))
		} else {
			err = started(nccl.Send(o.exchange.out, slotBytes, nccl.Uint8, int32(o.peer), comm, c.side))
		}
	}
	return err
}

func (c *check) compareCollectives() (err error) {
	for i := 0; i < len(c.collectives) && err == nil && !c.issued; i++ {
		e := &c.collectives[i]
		err = c.launch(c.compare, c.side, &e.summary, e.in, &c.report.ended)
		if len(c.known) == mostKnown {
			clear(c.known)
		}
		c.known[e.summary] = true
	}
	c.issued = true
	return err
}

func (c *check) comparePairs(k kind) (err error) {
	for i := 0; i < len(c.pairs) && err == nil; i++ {
		if o := c.pairs[i]; o.kind == k {
			err = c.launch(c.compare, c.side, &o.exchange.summary, o.exchange.in, &c.report.paired)
		}
	}
	return err
}

// end compares what has arrived. A sender need not wait for its data to do so, and so finds a mismatch that makes that hang.
func (c *check) end() error {
	err := cmp.Or(c.compareCollectives(), c.comparePairs(sendTo))
	if err == nil && len(c.pairs) > 0 {
		err = cmp.Or(c.order(c.streams[0], c.side), c.comparePairs(recvFrom))
	}
	return cmp.Or(err, c.order(c.side, c.streams...))
}

type checks []*check

func (all checks) each(step func(*check) error) (err error) {
	for i := 0; i < len(all) && err == nil; i++ {
		err = step(all[i])
	}
	return err
}

// onDevices is each with the context of the check's device current. A failure is that of the groups.
func (all checks) onDevices(groups []*Group, step func(*check) error) error {
	err := all.each(func(c *check) error { return c.do(func() error { return step(c) }) })
	if err != nil {
		return failAll(groups, err)
	}
	return nil
}

// issueChecked hands the operations to NCCL, with a check for each group that has a checker.
func issueChecked(groups []*Group, operations []operation) error {
	var all checks
	for _, g := range groups {
		if g.checker != nil {
			all = append(all, newCheck(g, operations))
		}
	}
	if err := all.onDevices(groups, (*check).begin); err != nil {
		return err
	}
	if slices.ContainsFunc(all, (*check).isNew) {
		if err := callGrouped(groups, func() error { return all.each((*check).issueCollectives) }); err != nil {
			return err
		}
		if err := all.onDevices(groups, (*check).compareCollectives); err != nil {
			return err
		}
	}
	err := callGrouped(groups, func() error {
		err := cmp.Or(all.each((*check).issueCollectives), all.each((*check).issueAnswers))
		for i := 0; i < len(operations) && err == nil; i++ {
			err = started(operations[i].issue())
		}
		return err
	})
	if err != nil {
		return err
	}
	return all.onDevices(groups, (*check).end)
}
