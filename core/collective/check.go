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
// The ranks reduce the summaries of collective operations. That of a Send goes to its Recv, whose own comes back on another
// communicator. So each communicator's sends and receives match as the data's do, however the two ranks batch their calls.
type check struct {
	*checker
	group   *Group
	work    core.Work     // of the first operation
	streams []cuda.Stream // of the operations
	side    sides

	collectives []exchange
	pairs       []pair
	allToAll    bool // is among the collectives
	issued      bool // the collectives' exchanges, ahead of the operations
}

// exchange is a summary, the slot that it is posted to, and the slot that the other ranks' arrive in.
type exchange struct {
	summary summary
	out, in cuda.DevicePtr
}

// pair is the exchange of a Send or a Recv.
type pair struct {
	exchange
	sends bool
	peer  int32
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
			collectives, c.allToAll = append(collectives, o), c.allToAll || o.kind == allToAll
		} else if o.peer != g.rank {
			c.pairs = append(c.pairs, pair{exchange{summary: summarize([]*operation{o}, 0, 0)}, o.kind == sendTo, int32(o.peer)})
		}
	}
	for some := range slices.Chunk(collectives, summaryOperations) {
		c.collectives = append(c.collectives, exchange{summary: summarize(some, len(c.collectives)*summaryOperations, len(collectives))})
	}
	return c
}

// collectivesFirst reports whether they are compared ahead of the rest. NCCL may have to connect the ranks for a new operation, and
// if they disagree that call can hang. And no pair may pass with a peer that has yet to submit an AllToAll, whose part it would get.
func (c *check) collectivesFirst() bool {
	return c.allToAll && len(c.pairs) > 0 || slices.ContainsFunc(c.collectives, func(e exchange) bool { return !c.known[e.summary] })
}

// reserve chooses the checker's streams and slots.
func (c *check) reserve() (slots []cuda.DevicePtr, err error) {
	n := len(c.collectives) + 2*len(c.pairs)
	status, capture, err := captureOf(c.streams[0])
	if err != nil {
		return nil, err
	}
	if status == cuda.StreamCaptureStatusNone {
		c.side = c.checker.streams[0]
		return c.realSlots(n)
	}
	if c.side, err = c.sidesIn(capture); err != nil {
		return nil, err
	}
	return c.capturedSlots(n, c.work, c.group.dependency)
}

// begin posts the summaries, once the first operation's stream gets to them.
func (c *check) begin() error {
	slots, err := c.reserve()
	if err == nil {
		err = c.order(c.streams[0], c.side.checks)
	}
	for i := 0; i < len(c.collectives) && err == nil; i++ {
		e := &c.collectives[i]
		e.out, e.in, slots = slots[0], slots[0], slots[1:]
		err = c.launch(c.post, c.side.checks, &e.summary, e.out, &c.report.begun)
	}
	for i := 0; i < len(c.pairs) && err == nil; i++ {
		e := &c.pairs[i]
		e.out, e.in, slots = slots[0], slots[1], slots[2:]
		err = c.launch(c.post, c.side.checks, &e.summary, e.out, &c.report.begun)
	}
	return cmp.Or(err, c.beginPairs())
}

// beginPairs lets the pairs' exchanges start after all that the check has submitted so far.
func (c *check) beginPairs() error {
	if len(c.pairs) == 0 {
		return nil
	}
	return c.order(c.side.checks, c.side.answers)
}

// issueCollectives and issuePairs make their calls between the start and the end of a group of NCCL's.
func (c *check) issueCollectives() (err error) {
	for i := 0; i < len(c.collectives) && err == nil && !c.issued; i++ {
		e := &c.collectives[i]
		err = started(nccl.AllReduce(e.out, e.in, slotBytes/8, nccl.Uint64, nccl.Max, c.group.comms[forChecks], c.side.checks))
	}
	return err
}

func (c *check) issuePairs() (err error) {
	for i := 0; i < len(c.pairs) && err == nil; i++ {
		p := &c.pairs[i]
		comm, s := c.route(p.sends)
		if err = started(nccl.Send(p.out, slotBytes, nccl.Uint8, p.peer, comm, s)); err == nil {
			comm, s = c.route(!p.sends)
			err = started(nccl.Recv(p.in, slotBytes, nccl.Uint8, p.peer, comm, s))
		}
	}
	return err
}

// route returns how the summary of a Send, or else of a Recv, travels.
func (c *check) route(ofSend bool) (nccl.Comm, cuda.Stream) {
	if ofSend {
		return c.group.comms[forChecks], c.side.checks
	}
	return c.group.comms[forAnswers], c.side.answers
}

func (c *check) compareCollectives() (err error) {
	for i := 0; i < len(c.collectives) && err == nil && !c.issued; i++ {
		e := &c.collectives[i]
		err = c.launch(c.compare, c.side.checks, &e.summary, e.in, &c.report.ended)
		if len(c.known) == mostKnown {
			clear(c.known)
		}
		c.known[e.summary] = true
	}
	c.issued = true
	return err
}

// end compares what has arrived, and makes the operations' streams wait for that.
func (c *check) end() error {
	err := c.compareCollectives()
	if err == nil && len(c.pairs) > 0 {
		err = c.order(c.side.answers, c.side.checks)
	}
	for i := 0; i < len(c.pairs) && err == nil; i++ {
		err = c.launch(c.compare, c.side.checks, &c.pairs[i].summary, c.pairs[i].in, &c.report.ended)
	}
	return cmp.Or(err, c.order(c.side.checks, c.streams...))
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
	if slices.ContainsFunc(all, (*check).collectivesFirst) {
		if err := callGrouped(groups, func() error { return all.each((*check).issueCollectives) }); err != nil {
			return err
		}
		if err := all.onDevices(groups, func(c *check) error { return cmp.Or(c.compareCollectives(), c.beginPairs()) }); err != nil {
			return err
		}
	}
	err := callGrouped(groups, func() error {
		err := cmp.Or(all.each((*check).issueCollectives), all.each((*check).issuePairs))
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
